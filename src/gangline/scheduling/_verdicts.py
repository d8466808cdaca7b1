"""How an ask is answered."""

from enum import StrEnum

from msgspec import Struct

from gangline.model.errors import some_of
from gangline.model.quantities import is_gpu
from gangline.scheduling._demand import Ask, Choice


class Placement(Struct, frozen=True):
    """A node for each pod of one set. It is "" where another scheduler chooses."""

    pod_set: str
    choice: Choice
    nodes: tuple[str, ...]


Placements = tuple[Placement, ...]


class Offer(Struct, frozen=True):
    """Room that is the job's, once it has stored it. Nobody else gets it while the ask stands."""

    ask: Ask
    placements: Placements


class Victim(Struct, frozen=True, omit_defaults=True):
    job: str
    attempt: int
    reason: str
    serials: tuple[int, ...] = ()
    """The slots to take from an elastic job. Empty means the whole job."""


class Nomination(Struct, frozen=True):
    """Room that will be the job's when its victims are gone. They are told only once it is stored."""

    placements: Placements
    victims: tuple[Victim, ...]

    def answers(self, ask: Ask) -> bool:
        placed = {each.pod_set: len(each.nodes) for each in self.placements}
        return placed == {each.name: each.count for each in ask.least}


class Cause(StrEnum):
    """The values are the reasons that Kueue's clients know, where there is one."""

    MISCONFIGURED = "Misconfigured"
    STOPPED = "Suspended"
    OVER_QUOTA = "ExceedsMaxQuota"
    QUOTA = "WaitingForQuota"
    NO_FLAVOR = "NoMatchingFlavor"
    TOPOLOGY = "TopologyPlacementFailed"
    NODES = "WaitingForNodes"
    BEHIND = "WaitingInLine"
    USER_LIMIT = "UserLimit"
    VICTIMS = "WaitingForPreemptedWorkloads"
    RESERVED = "Reserved"
    MIN_RUN_TIME = "WaitingForMinRunTime"
    ERROR = "InternalError"


_OF_QUOTA = (Cause.QUOTA, Cause.OVER_QUOTA)
_MOST_QUOTAS = 5


class QuotaLine(Struct, frozen=True):
    flavor: str
    resource: str
    needed: str
    free: str
    most: str
    short: bool = False

    def __str__(self) -> str:
        return f"{self.flavor}: {self.needed} {self.resource} needed, {self.free} free of {self.most}"


class NodeCount(Struct, frozen=True):
    count: int
    that: str
    """The rest of the sentence: "fail gpu_type=A100"."""


class Refusal(Struct, frozen=True, omit_defaults=True):
    cause: Cause
    message: str
    subject: str = ""
    """What is short, without figures: a refusal is told again only when this or the cause changes."""
    never: bool = False
    """Whether the job would be refused even if nothing else ran."""
    held: bool = False
    """Whether room is being held for it as it frees up."""
    quota: tuple[QuotaLine, ...] = ()
    nodes: tuple[NodeCount, ...] = ()
    notes: tuple[str, ...] = ()

    def same_cause(self, other: "Verdict | None") -> bool:
        key = self.cause, self.subject, self.never, self.held
        return isinstance(other, Refusal) and key == (other.cause, other.subject, other.never, other.held)

    def lines(self) -> list[str]:
        """The cause first. Of the quotas only those that are short or, if none is, those of GPUs."""
        lines = [self.message, *[f"  nodes   {self._node_counts()}"] * bool(self.nodes)]
        short = [each for each in self.quota if each.short] if self.cause in _OF_QUOTA else []
        shown = short or [each for each in self.quota if is_gpu(each.resource)] or self.quota
        lines += (
            f"  quota   {each}" for each in some_of(list(map(str, shown)), _MOST_QUOTAS, "\n").splitlines()
        )
        return lines + [f"  {note}" for note in self._notes()]

    def __str__(self) -> str:
        nodes = [f"Nodes, {self._node_counts()}."] if self.nodes and self.cause not in _OF_QUOTA else []
        return " ".join([self.message, *nodes, *self._notes()])

    def _notes(self) -> list[str]:
        return [*self.notes, *["Room is held for it as it frees up."] * self.held]

    def _node_counts(self) -> str:
        counts = ", ".join(f"{each.count} {each.that}" for each in self.nodes)
        return f"{sum(each.count for each in self.nodes)} in all: {counts}"


Verdict = Offer | Nomination | Refusal


def is_hopeless(verdict: Verdict | None) -> bool:
    return isinstance(verdict, Refusal) and verdict.never
