"""What a JobArray says, and its indexes, which are written as Slurm's are."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import groupby
from typing import Annotated

from msgspec import Meta

from gangline.model.definition import AGE, IMMUTABLE, Column, Definition
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Wire
from gangline.model.resources import Resource

JOB_ARRAY = Resource("gangline.dev", "v1", "JobArray", "jobarrays")
INDEX_VARIABLE = "GANGLINE_INDEX"
MOST_TASKS = 10_000
LONGEST_NAME = 40
"""With an index, that is as long as a RayJob's name may be."""

_RANGE = re.compile(r"(\d{1,6})(?:-(\d{1,6})(?::(\d{1,6}))?)?", re.ASCII)


class ArraySpec(Wire, frozen=True):
    indexes: Annotated[str, IMMUTABLE]
    template: Manifest
    """A job, with its apiVersion and kind."""
    parallelism: Annotated[int, Meta(ge=1)] | None = None
    """How many tasks may wait or run at once."""
    suspend: bool = False


class ArrayState(StrEnum):
    WAITING = "Waiting"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class ArrayStatus(Wire, frozen=True):
    """All that is remembered of an array, so that no decision reads a task that has ended."""

    state: ArrayState | None = None
    tasks: int = 0
    created: int = 0
    """How many of its indexes, in their order, have had their task."""
    active: str = ""
    """The indexes of those that have not ended."""
    running: int = 0
    succeeded: int = 0
    failed: str = ""
    """Their indexes. A task that was deleted before its end has failed."""
    first_failure: str = ""
    suspended: bool = False
    """Whether its active tasks have all been suspended."""
    reason: str = ""
    message: str = ""
    hopeless: bool = False
    """Whether no task can start unless something is changed."""

    @property
    def ended(self) -> bool:
        return self.state in (ArrayState.SUCCEEDED, ArrayState.FAILED)

    @property
    def counts(self) -> dict[str, int]:
        failed = len(indexes_in(self.failed))
        waiting = self.tasks - self.running - self.succeeded - failed
        return {"running": self.running, "waiting": waiting, "succeeded": self.succeeded, "failed": failed}


DEFINITION = Definition(
    JOB_ARRAY,
    {"spec": ArraySpec, "status": ArrayStatus},
    columns=(
        Column("State", ".status.state"),
        *(Column(name.title(), f".status.{name}", "integer") for name in ("tasks", "running", "succeeded")),
        Column("Failed", ".status.failed"),
        AGE,
    ),
    longest_name=LONGEST_NAME,
)


def task_name(array: str, index: int) -> str:
    return f"{array}-{index}"


@lru_cache(maxsize=64)
def indexes_in(text: str) -> Sequence[int]:
    """From `0-19`, `1,4,9` or `0-90:10`, in order and each once."""
    indexes: set[int] = set()
    given = 0
    for part in filter(None, "".join(text.split()).split(",")):
        if not (found := _RANGE.fullmatch(part)):
            raise Invalid("", f"{part[:40]!r} is no index below a million; write 0-19, 1,4,9 or 0-90:10")
        first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
        if last < first or not step:
            raise Invalid("", f"{part} holds no index")
        if (given := given + len(more := range(first, last + 1, step))) > MOST_TASKS:
            raise Invalid("", f"an array has at most {MOST_TASKS:,} tasks")
        indexes.update(more)
    return tuple(sorted(indexes))


def as_ranges(indexes: Iterable[int]) -> str:
    runs = (
        [index for _, index in run] for _, run in groupby(enumerate(sorted(indexes)), lambda e: e[1] - e[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
