"""How a package above this one serves an admission check, inside the controller's process."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, Protocol

from msgspec import Struct

from gangline.controller._caches import Caches
from gangline.controller._executor import Executor
from gangline.kube import Api
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.record import Record
from gangline.lifecycle.world import World
from gangline.model.objects import Meta, Stored
from gangline.model.resources import POD_TEMPLATE, Resource
from gangline.queues.checks import ADMISSION_CHECK, PROVISIONING, CheckSpec
from gangline.queues.provisioning import REQUEST, REQUEST_CONFIG


class Host(Struct, frozen=True):
    """What the controller lends to an extension."""

    api: Api
    caches: Caches
    executor: Executor
    kinds: Mapping[Resource, Kind]
    wake: Callable[[str, float], None]
    """Has the job of this UID decided again, within so many seconds."""


class Extension(Protocol):
    """It hears of every change from the one for which it was made."""

    async def run(self) -> None:
        """Once the caches are full, and until it is cancelled."""

    def changed(self, resource: Resource, old: Any, new: Any) -> None: ...

    def record_changed(self, workload: Meta, record: Record | None) -> None: ...

    def kind_for(self, kind: Kind, job: Stored, world: World) -> Kind:
        """The kind that is to decide the job."""


class CheckController(Struct, frozen=True):
    """Its extension is made only once an AdmissionCheck has this name, or a record has state under it."""

    name: str
    make: Callable[[Host], Extension]


class Extensions:
    """Those that are in use, as one."""

    def __init__(self, host: Host, known: Sequence[CheckController]) -> None:
        self._host, self._unused = host, {each.name: each for each in known}
        self._in_use: list[Extension] = []
        self._to_run: asyncio.Queue[Extension] = asyncio.Queue()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task((await self._to_run.get()).run())

    def changed(self, resource: Resource, old: Any, new: Any) -> None:
        if resource == ADMISSION_CHECK and new:
            self._use(new.spec(CheckSpec).controller_name)
        for each in self._in_use:
            each.changed(resource, old, new)

    def record_changed(self, workload: Meta, record: Record | None) -> None:
        for name in record.children if record else ():
            self._use(name)
        for each in self._in_use:
            each.record_changed(workload, record)

    def kind_for(self, kind: Kind, job: Stored, world: World) -> Kind:
        for each in self._in_use:
            kind = each.kind_for(kind, job, world)
        return kind

    def _use(self, name: str) -> None:
        if name == PROVISIONING:  # The lifecycle serves that itself, and needs only the watches.
            self._host.caches.add([REQUEST_CONFIG], [REQUEST, POD_TEMPLATE])
        elif controller := self._unused.pop(name, None):
            self._in_use.append(extension := controller.make(self._host))
            self._to_run.put_nowait(extension)
