"""What a job would ask for if it were submitted."""

from collections.abc import Iterable

import msgspec

from gangline.lifecycle.decide import decide
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import Kind, PodlessKind
from gangline.lifecycle.record import Wait
from gangline.lifecycle.world import World
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Head, Manifest, Object, Owner, at, read, timestamp
from gangline.model.resources import POD
from gangline.scheduling import Ask


def trial_ask(
    manifest: Manifest, namespace: str, uid: str, kinds: Iterable[Kind], world: World
) -> Ask | Wait:
    """Or why it would not ask. For an owner, that of its first job. Nothing decided is done."""
    try:
        head = read(manifest, Head)
        like = Owner(head.api_version, head.kind, "", "")
        kind = next((each for each in kinds if each.resource.names(like)), None)
        if not kind or kind.resource == POD:
            return _obstacle(f"Gangline cannot tell when a {head.kind[:63]} would start.")
        given = head.metadata
        metadata = {"name": given.name or f"{given.generate_name}trial", "namespace": namespace, "uid": uid}
        more = {
            "labels": given.labels,
            "annotations": given.annotations,
            "creationTimestamp": timestamp(world.now),
        }
        spec = _resumed(read(manifest.get("spec", {}), Manifest, "spec"), kind.suspend_field)
        job = msgspec.json.decode(
            msgspec.json.encode({"metadata": metadata | more, "spec": spec}), type=Object
        )
        if not kind.serves(job):
            return _obstacle("Gangline would not queue it.")
        if isinstance(kind, PodlessKind) and (first := kind.first_job(Job.of(kind.resource, job, world))):
            typed = {"apiVersion": first.resource.api_version, "kind": first.resource.kind}
            return trial_ask({**first.manifest, **typed}, namespace, uid, kinds, world)
    except Invalid as error:
        return _obstacle(f"{error}.")
    decision = decide(kind, job, world)
    if decision.ask:
        return decision.ask
    wait = decision.record.wait if decision.record else None
    return wait or _obstacle("It would ask for no room.")


def _obstacle(message: str) -> Wait:
    return Wait(INVALID, message, hopeless=True)


def _resumed(spec: Manifest, suspend_field: tuple[str, ...]) -> Manifest:
    """A queued job may be created suspended."""
    if suspend_field and isinstance(holder := at(spec, suspend_field[:-1]), dict):
        holder.pop(suspend_field[-1], None)
    return spec
