"""When a job is decided and its writes are sent: minor things a little later, refused ones after a pause."""

from collections.abc import Hashable, Sequence

from gangline.controller._executor import Unconfirmed, subject
from gangline.model.actions import Action, Rejection, SetStatus, Update
from gangline.model.pods import Pod

_DELAY = 1.0
_LONGEST_DELAY = 20.0
_MINOR_JOBS_A_SECOND = 10
_TO_GATHER = 0.25
_LONGEST_PAUSE = 30.0


def minor_delay(backlog: int) -> float:
    """How long a minor thing waits for a later one to replace it, when so many jobs have such things.

    In a burst pods come up slowly, and each needless write or decision would slow them further.
    """
    return min(max(_DELAY, backlog / _MINOR_JOBS_A_SECOND), _LONGEST_DELAY)


def allowed_delay(old: object, new: object, backlog: int) -> float:
    """How long a change may go unseen. A gang's pods come up in small steps, and one look sees them all."""
    if not isinstance(new, Pod) or new.ended or new.metadata.terminating or new.spec.scheduling_gates:
        return 0
    if isinstance(old, Pod) and old.running:
        return 0 if old.ready or not new.ready else _TO_GATHER
    return _TO_GATHER if new.ready else minor_delay(backlog)


class Pace:
    def __init__(self) -> None:
        self.rejections: Sequence[Rejection] = ()
        self.unconfirmed: Unconfirmed = set()
        self.backoff_until = 0.0
        """Until when the job asks for nothing, because its grant could not be stored."""
        self._failures = 0
        self._retry_at = 0.0
        self._wanted_since: dict[Hashable, float] = {}
        """For each minor write that is put off."""
        self._delay = _DELAY

    @property
    def idle(self) -> bool:
        return not (self.rejections or self.unconfirmed or self._wanted_since or self._failures)

    @property
    def retry_at(self) -> float | None:
        due = [since + self._delay for since in self._wanted_since.values()]
        return min([*due, self._retry_at] if self.rejections else due, default=None)

    def without_minor(self, actions: Sequence[Action], now: float, backlog: int) -> list[Action]:
        """Leave out each write that can wait, until it has been wanted for a while."""
        self._delay = max(self._delay, minor_delay(backlog))
        minor = [each for each in actions if isinstance(each, SetStatus | Update) and each.can_wait]
        wanted = {key: self._wanted_since.get(key, now) for key in map(subject, minor)}
        self._wanted_since = {key: since for key, since in wanted.items() if now < since + self._delay}
        left_out = {id(each) for each in minor if subject(each) in self._wanted_since}
        return [each for each in actions if id(each) not in left_out]

    def still_refused(self, actions: Sequence[Action], now: float) -> list[Rejection]:
        """The rejections of these actions that it is too early to try again."""
        asked = set(map(subject, actions)) if self.rejections and now < self._retry_at else ()
        return [each for each in self.rejections if subject(each.action) in asked]

    def note(self, rejections: Sequence[Rejection], new: bool, now: float) -> bool:
        """Remember what is refused. Returns whether the job has something new to see."""
        changed = [each.message for each in rejections] != [each.message for each in self.rejections]
        self.rejections = rejections
        if new:
            self._retry_at = self.back_off(now)
        elif not rejections:
            self._failures = 0
        return changed

    def back_off(self, now: float) -> float:
        self._failures += 1
        return now + min(2.0 ** min(self._failures - 1, 10), _LONGEST_PAUSE)
