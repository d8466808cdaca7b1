"""An object that is on a cluster, and the ways from it to its Workload and its record."""

from msgspec import Struct

from gangline.client.rows import JobRow, job_row
from gangline.dispatch.state import is_left_to_dispatch
from gangline.kinds import kind_of
from gangline.kube import Api
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.record import Record
from gangline.model.objects import Object
from gangline.model.resources import Resource
from gangline.queues.api import WORKLOAD
from gangline.queues.workloads import workload_name


class Applied(Struct, frozen=True):
    """As it was when it was applied or found. Most commands hold a job as one of these."""

    resource: Resource
    object: Object
    new: bool = False
    """Whether this client has just created it."""

    @property
    def kind(self) -> Kind | None:
        """How Gangline runs it, if it does."""
        kind = kind_of(self.resource.api_version, self.resource.kind)
        return kind if kind and (kind.serves(self.object) or is_left_to_dispatch(self.object)) else None

    @property
    def finishes(self) -> bool:
        return not self.kind or self.kind.finishes(self.object)

    def is_a(self, resource: Resource) -> bool:
        """In any version."""
        return str(self.resource) == str(resource)

    async def row(self, api: Api) -> JobRow | None:
        return job_row(workload) if (workload := await self.workload(api)) else None

    async def workload(self, api: Api) -> Object | None:
        meta = self.object.metadata
        return await api.get(WORKLOAD, meta.namespace, workload_name(self.resource, meta), Object)

    async def record(self, api: Api) -> Record | None:
        return Record.of(workload.metadata) if (workload := await self.workload(api)) else None

    async def current(self, api: Api) -> Object | None:
        meta = self.object.metadata
        found = await api.get(self.resource, meta.namespace, meta.name, Object)
        return found if found and found.metadata.uid == meta.uid else None

    async def is_gone(self, api: Api) -> bool:
        return not await self.current(api)

    @property
    def news(self) -> str:
        what = "created" if self.new else "was there already, and is now as the file says"
        return f"{self.resource.kind} {self.object.metadata.name} {what}"

    def __str__(self) -> str:
        return f"{self.resource.kind.lower()}/{self.object.metadata.name}"
