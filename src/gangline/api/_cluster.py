"""A cluster, real or in a sandbox."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

from gangline.api._bridge import Bridge
from gangline.api._builders import Builder
from gangline.api._job import Job
from gangline.client.applying import Applied, apply
from gangline.client.files import Document, documents_of, read_manifests
from gangline.client.installing import install
from gangline.client.locating import jobs_in, locate
from gangline.controller import Controller, Options
from gangline.install import NAMESPACE
from gangline.kube import Api, connect
from gangline.model.documents import parse_documents
from gangline.model.errors import GanglineError
from gangline.model.objects import Owner, to_manifest
from gangline.sandbox import DEFAULT_NODES, read_nodes, sandbox

_Place = str | os.PathLike[str]


class Cluster:
    """Get one from `local` or `connect`. Use it in a `with` block, or `close` it."""

    def __init__(
        self, opening: Callable[[AsyncExitStack], Awaitable[tuple[Api, Path | None]]], namespace: str | None
    ) -> None:
        self._bridge, self._stack = Bridge(), AsyncExitStack()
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
        specs = read_nodes(Path(nodes)) if nodes else DEFAULT_NODES
        folders = {claim: Path(folder).expanduser() for claim, folder in volumes.items()}

        async def opening(stack: AsyncExitStack) -> tuple[Api, Path]:
            box = await stack.enter_async_context(sandbox(specs, folders))
            api = await stack.enter_async_context(connect(box.kubeconfig))
            as_controller = connect(box.kubeconfig_with(await install(api), NAMESPACE))
            running = asyncio.create_task(
                Controller(await stack.enter_async_context(as_controller), Options()).run()
            )
            stack.push_async_callback(asyncio.wait, [running])
            stack.callback(running.cancel)
            return api, box.kubeconfig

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

    def submit(self, job: Builder | Mapping[str, Any] | _Place) -> Job:
        """Submit a job, a manifest, or YAML text or a file that holds one job and whatever it needs."""
        documents = _documents(job)
        if (count := sum(each.is_job for each in documents)) != 1:
            raise GanglineError(f"submit takes one job, and this holds {count}; apply takes any objects.")
        *others, applied = self._apply(documents, replace=False)
        if isinstance(job, Builder):
            self._bridge.call(self._tie(others, applied))
        return Job(self._bridge, self._api, applied)

    def apply(self, manifests: Mapping[str, Any] | _Place) -> list[Job]:
        """Create or update any objects, such as queues, and return the jobs among them."""
        return [
            Job(self._bridge, self._api, each)
            for each in self._apply(_documents(manifests), replace=True)
            if each.kind
        ]

    def job(self, name: str) -> Job:
        """By NAME or KIND/NAME."""
        return Job(self._bridge, self._api, self._bridge.call(locate(self._api, self.namespace, name)))

    def jobs(self) -> list[Job]:
        """Those in the namespace, oldest first."""
        return [
            Job(self._bridge, self._api, each)
            for each in self._bridge.call(jobs_in(self._api, self.namespace))
        ]

    def close(self) -> None:
        """A sandbox ends with all its jobs. A real cluster's jobs run on."""
        if not self._bridge.closed:
            try:
                self._bridge.call(self._stack.aclose())
            finally:
                self._bridge.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _apply(self, documents: list[Document], replace: bool) -> list[Applied]:
        return self._bridge.call(apply(self._api, documents, self.namespace, self._is_local, replace))

    async def _tie(self, parts: list[Applied], job: Applied) -> None:
        """What a builder made for the job goes with it."""
        meta = job.object.metadata
        owners = [to_manifest(Owner(job.resource.api_version, job.resource.kind, meta.name, meta.uid))]
        for part in parts:
            await self._api.patch(
                part.resource,
                meta.namespace,
                part.object.metadata.name,
                {"metadata": {"ownerReferences": owners}},
            )


def _documents(given: Builder | Mapping[str, Any] | _Place) -> list[Document]:
    if isinstance(given, Builder):
        return documents_of("the job", given.manifests())
    if isinstance(given, Mapping):
        return documents_of("the manifest", [dict(given)])
    if isinstance(given, str) and ("\n" in given or given.lstrip().startswith("{")):
        return documents_of("the manifest", parse_documents(given))
    return read_manifests([Path(given).expanduser()])
