"""Installing Gangline in a sandbox as an administrator would on a cluster, but for the Deployment."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence

import msgspec

from gangline.install import (
    ACCOUNT,
    LABELS,
    NAMESPACE,
    crds,
    foundations,
    policies,
    rights,
    runs_outside,
    runtimes,
)
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import WRAPPABLE
from gangline.kube import Api, ApiError
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest, Stored, timestamp
from gangline.model.resources import CRD, JOB, SERVICE_ACCOUNT, Resource
from gangline.queues.api import QUEUE_LABEL

_TEN_YEARS = 10 * 365 * 24 * 3600
_POLL_SECONDS = 0.05
_STEP_SECONDS = 180
_DEFAULT_QUEUE_SECONDS = 35
_TRIAL = {"generateName": "trial-", "namespace": "default"}
_DRY_RUN = {"dryRun": "All"}


@contextlib.asynccontextmanager
async def in_time(task: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_STEP_SECONDS):
            yield
    except TimeoutError:
        problem = f"The sandbox did not {task} within {_STEP_SECONDS} s."
        raise GanglineError(f"{problem} The machine may be too busy, or short of memory.") from None


async def install_crds_early(api: Api) -> None:
    """May be called before the API server listens. It can take CRDs a second before it says it is ready."""
    async with in_time("start its API server"):
        while not await _takes_crds(api):
            await asyncio.sleep(_POLL_SECONDS)
    await install_crds(api, definitions := crds(KINDS))
    await asyncio.gather(*(_backdate(api, each["metadata"]["name"]) for each in definitions))


async def install_roles_and_runtimes(api: Api) -> None:
    await _create(api, [*foundations(), *rights(KINDS), runs_outside(), *runtimes()])


async def install_policies(api: Api) -> None:
    """Returns once they are in force, which takes the API server up to 5 s."""
    await _create(api, policies(WRAPPABLE, mutating="v1beta1"))
    await mutating_policies_in_force(api)


async def controllers_token(api: Api) -> str:
    asked = {"spec": {"expirationSeconds": _TEN_YEARS}}
    token = await api.request("POST", SERVICE_ACCOUNT.path(NAMESPACE, ACCOUNT, "token"), asked)
    return str(msgspec.json.decode(token)["status"]["token"])


async def _create(api: Api, manifests: Sequence[Manifest]) -> None:
    served = {version: await api.served(version) for version in {each["apiVersion"] for each in manifests}}
    for each in manifests:
        await api.create(next(one for one in served[each["apiVersion"]] if one.kind == each["kind"]), each)


async def _takes_crds(api: Api) -> bool:
    with contextlib.suppress(ApiError):
        async with api.open("GET", "/readyz/informer-sync"):
            return True
    return False


async def _backdate(api: Api, crd: str) -> None:
    """Make a CRD look as if it had been established a while ago.

    In a CRD's first 5 s, an API server holds each create for 2 s so that its peers can catch up. A sandbox's
    server has no peers.
    """
    status = api.read(await api.request("GET", CRD.path(name=crd)), Manifest)["status"]
    earlier = {"lastTransitionTime": timestamp(time.time() - 60)}
    patch = {"status": {"conditions": [each | earlier for each in status["conditions"]]}}
    await api.patch(CRD, "", crd, patch, subresource="status")


async def install_crds(api: Api, given: Sequence[Manifest] = ()) -> None:
    """Install ours, or these, on a cluster that has none, and wait until they are served."""

    async def install(crd: Manifest) -> None:
        await api.create(CRD, crd)
        group, plural = crd["spec"]["group"], crd["spec"]["names"]["plural"]
        for version in crd["spec"]["versions"]:
            while all(each.plural != plural for each in await api.served(f"{group}/{version['name']}")):
                await asyncio.sleep(_POLL_SECONDS)

    async with in_time("serve its CRDs"):
        await asyncio.gather(*map(install, given or crds(KINDS)))


async def others_crds(api: Api) -> set[str]:
    """The names of those that are installed, and are not Gangline's."""
    installed = (each.metadata for each in await api.items(CRD, Stored))
    return {each.name for each in installed if not each.labels.items() >= LABELS.items()}


async def mutating_policies_in_force(api: Api) -> None:
    """Waits until the API server has compiled them, and knows the API groups of Gangline's CRDs.

    It looks for new groups every 5 s, and until then answers 503 for an object that a policy would mutate.
    """
    one_of_each_group = {kind.resource.api_version: kind.resource for kind in KINDS if kind.definition}
    async with in_time("put its admission policies in force"):
        while not await _suspends_a_job(api, {**_TRIAL, "labels": {QUEUE_LABEL: "trial"}}):
            await asyncio.sleep(_POLL_SECONDS)
        for resource in one_of_each_group.values():
            while await _is_unavailable(api, resource):
                await asyncio.sleep(_POLL_SECONDS)


async def default_queue_in_force(api: Api, namespace: str) -> None:
    """Waits until the admission policy has seen the namespace's default queue.

    It gives up quietly, since pods that get past the policy are charged to that queue anyway.
    """
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_DEFAULT_QUEUE_SECONDS):
            while not await _suspends_a_job(api, {**_TRIAL, "namespace": namespace}):
                await asyncio.sleep(_POLL_SECONDS)


async def _suspends_a_job(api: Api, metadata: Manifest) -> bool:
    container = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    pod = {"restartPolicy": "Never", "containers": [container]}
    job = {"metadata": metadata, "spec": {"template": {"spec": pod}}}
    with contextlib.suppress(ApiError):
        return bool(msgspec.json.decode(await api.create(JOB, job, _DRY_RUN))["spec"].get("suspend"))
    return False


async def _is_unavailable(api: Api, resource: Resource) -> bool:
    try:
        await api.create(resource, {"metadata": _TRIAL}, _DRY_RUN)
    except ApiError as error:
        return error.code == 503
    return False
