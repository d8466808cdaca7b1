"""How a package above this one serves an admission check, inside the controller's process."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from msgspec import Struct

from gangline.controller._caches import Caches
from gangline.controller._executor import Executor
from gangline.kube import Api
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.record import Record
from gangline.lifecycle.world import World
from gangline.model.objects import Meta, Stored
from gangline.model.resources import Resource


class Host(Struct, frozen=True):
    """What the controller lends to an extension."""

    api: Api
    caches: Caches
    executor: Executor
    kinds: Mapping[Resource, Kind]
    wake: Callable[[str, float], None]
    """Has the job of this UID decided again, within so many seconds."""


class Extension(Protocol):
    """It is made while the caches fill, or later, and so must catch up with what they hold when it runs."""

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
