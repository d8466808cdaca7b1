"""A cluster, real or in a sandbox."""

import asyncio
import atexit
import logging
import os
import warnings
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

from gangline.api._bridge import Bridge
from gangline.api._job import Job
from gangline.client.applied import Applied
from gangline.client.applying import IfThere, apply
from gangline.client.copying import copy
from gangline.client.files import Document, documents_of, read_manifests
from gangline.client.installing import install_policies
from gangline.client.locating import locate
from gangline.client.remarks import ignored_keys
from gangline.client.selecting import Selection, selected_jobs
from gangline.kube import Api, connect
from gangline.launch.builder import Builder
from gangline.launch.builders import RayService
from gangline.launch.launching import launch
from gangline.launch.local import local_cluster
from gangline.launch.project import Project
from gangline.launch.shell import shell
from gangline.model.documents import parse_documents
from gangline.model.errors import GanglineError
from gangline.sandbox import sandbox_nodes

_Place = str | os.PathLike[str]


class Cluster:
    """Get one from `local` or `connect`. It closes with its `with` block, or else with the process."""

    def __init__(
        self, opening: Callable[[AsyncExitStack], Awaitable[tuple[Api, Path | None]]], namespace: str | None
    ) -> None:
        self._bridge, self._stack = Bridge(), AsyncExitStack()
        atexit.register(self.close)
        try:
            self._api, self.kubeconfig = self._bridge.call(opening(self._stack))
        except BaseException:
            self.close()
            raise
        self.namespace = namespace or self._api.namespace
        self._is_local = False

    @classmethod
    def local(cls, nodes: _Place | None = None, volumes: Mapping[str, _Place] = {}) -> Self:
        """Start a sandbox, which ends with `close` or this process. `volumes` backs claims with folders."""
        specs = sandbox_nodes(Path(nodes) if nodes else None)
        folders = {claim: Path(folder).expanduser() for claim, folder in volumes.items()}

        async def opening(stack: AsyncExitStack) -> tuple[Api, Path]:
            local = await stack.enter_async_context(local_cluster(specs, folders))
            await install_policies(local.api)
            controller = asyncio.create_task(local.run_controller())
            controller.add_done_callback(_tell_of_a_crash)
            stack.push_async_callback(asyncio.wait, [controller])
            stack.callback(controller.cancel)
            return local.api, local.kubeconfig

        cluster = cls(opening, "default")
        cluster._is_local = True
        return cluster

    @classmethod
    def connect(
        cls, kubeconfig: _Place | None = None, context: str | None = None, namespace: str | None = None
    ) -> Self:
        """As kubectl would. Rights in one namespace are enough."""
        file = Path(kubeconfig).expanduser() if kubeconfig else None

        async def opening(stack: AsyncExitStack) -> tuple[Api, Path | None]:
            return await stack.enter_async_context(connect(file, context)), file

        return cls(opening, namespace)

    def submit(self, job: Builder | Mapping[str, Any] | _Place, replace: bool = False) -> Job:
        """Submit a job, a manifest, or YAML text or a file that holds one job and whatever it needs.

        With `replace`, a job of the same name is deleted first.
        """
        if isinstance(job, Builder):
            return self._job(self._bridge.call(launch(self._api, job, job.cargo(), self.namespace, replace)))
        documents = _documents(job)
        if len(jobs := [each for each in documents if each.is_job]) != 1:
            raise GanglineError(f"submit takes one job, and this holds {len(jobs)}; apply takes any objects.")
        applied = self._apply(documents, IfThere.REPLACE if replace else IfThere.REFUSE)
        wanted = jobs[0].manifest["kind"], jobs[0].name
        return self._job(
            next(each for each in applied if (each.resource.kind, each.object.metadata.name) == wanted)
        )

    def apply(self, manifests: Builder | Mapping[str, Any] | _Place) -> list[Job]:
        """Create or update any objects, such as queues or a service, and return the jobs among them."""
        if isinstance(manifests, RayService):
            cargo = manifests.cargo()
            return [
                self._job(self._bridge.call(launch(self._api, manifests, cargo, self.namespace, update=True)))
            ]
        return [self._job(each) for each in self._apply(_documents(manifests), IfThere.UPDATE) if each.kind]

    def job(self, name: str) -> Job:
        """By [NAMESPACE/][KIND/]NAME."""
        return self._job(self._bridge.call(locate(self._api, self.namespace, name)))

    def jobs(
        self,
        *patterns: str,
        selector: str = "",
        mine: bool = False,
        user: str = "",
        queue: str = "",
        state: str | Sequence[str] = (),
        all_namespaces: bool = False,
    ) -> list[Job]:
        """Those in the namespace, oldest first, that the same options of `gangline queue` would choose."""
        selection = Selection(
            patterns, selector, mine, user, queue, [state] if isinstance(state, str) else state
        )
        chosen = self._bridge.call(
            selected_jobs(self._api, "" if all_namespaces else self.namespace, selection)
        )
        return [self._job(each) for each, _ in chosen]

    def copy(self, source: _Place, target: _Place) -> None:
        """As `gangline cp`. One of the two is `CLAIM:/PATH`."""
        places = (each if isinstance(each, str) else str(Path(each).absolute()) for each in (source, target))
        copied = self._bridge.call(
            copy(self._api, self.namespace, next(places), next(places), Project.here().courier)
        )
        if copied.skipped:
            warnings.warn(
                f"Left out what is no file, or leads out of the target: {copied.skipped}", stacklevel=2
            )

    def shell(self, command: Sequence[str] = (), **arguments: Any) -> int:
        """As `gangline shell`, in this terminal, with a `Command`'s arguments. Gives its exit code."""
        return self._bridge.call(shell(self._api, self.namespace, arguments, command, lambda news: None))

    def close(self) -> None:
        """A sandbox ends with all its jobs. A real cluster's jobs run on."""
        atexit.unregister(self.close)
        if not self._bridge.closed:
            try:
                self._bridge.call(self._stack.aclose())
            finally:
                self._bridge.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _apply(self, documents: list[Document], if_there: IfThere) -> list[Applied]:
        applied = self._bridge.call(apply(self._api, documents, self.namespace, self._is_local, if_there))
        for remark in (remark for each in applied for remark in ignored_keys(each)):
            warnings.warn(remark, stacklevel=3)
        return applied

    def _job(self, applied: Applied) -> Job:
        return Job(self._bridge, self._api, applied)


def _tell_of_a_crash(controller: asyncio.Task[None]) -> None:
    if not controller.cancelled():
        message = "The sandbox's controller has stopped, so no job will start"
        logging.getLogger("gangline").error(message, exc_info=controller.exception())


def _documents(given: Builder | Mapping[str, Any] | _Place) -> list[Document]:
    if isinstance(given, Builder):
        return documents_of("", given.manifests())
    if isinstance(given, Mapping):
        return documents_of("the manifest", [dict(given)])
    if isinstance(given, str) and ("\n" in given or given.lstrip().startswith("{")):
        return documents_of("the manifest", parse_documents(given))
    return read_manifests([Path(given).expanduser()])
