"""The one rule for when the scheduler thinks again.

An answer stands until something that it depends on changes. A pass notes what its answers depend on, each
change is held against that here, and the next pass runs only if one matters.
"""

import math
from enum import Enum, auto

from msgspec import Struct

from gangline.scheduling._charges import Tier
from gangline.scheduling._demand import Ask, PodInfo, PodTerm
from gangline.scheduling._inter_pod import InterPod
from gangline.scheduling._quota import Accounts, may_preempt


class Shared(Enum):
    """What every job that waits depends on."""

    NODES = auto()
    """All of a node but the labels that no placement has read."""
    QUEUES = auto()
    NAMESPACES = auto()
    ROOM = auto()
    """Changes when room or quota is given back, is about to be, or is kept elsewhere than it was."""
    ORDER = auto()
    """Changes when a job overtakes another, or jobs that were alike no longer are."""


class PodChanged(Struct, frozen=True):
    pod_info: PodInfo
    managed: bool


class Granted(Struct, frozen=True):
    tier: Tier


class LeftLine(Struct, frozen=True):
    ask: Ask


Change = Shared | PodChanged | Granted | LeftLine


class Dependencies:
    """What the answers of one pass depend on. An offer depends on nothing: it is the job's to take."""

    def __init__(self) -> None:
        self.until = math.inf
        """When an answer goes stale. It is in the past once one has."""
        self.changed: set[Shared] = set()
        self.keeps_room = False
        self.blocked_queues: set[str] = set()
        """The StrictFIFO queues whose first job waits."""
        self.rivals: set[str] = set()
        """The jobs because of which a later one preempts nobody."""
        self._waiting: dict[tuple[str, int, bool], Ask] = {}
        """One ask for each mix of the things that decide whom an ask may preempt."""
        self._any_replaces = False
        self._pod_terms: set[PodTerm] = set()

    @property
    def any_waits(self) -> bool:
        return bool(self._waiting)

    def add(self, ask: Ask) -> None:
        """The ask has been told to wait."""
        self._waiting[ask.queue, ask.priority, ask.preempts] = ask
        self._any_replaces |= ask.replaces is not None
        for each in ask.pod_sets:
            self._pod_terms.update(each.shape.pod_info.terms)

    def notice(self, change: Change, accounts: Accounts, inter_pod: InterPod) -> None:
        if isinstance(change, Shared):
            self.changed.add(change)
        if self.until > -math.inf and self._matters(change, accounts, inter_pod):
            self.until = -math.inf

    def _matters(self, change: Change, accounts: Accounts, inter_pod: InterPod) -> bool:
        match change:
            case Shared():
                return True
            case PodChanged(pod_info, managed):
                # A pod of no job may stand in room that is kept. Any other only uses room up.
                selected = any(inter_pod.selects((term,), pod_info) for term in self._pod_terms)
                return selected or (self.keeps_room and not managed)
            case Granted(tier):
                return self._any_replaces or any(
                    may_preempt(accounts, ask, tier) for ask in self._waiting.values()
                )
            case LeftLine(ask):
                return ask.queue in self.blocked_queues or ask.job in self.rivals
