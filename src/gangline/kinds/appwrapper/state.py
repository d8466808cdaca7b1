"""Where a wrapper stands. It is kept with the grant, and so is stored before anything is done about it."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from gangline.kinds.appwrapper.completion import End


class Phase(StrEnum):
    QUEUED = "Queued"
    DEPLOYING = "Deploying"
    RUNNING = "Running"
    HOLDING = "Holding"
    RESETTING = "Resetting"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class State(Struct, frozen=True, omit_defaults=True):
    phase: Phase = Phase.QUEUED
    since: float = 0
    reason: str = ""
    message: str = ""
    retries: int = 0
    deployed: float = 0
    short_since: float | None = None
    """Since when it has had too few pods."""
    named: tuple[tuple[str, str], ...] = ()
    """The type and name of all that it may have made, which an edit may since have taken out of its spec."""
    made: tuple[str, ...] = ()
    """The keys of the items that have been seen to exist."""
    ended: Mapping[str, End] = {}
    """The items whose own work is over. They are remembered, since a finished object may delete itself."""
    done: Mapping[str, End] = {}
    """The items that have a condition which their `completionstatus` names."""


class Move(Struct, frozen=True):
    to: Phase
    reason: str = ""
    message: str = ""
    counts_as_retry: bool = False
