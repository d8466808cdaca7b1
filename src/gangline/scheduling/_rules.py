"""What an administrator may choose about how the scheduler decides."""

from msgspec import Struct

from gangline.scheduling._demand import Ask
from gangline.scheduling._packing import Ranking, fullest_first

_HOUR = 3600.0


class Rules(Struct, frozen=True):
    patience: float | None = None
    """Seconds after which a job is *overdue*: shorter jobs no longer pass it, and room may be held for it.

    With None, a job that gives no limit is overdue after an hour, but much smaller jobs may still use its
    room for the first day. One that gives a limit waits four hours, since its hold is then a promise.
    """
    eviction_timeout: float = 300
    """Seconds after which a pod that is still not gone no longer counts as room to come."""
    fair_sharing: bool = False
    ranking: Ranking = fullest_first
    """Which of the nodes with room a pod goes to."""
    hold_delay: float = 0
    """Seconds that an overdue job waits before room is held for it."""
    explains: bool = True
    """If not, as in a playback, only a job that can never start hears why. The decisions are the same."""

    @property
    def hold_after(self) -> float:
        return _HOUR if self.patience is None else self.patience

    @property
    def firm_after(self) -> float:
        return 24 * _HOUR if self.patience is None else self.patience

    def overdue_at(self, ask: Ask) -> float:
        return ask.since + (4 * _HOUR if self.patience is None and ask.limit is not None else self.hold_after)
