"""What one of Kubeflow's jobs remembers."""

from msgspec import Struct

from gangline.kinds.verdicts import Verdict


class Memory(Struct, frozen=True, omit_defaults=True):
    """Kept with the grant, and so stored before any pod that it tells of is deleted."""

    verdict: Verdict | None = None
    last_counts: dict[str, dict[str, int]] = {}
    """The replicas as they stood at the verdict, for a status that is written after they are gone."""
    first_failure: str = ""
    retries: int = 0
    retried_at: tuple[float, ...] = ()
    """When the last few retries were spent."""
    restarts_seen: int = 0
    """The most restarts in place of any present pod. Not their sum: one incident takes down every rank."""
    last_incident: tuple[float, int] = (0, 0)
    """Its time, and the first serial after it."""
    restarting: str = ""
    """Why, until it has all its pods again."""
    undecided_until: float = 0
    """When a failure that has been seen will be judged."""
