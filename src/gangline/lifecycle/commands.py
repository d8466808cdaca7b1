"""What a kind may ask of the lifecycle. A slot that it leaves alone gets a new pod if its own is gone."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle.gang import Slot
from gangline.lifecycle.record import Dispensable, Fault, Wait
from gangline.model.actions import Effect, PodRequest
from gangline.model.objects import Manifest
from gangline.model.pod_failures import Failure
from gangline.model.pods import Pod
from gangline.queues.checks import Entry

SUSPENDED = "JobSuspended"
DEACTIVATED = "Deactivated"
PREDECESSORS = "WaitingForPredecessors"


class Command(Struct, frozen=True, kw_only=True):
    child: str | None = None
    """The child that asks, if it is not the job itself. `Evict` and `LogsAt` act on the whole job."""


Step = Iterator[Command | Effect]


class Replace(Command, frozen=True):
    """Give up these slots' replicas and ask for room for new ones, after a pause if they `failed`."""

    slots: Sequence[Slot]
    failed: bool = False


class Restart(Replace, frozen=True):
    """As `Replace`, for slots that are done too. It counts as a new start, but does not queue again."""


class EndTry(Command, frozen=True):
    """The job's program has ended, and starts again under the same grant. Give it once for each such end."""

    outcome: str
    message: str
    at: float = 0
    """When, if that was before now."""

    @classmethod
    def after(cls, failure: Failure | None) -> "EndTry":
        return cls("Failed", str(failure), failure.at) if failure else cls("Failed", "")


class NoteFailure(Command, frozen=True):
    """Keep this as the job's first failure, unless it has had one."""

    message: str


class Shrink(Command, frozen=True):
    """Give up the slots of these serials to another job."""

    serials: Collection[int]


class Complete(Command, frozen=True):
    """These slots' work is over. Their pods stay, keep their room until they end, and are not replaced."""

    slots: Sequence[Slot]


class Release(Command, frozen=True):
    """Give back all the room and ask for none. The pods that Gangline made are deleted."""

    why: Wait | None = None
    failure: str = ""
    """What has ended the attempt, if it is given up for another."""


class Evict(Command, frozen=True):
    """End the attempt and queue again: at once, or after a pause that doubles between these bounds."""

    reason: str
    message: str
    cause: str = ""
    back_off: tuple[float, float] | None = None
    not_before: float = 0
    occasion: str = ""
    """Given if it also counts for a job that holds nothing. Give it once for each."""


class Dispense(Command, frozen=True):
    """Let any job that needs the room have it or, with no reason, no longer."""

    why: Dispensable | None


class Blame(Command, frozen=True):
    """Note that this befell the pod on its node, which the job then avoids."""

    pod: Pod
    fault: Fault
    message: str


class Excuse(Command, frozen=True):
    """The pods that have failed since this time did so for no fault of their nodes."""

    since: float


class Finish(Command, frozen=True):
    """The job is over, and never starts again. It keeps the room that it does not release."""

    succeeded: bool
    message: str
    keeps: str = ""
    """Why it will never release that room by itself, if so."""


class Remember(Command, frozen=True):
    """Store the kind's own state, which outlasts attempts. `Gang.state` reads it back."""

    state: Struct | None


class LogsAt(Command, frozen=True):
    request: PodRequest | None


# These change no record, and hold for as long as the kind goes on asking for them.


class Leave(Command, frozen=True):
    """Leave these pods in their slots, although they have ended."""

    slots: Sequence[Slot]


class WithholdPods(Command, frozen=True):
    """Make no new pod."""


class StopGrowing(Command, frozen=True):
    """Ask for no more room."""


class Stall(Command, frozen=True):
    """Say that the job, which keeps its room, is getting no further."""

    why: Wait


class Answer(Command, frozen=True):
    """For an admission check that Gangline itself serves: its entry, and what else the Workload is to say."""

    entry: Entry | None
    status: Manifest = {}


def suspend(field: str) -> Release:
    return Release(Wait(SUSPENDED, f"It is suspended: set {field} to false to start it.", hopeless=True))


def split(step: Iterable[Command | Effect]) -> tuple[list[Command], list[Effect]]:
    said = list(step)
    return [e for e in said if isinstance(e, Command)], [e for e in said if not isinstance(e, Command)]


def of_child(key: str, step: Iterable[Command | Effect]) -> Step:
    """A child's step, as a part of its parent's."""
    return (replace(each, child=key) if isinstance(each, Command) else each for each in step)


def applies(commands: Iterable[Command], kind: type[Command], child: str | None) -> bool:
    """Whether such a command was given for the whole job, or for this child."""
    return any(isinstance(each, kind) and each.child in (None, child) for each in commands)
