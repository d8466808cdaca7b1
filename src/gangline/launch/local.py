"""A sandbox with Gangline in it that lasts as long as its caller, for `gangline run` and `Cluster.local`."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from gangline.client.installing import controllers_token, install_crds_early, install_roles_and_runtimes
from gangline.controller import Controller, Options
from gangline.install import NAMESPACE
from gangline.kube import Api, connect
from gangline.sandbox import NodeSpec, Sandbox, sandbox


class LocalCluster(Struct, frozen=True):
    api: Api
    kubeconfig: Path
    """Both are an administrator's."""
    controllers_kubeconfig: Path

    async def run_controller(self) -> None:
        """In this process, with the rights that it has on any cluster, until it is cancelled."""
        async with connect(self.controllers_kubeconfig) as api:
            await Controller(api, Options()).run()


@contextlib.asynccontextmanager
async def local_cluster(
    nodes: Sequence[NodeSpec], volumes: Mapping[str, Path]
) -> AsyncIterator[LocalCluster]:
    """The caller chooses when to install the admission policies, and when to start the controller."""
    async with sandbox(nodes, volumes, meanwhile=_add_crds) as box, connect(box.kubeconfig) as api:
        await install_roles_and_runtimes(api)
        yield LocalCluster(api, box.kubeconfig, box.kubeconfig_with(await controllers_token(api), NAMESPACE))


async def _add_crds(box: Sandbox) -> None:
    async with connect(box.kubeconfig) as api:
        await install_crds_early(api)
