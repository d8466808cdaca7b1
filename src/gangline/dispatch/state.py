"""What the manager remembers of a job that it sends away. It is part of the stored format."""

import msgspec
from msgspec import Struct

from gangline.lifecycle.record import Record
from gangline.model.objects import Object, at
from gangline.queues.checks import MULTIKUEUE

UNREACHABLE = "ClusterUnreachable"
"""The reason of a job whose worker is silent."""


class Run(Struct, frozen=True, omit_defaults=True):
    """A copy that has been chosen, and so may have pods."""

    cluster: str
    copy: str
    """Its UID."""
    silent_since: float | None = None
    overlaps_since: float | None = None
    """When the job was started elsewhere, with no word that this had stopped."""


class Dispatch(Struct, frozen=True, omit_defaults=True):
    offered_to: tuple[str, ...] = ()
    may_preempt_in: str = ""
    may_preempt_since: float = 0
    run: Run | None = None
    ready: bool = False
    """Whether the run's gang has been ready."""
    paid_for: str = ""
    """The version of the job that its grant covers. No later one is passed on."""
    former: tuple[Run, ...] = ()
    """The runs that have been given up, until they are seen to be gone."""
    cluster: str = ""
    """Where it last ran."""
    overlaps: tuple[str, ...] = ()
    """The last few times that it may have run in two clusters at once, in words."""
    expired: bool = False
    """Whether its copy has deleted itself after its end."""

    @classmethod
    def of(cls, record: Record | None) -> "Dispatch":
        kept = record.children.get(MULTIKUEUE) if record else None
        return msgspec.convert(kept.state, cls) if kept else cls()


def is_left_to_dispatch(job: Object) -> bool:
    """Whether its `managedBy` says so, as Kueue's webhook would have made it."""
    if MULTIKUEUE.encode() not in bytes(job.raw_spec):
        return False
    return MULTIKUEUE in (at(spec := job.spec(dict), ["managedBy"]), at(spec, ["runPolicy", "managedBy"]))
