"""Adding spans of use to a namespace's sums, and what the sums say of the past."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gangline.history.api import DAY, Sums, UsageRow, day_of, start_of
from gangline.history.meter import Span
from gangline.model.quantities import CPU, PODS
from gangline.scheduling import PastUse, Queue

HOUR = 3600
_MOST_ROWS = 1000
"""In one Usage, which must stay small. The use of further users is summed under `other`."""

Weighted = dict[tuple[str, str, str, str], float]
"""By a field of `PastUse`, a queue, a user or namespace, and a resource."""


def in_units(resource: str, value: float) -> float:
    """CPU in cores, where Gangline otherwise counts thousandths."""
    return value / 1000 if resource == CPU else value


def with_spans(
    days: Mapping[str, Sums], spans: Iterable[Span], counted: float, now: float
) -> dict[str, Sums]:
    """The days that change when the use between `counted` and now is added, the earliest first."""
    added: defaultdict[str, dict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(float))
    for span in spans:
        start, end = max(span.start, counted), min(span.end, now)
        while start < end:
            until = min(end, (start // HOUR + 1) * HOUR)
            day, hour = added[day_of(start)], str(int(start % DAY // HOUR))
            for (flavor, resource), value in span.held.items():
                if resource != PODS:
                    used = in_units(resource, value) * (until - start)
                    day[span.queue, span.user, flavor, resource, hour] += used
            start = until
    changed = {}
    for name, day in sorted(added.items()):
        before = days.get(name, Sums())
        rows = {(row.queue, row.user, row.flavor, row.resource): dict(row.hours) for row in before.rows}
        for (queue, user, flavor, resource, hour), used in day.items():
            known = len(rows) < _MOST_ROWS or (queue, user, flavor, resource) in rows
            hours = rows.setdefault((queue, user if known else "other", flavor, resource), {})
            hours[hour] = round(hours.get(hour, 0) + used, 3)
        listed = (UsageRow(key[3], hours, *key[:3]) for key, hours in sorted(rows.items()))
        changed[name] = Sums(min(now, start_of(name) + DAY), tuple(listed), before.records)
    return changed


def weighted(
    day: str, by_namespace: Mapping[str, Sums], queues: Mapping[str, Queue], as_of: float
) -> Weighted:
    """One day's part in the decaying means of use, as of a time that is not before the end of its sums."""
    found: Weighted = defaultdict(float)
    of_queues: dict[tuple[str, str, str], float] = defaultdict(float)
    midnight = start_of(day)

    def length(hour: str) -> float:
        return max(min(as_of - midnight - int(hour) * HOUR, HOUR), 1)

    def mean(queue: str, resource: str, hour: str, used: float) -> float:
        """Use is taken to be even within its hour. What was always held has a mean of just that."""
        half_life, age = queues[queue].times.usage_half_life or 1, as_of - midnight - int(hour) * HOUR
        weight: float = 0.5 ** (max(age - length(hour), 0) / half_life) - 0.5 ** (max(age, 0) / half_life)
        return used / length(hour) * weight / in_units(resource, 1)

    for namespace, sums in by_namespace.items():
        for row in (each for each in sums.rows if each.queue in queues):
            value = sum(mean(row.queue, row.resource, *each) for each in row.hours.items())
            found["of_users", row.queue, row.user, row.resource] += value
            found["of_namespaces", row.queue, namespace, row.resource] += value
            for hour, used in row.hours.items():
                of_queues[row.queue, row.resource, hour] += used
    for (queue, resource, hour), used in of_queues.items():
        own = sum(quota.nominal for (_, name), quota in queues[queue].quotas.items() if name == resource)
        if (beyond := used - in_units(resource, own) * length(hour)) > 0:
            found["borrowed", queue, "", resource] += mean(queue, resource, hour, beyond)
    return found


def past_use(days: Iterable[tuple[float, Weighted]], queues: Mapping[str, Queue], now: float) -> PastUse:
    """The means now, from each day's `weighted` part and its `as_of`."""
    parts: dict[str, dict[Any, dict[str, float]]] = defaultdict(dict)
    for as_of, day in days:
        for (part, queue, name, resource), value in day.items():
            decay = 0.5 ** ((now - as_of) / (queues[queue].times.usage_half_life or 1))
            means = parts[part].setdefault(queue if part == "borrowed" else (queue, name), {})
            means[resource] = means.get(resource, 0) + value * decay
    return PastUse(**parts)


def days_past_the_cap(records: Mapping[tuple[str, str], int], most: int) -> Iterator[tuple[str, str]]:
    """From counts by namespace and day. Whichever namespace has most loses its oldest day."""
    days: defaultdict[str, list[str]] = defaultdict(list)
    totals = Counter[str]()
    for (namespace, day), count in sorted(records.items(), reverse=True):
        days[namespace] += [day] * bool(count)
        totals[namespace] += count
    while totals.total() > most:
        [(namespace, _)] = totals.most_common(1)
        totals[namespace] -= records[namespace, day := days[namespace].pop()]
        yield namespace, day
