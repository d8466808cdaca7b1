"""What was used, summed as the user asks and as far as they may see."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from gangline.client.history import visible_items
from gangline.history import api as history
from gangline.history.api import USAGE, Sums
from gangline.history.usage import HOUR
from gangline.kube import Api
from gangline.model.errors import Invalid, suggestion
from gangline.model.objects import Stored
from gangline.model.quantities import CPU, is_gpu

GROUPINGS = ("queue", "namespace", "user", "flavor", "day")


class _Usage(Stored, frozen=True):
    spec: Sums = Sums()


class Use(Struct, frozen=True):
    group: dict[str, str]
    gpu_hours: float
    cpu_hours: float


def groupings(text: str) -> list[str]:
    words = list(dict.fromkeys(text.lower().replace(",", " ").split()))
    if word := next((each for each in words if each not in GROUPINGS), None):
        raise Invalid("--by", f"{word!r} is not one of {', '.join(GROUPINGS)}{suggestion(word, GROUPINGS)}")
    return words


async def use_since(api: Api, namespace: str, since: float, by: Sequence[str]) -> list[Use]:
    """`since` is on the hour, since no sum is finer."""
    seconds: defaultdict[tuple[str, ...], list[float]] = defaultdict(lambda: [0, 0])
    for each in await visible_items(api, USAGE, _Usage, namespace, {"labelSelector": history.since(since)}):
        day = each.metadata.name
        first_hour = (since - history.start_of(day)) / HOUR
        for row in (row for row in each.spec.rows if row.resource == CPU or is_gpu(row.resource)):
            of_row = (
                row.queue,
                each.metadata.namespace,
                row.user,
                row.flavor,
                f"{day[:4]}-{day[4:6]}-{day[6:]}",
            )
            if used := sum(value for hour, value in row.hours.items() if int(hour) >= first_hour):
                seconds[tuple(of_row[GROUPINGS.index(name)] for name in by)][row.resource == CPU] += used
    return [
        Use(dict(zip(by, key, strict=True)), round(gpus / HOUR, 4), round(cpus / HOUR, 4))
        for key, (gpus, cpus) in sorted(seconds.items())
    ]
