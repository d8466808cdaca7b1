"""Putting a builder's job on a cluster, with all that it needs."""

from collections.abc import Callable
from pathlib import Path

from gangline.client import claims
from gangline.client.applied import Applied
from gangline.client.applying import Application, IfThere, remedy_for_a_taken_name
from gangline.client.files import documents_of
from gangline.client.locating import listed, namesakes, types_called
from gangline.kinds.array.api import JOB_ARRAY, indexes_in, task_name
from gangline.kube import Api
from gangline.launch.builder import Builder
from gangline.launch.cargo import Cargo
from gangline.launch.project import Project
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest
from gangline.sandbox import CLUSTER_NAME, fetch_packages


async def launch(
    api: Api,
    builder: Builder,
    cargo: Cargo,
    namespace: str,
    replace: bool = False,
    tell: Callable[[str], None] = lambda news: None,
    update: bool = False,
) -> Applied:
    """Nothing that is there is touched until the new job is known to be acceptable."""
    documents = documents_of("", builder.manifests_with(cargo))
    application = Application(api, documents)
    await application.check(
        namespace, IfThere.REPLACE if replace else IfThere.UPDATE if update else IfThere.REFUSE
    )
    # With another number of workers, the same command is of another kind.
    for other in await namesakes(api, namespace, builder.name, but=documents[-1].manifest["kind"]):
        if not (replace and other.finishes):
            remedy = remedy_for_a_taken_name(other) if other.finishes else "give this one another name"
            raise GanglineError(f"{other} exists already; {remedy}")
        application.replaced.append(other)
    if documents[-1].manifest["kind"] == JOB_ARRAY.kind:
        await _check_task_names(api, documents[-1].manifest, namespace)
    if cargo.requirements and api.cluster_name == CLUSTER_NAME:
        await fetch_packages(cargo.requirements, Path(builder.working_dir or ".").expanduser(), tell)
    if cargo.folder and (staged := cargo.staged):
        async with claims.opened(api, namespace, staged.claim, Project.here().courier) as claim:
            sent = await claim.put_once(staged.path, cargo.folder.digest, cargo.folder.write)
        size = f"{cargo.folder.size / 2**20:,.1f} MiB"
        tell(f"The folder, {size}, {'is now' if sent else 'was already'} on claim {staged.claim}")
    await application.clear_the_way(tell)
    [job] = await application.carry_out(lambda each: tell(each.news))
    return job


async def _check_task_names(api: Api, array: Manifest, namespace: str) -> None:
    name, spec = array["metadata"]["name"], array["spec"]
    wanted = {task_name(name, index) for index in indexes_in(spec["indexes"])}
    [resource] = types_called(spec["template"]["kind"])
    for other in await listed(api, resource, namespace):
        owner = other.object.metadata.controller
        # The tasks of an earlier array of this name are about to be deleted with it.
        if other.object.metadata.name in wanted and not (
            owner and (owner.kind, owner.name) == (JOB_ARRAY.kind, name)
        ):
            raise GanglineError(f"{other} has the name of one of this array's tasks; give the array another.")
