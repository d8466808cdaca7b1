"""How long to pause before something that has failed is tried again."""

FORGIVEN_AFTER = 600
"""Seconds that a pod or a try must run for the failures before it to be forgotten."""
_LONGEST_PAUSE = 300


def pause_after(earlier_failures: int) -> float:
    """Seconds: 1 after the first failure, and twice as many after each that follows."""
    return min(2.0 ** min(earlier_failures, 20), _LONGEST_PAUSE)
