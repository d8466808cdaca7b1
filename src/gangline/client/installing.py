"""Installing Gangline in a sandbox as an administrator would on a cluster, but for the Deployment."""

import asyncio
import contextlib
from collections.abc import Sequence

import msgspec

from gangline.install import ACCOUNT, NAMESPACE, crds, foundations, policies, rights, runs_outside
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import WRAPPABLE
from gangline.kube import Api, ApiError
from gangline.model.objects import Manifest
from gangline.model.resources import CRD, JOB, SERVICE_ACCOUNT
from gangline.queues.api import QUEUE_LABEL

_TEN_YEARS = 10 * 365 * 24 * 3600
_POLL_SECONDS = 0.05


async def install(api: Api) -> str:
    """Returns a token of the controller's account, once the policies are in force."""
    await install_crds(api)
    for each in (*foundations(), *rights(KINDS), runs_outside(), *policies(WRAPPABLE, mutating="v1beta1")):
        resource = next(one for one in await api.served(each["apiVersion"]) if one.kind == each["kind"])
        await api.create(resource, each)
    async with asyncio.timeout(60):
        while not await _mutates(api):
            await asyncio.sleep(_POLL_SECONDS)
    asked = {"spec": {"expirationSeconds": _TEN_YEARS}}
    token = await api.request("POST", SERVICE_ACCOUNT.path(NAMESPACE, ACCOUNT, "token"), asked)
    return str(msgspec.json.decode(token)["status"]["token"])


async def install_crds(api: Api, given: Sequence[Manifest] = ()) -> None:
    """Install ours, or these, on a cluster that has none, and wait until they are served."""

    async def install(crd: Manifest) -> None:
        await api.create(CRD, crd)
        group, plural = crd["spec"]["group"], crd["spec"]["names"]["plural"]
        for version in crd["spec"]["versions"]:
            while all(each.plural != plural for each in await api.served(f"{group}/{version['name']}")):
                await asyncio.sleep(_POLL_SECONDS)

    async with asyncio.timeout(60):
        await asyncio.gather(*map(install, given or crds(KINDS)))


async def _mutates(api: Api) -> bool:
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}
    metadata = {"name": "trial", "namespace": "default", "labels": {QUEUE_LABEL: "trial"}}
    with contextlib.suppress(ApiError):
        tried = await api.create(
            JOB, {"metadata": metadata, "spec": {"template": {"spec": pod}}}, {"dryRun": "All"}
        )
        return bool(msgspec.json.decode(tried)["spec"].get("suspend"))
    return False
