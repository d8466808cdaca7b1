"""The changes that can make an answer stale. `_staleness.py` says when they do."""

from enum import Enum, auto

from msgspec import Struct

from gangline.scheduling._charges import Tier
from gangline.scheduling._demand import Ask, PodInfo


class Shared(Enum):
    """What every job that waits depends on."""

    NODES = auto()
    """All of a node but the labels that no placement has read."""
    QUEUES = auto()
    NAMESPACES = auto()
    ROOM = auto()
    """Changes when room or quota is given back, is about to be, or is kept elsewhere than it was."""
    ORDER = auto()
    """Changes with users' past use, and when jobs that were alike no longer are."""


class PodChanged(Struct, frozen=True):
    pod_info: PodInfo
    managed: bool


class Granted(Struct, frozen=True):
    tier: Tier


class JoinedLine(Struct, frozen=True):
    ask: Ask


class LeftLine(Struct, frozen=True):
    ask: Ask


Change = Shared | PodChanged | Granted | JoinedLine | LeftLine
