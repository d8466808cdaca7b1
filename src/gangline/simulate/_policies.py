"""The ways of scheduling that a report compares. Each is only a setting of the one scheduler."""

import math

import numpy as np
from msgspec import Struct

from gangline.model.quantities import CPU
from gangline.scheduling import Column, Rules, Shape, Snapshot


class Policy(Struct, frozen=True):
    name: str
    rules: Rules
    strict: bool | None = None
    """Whether every line is in strict order, or None for what each queue says."""
    reads_limits: bool = False
    """Whether the scheduler is told jobs' time limits."""
    estimates: bool = False
    """Whether starts are estimated along the way, to see how good the estimates are."""


def best_fit(snapshot: Snapshot, shape: Shape) -> Column:
    """By each node's free CPU and GPUs, as parts of the largest node's and with equal weight."""
    sizes, free = snapshot.table.allocatable, np.zeros(len(snapshot.table.nodes))
    for name in (names := [each for each in (CPU, *snapshot.table.gpus) if each in sizes]):
        free += snapshot.free[name] / max(sizes[name].max(initial=0), 1) / len(names)
    return (free * 2**30).astype(np.int64)


def spreading(snapshot: Snapshot, shape: Shape) -> Column:
    return 2**30 - best_fit(snapshot, shape)


POLICIES = {
    each.name: each
    for each in (
        Policy("gangline", Rules(), reads_limits=True, estimates=True),
        Policy("strict", Rules(math.inf), strict=True),
        Policy("best-effort", Rules(math.inf), strict=False),
        # EASY backfill is what comes of having no patience: the first in line has its promise at once.
        Policy("easy", Rules(0), strict=False, reads_limits=True),
        Policy("best-fit", Rules(math.inf, ranking=best_fit), strict=False),
        Policy("spreading", Rules(math.inf, ranking=spreading), strict=False),
    )
}
MEANINGS = {
    "gangline": "What the controller does: short jobs first, and room held for a job that has waited long.",
    "strict": "No job passes an earlier one of its queue.",
    "best-effort": "Any job that fits starts, so a large one may wait for ever.",
    "easy": "Classic backfill: a later job starts only if its limit shows that it will not delay the first.",
    "best-fit": "As best-effort, on the node that has the least free CPU and GPUs.",
    "spreading": "As best-effort, on the node that has the most, as kube-scheduler does.",
}
