"""Finding a node for each pod: best fit first, and a bounded exhaustive search where that fails."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import and_

import numpy as np
from msgspec import Struct, msgpack

from gangline.model.quantities import CPU, times, total
from gangline.scheduling._demand import NODE_NAME, Shape
from gangline.scheduling._inter_pod import InterPod, PodIndex
from gangline.scheduling._nodes import GPU_MODEL, Column, Mask, NodeTable
from gangline.scheduling._spread import Skew

SEARCH_WORK = 14_000
"""The work that the exhaustive search may cost for one job in one pass. A unit is about a microsecond."""
BACKTRACKING_WORK = 8_000
"""The further work that it may cost to try other flavors, alternatives and domains."""
_MOST_REMEMBERED = 4096
_FEW = 32
"""Up to so many of the best nodes are found faster one by one than by sorting."""


class Effort:
    """The work that a job has cost since best fit first failed it."""

    spent = 0.0


class Part(Struct, frozen=True):
    """Like pods, and the nodes that they may use."""

    shape: Shape
    count: int
    allowed: Mask
    scope: Mask | None = None
    """The nodes of their flavor, domain and label alternative, which are all that topology spread counts."""


Ranking = Callable[["Snapshot", Shape], Column]
"""A cost from 0 to below 2**36 for each node. A pod goes to the cheapest that has room."""


def fullest_first(snapshot: "Snapshot", shape: Shape) -> Column:
    """Within the least used model of GPU, by free GPUs and then by free CPU, which keeps whole nodes free."""
    cost = snapshot.free[CPU] if CPU in snapshot.free else snapshot.table.zeros()
    for resource, present in snapshot.table.gpus.items():
        # A node without GPUs comes before one whose GPUs are all taken, but only for now.
        cost = cost + ((_within(snapshot.free[resource], 2**10 - 1) * 2 + present) << 22)
        if resource in shape.requests and (pressure := _pressure(snapshot, resource)) is not None:
            cost = cost + (pressure << 33)
    return cost


def _pressure(snapshot: "Snapshot", resource: str) -> Column | None:
    """Each node's model, ranked by how much of it is taken, or None if there is only one model.

    Packing alone would fill one model with pods that could go anywhere, and shut out those that need it.
    """
    codes, models = snapshot.table.domains((GPU_MODEL,))
    if len(models) - ((None,) in models) < 2:
        return None
    free, size = (np.bincount(codes, each[resource]) for each in (snapshot.free, snapshot.table.allocatable))
    ranks: Column = np.argsort(-free / np.maximum(size, 1), kind="stable").argsort().clip(0, 7)
    return ranks[codes]


def _steps(part: Part) -> tuple[int, ...]:
    """How many pods to place at a time. With affinity, the first may decide where the others go."""
    return (1, part.count - 1) if part.shape.pod_info.affinity and part.count > 1 else (part.count,)


def _within(column: Column, most: int) -> Column:
    """Clipped to the range from 0. It nearly always is in range, and looking costs far less than clipping."""
    return column if np.bitwise_or.reduce(column).view(np.uint64) <= most else column.clip(0, most)


def _lowest(values: Column, count: int) -> Column:
    """In rising order. The values are used up."""
    if count > _FEW or count >= len(values):
        return np.sort(values)[:count]
    lowest = np.empty(count, dtype=np.int64)
    for place in range(count):
        at = values.argmin()
        lowest[place], values[at] = values[at], 2**63 - 1
    return lowest


class Snapshot:
    """A scratch copy of the free room, on which pods are put and undone."""

    def __init__(
        self, table: NodeTable, free: dict[str, Column], inter_pod: InterPod, ranking: Ranking
    ) -> None:
        self.table, self.free, self.inter_pod, self.ranking = table, free, inter_pod, ranking
        self.planned: list[tuple[Shape, Sequence[int]]] = []
        self.gave_up = False
        """Whether a search reached its bound, so that its failure proves nothing."""
        self.effort = Effort()
        self._planned_pods: PodIndex | None = None
        self._last_room: tuple[Part, bool, Column] | None = None

    def room(self, part: Part, pod_rules: bool = True) -> Column:
        """How many of the part's pods each node has room for; with `pod_rules`, given the other pods."""
        if self._last_room and self._last_room[0] is part and self._last_room[1] == pod_rules:
            return self._last_room[2]
        allowed, columns = part.allowed, 3 + len(part.shape.requests)
        if pod_rules:
            self._index_if_needed(part.shape)
            for _, left in self.inter_pod.obstacles(self.table, part.shape.pod_info):
                allowed, columns = allowed & left, columns + 3 + len(self.planned) // 8
        self.effort.spent += columns * (5 + len(allowed) / 250)
        room: Column = allowed * part.count
        for resource, value in part.shape.requests.items():
            if resource not in self.free:
                return self.table.zeros()
            np.minimum(room, self.free[resource] // value if value > 1 else self.free[resource], out=room)
        self._last_room = part, pod_rules, _within(room, 2**63 - 1)
        return self._last_room[2]

    def put(self, shape: Shape, rows: Sequence[int]) -> None:
        self._index_if_needed(shape)
        self.planned.append((shape, rows))
        self._spend(shape, rows, 1)

    def undo(self, down_to: int) -> None:
        while len(self.planned) > down_to:
            self._spend(*self.planned.pop(), -1)

    def fill(self, part: Part) -> list[int]:
        """Put as many of the part's pods as best fit finds room for, as one entry of `planned`."""
        rows: list[int] = []
        self.put(part.shape, rows)
        if part.shape.pod_info.spread:
            chosen = self._spread(part)
            self._spend(part.shape, chosen, 1)
            rows += chosen
            return rows
        for size in _steps(part):
            room, chosen = self.room(part), []
            # Pods that keep apart from each other may pass over any number of nodes.
            best = self._ranked(part, room, None if part.shape.pod_info.has_pod_rules and size > 1 else size)
            for row, fitting in self._kept_apart(part, zip(best.tolist(), room[best].tolist(), strict=True)):
                chosen += [row] * min(fitting, size - len(chosen))
                if len(chosen) == size:
                    break
            self._spend(part.shape, chosen, 1)
            rows += chosen
        return rows

    def _spread(self, part: Part) -> list[int]:
        """One pod at a time, on the best node that the skew allows."""
        order = self._ranked(part, room := self.room(part))
        left, skews, rows = room[order], self._skews(part), list[int]()
        apart = [
            self.table.domains((key,)) for key, _ in self.inter_pod.exclusive_keys([part.shape.pod_info])
        ]
        while len(rows) < part.count:
            if not len(
                fitting := np.flatnonzero(reduce(and_, (each.allows(order) for each in skews), left > 0))
            ):
                break
            # With one constraint any allowed node will do. With more, the emptiest leave the most open.
            ahead = sum(each.above_least(order[fitting]) for each in skews) if skews[1:] else 0
            rows.append(row := int(order[at := fitting[np.argmin(ahead)]]))
            left[at] -= 1
            for each in skews:
                each.add(row)
            for codes in (codes for codes, known in apart if codes[row] != known.get((None,))):
                left[codes[order] == codes[row]] = 0
        self.effort.spent += len(rows) * len(skews) * (10 + len(order) / 100)
        return rows

    def _skews(self, part: Part) -> list[Skew]:
        info, scope = part.shape.pod_info, self.table.everywhere if part.scope is None else part.scope
        return [Skew(each, info, self.table, self.inter_pod, scope) for each in info.spread]

    def put_if_free(self, part: Part, rows: Sequence[int]) -> bool:
        if not all(each.holds_with(rows) for each in self._skews(part)):
            return False
        remaining = iter(rows)
        for size in _steps(part):
            room, batch = self.room(part), list(islice(remaining, size))
            wanted = Counter(batch).items()
            fitting = self._kept_apart(part, ((row, min(count, room[row])) for row, count in wanted))
            if sum(count for _, count in fitting) < size:
                return False
            self.put(part.shape, batch)
        return True

    def _kept_apart(self, part: Part, room: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """Of these rows and their room, what is left if the part's own pods must not share a domain."""
        keys = {key for key, _ in self.inter_pod.exclusive_keys([part.shape.pod_info])}
        tables = [(key, *self.table.domains((key,))) for key in keys]
        coders = [(key, codes.item, known.get((None,))) for key, codes, known in tables]
        used = set[tuple[str, int]]()
        for row, fitting in room:
            domains = [
                (key, code) for key, code_of, unlabelled in coders if (code := code_of(row)) != unlabelled
            ]
            if used.isdisjoint(domains):
                used.update(domains)
                yield row, min(fitting, 1) if domains else fitting

    def lacks_domains(self, parts: Sequence[Part]) -> str:
        """Where counting shows that pods which must be apart cannot all be, the end of a sentence on that."""
        for key, positions in self.inter_pod.exclusive_keys([part.shape.pod_info for part in parts]):
            sharing = [parts[each] for each in positions]
            if (needed := sum(part.count for part in sharing)) < 2:
                continue
            codes, values = self.table.domains((key,))
            room = sum(self.room(part, pod_rules=not part.shape.pod_info.affinity) for part in sharing)
            usable = np.flatnonzero(np.bincount(codes, room))
            if len(usable) < needed and values.get((None,), -1) not in usable:
                domain = "node" if key == NODE_NAME else key
                return f"need a different {domain} for each of {needed} pods, and {len(usable)} have room"
        return ""

    def search(self, parts: Sequence[Part]) -> list[list[int]] | None:
        """Rows for every part, if the work that is allowed finds any. The snapshot is left as it was."""
        if spread := [each for part in parts for each in part.shape.pod_info.spread]:
            self.gave_up |= len(parts) > 1 or len(spread) > 1  # For less, best fit has tried everything.
            return None
        usable = np.logical_or.reduce([self.room(part, pod_rules=False) > 0 for part in parts])
        needed = total(times(part.shape.requests, part.count) for part in parts)
        free = {name: self.free[name][usable].clip(0, min(value, 2**62)) for name, value in needed.items()}
        # In floats, since the sum over a large cluster's bytes can pass 64 bits.
        if any(free[name].sum(dtype=float) * (1 + 1e-9) < value for name, value in needed.items()):
            return None
        # A search that has failed is not made again until something that it depends on is different.
        key = hash(msgpack.encode(([*map(self._inputs, parts)], [each.data for each in free.values()])))
        failed = self.table.once("failed searches", dict[int, bool])
        thorough = self.effort.spent < SEARCH_WORK / 2
        found, finished = (None, failed[key]) if key in failed else self._search(parts)
        if not found and (finished or thorough) and len(failed) < _MOST_REMEMBERED:
            failed[key] = finished
        self.gave_up |= not finished
        return found

    def _inputs(self, part: Part) -> tuple[object, ...]:
        info = part.shape.pod_info
        room = self.room(part, pod_rules=False)
        obstacles = [(mask & (room > 0)).data for _, mask in self.inter_pod.obstacles(self.table, info)]
        has_peers = info.affinity and any(each.nodes_with(info.affinity) for each in self.inter_pod.present)
        return part.shape, part.count, room.data, obstacles, has_peers

    def _search(self, parts: Sequence[Part]) -> tuple[list[list[int]] | None, bool]:
        """The rows, if any were found, and whether the search came to its end."""
        if self.effort.spent >= SEARCH_WORK:
            return None, False
        before = len(self.planned)
        orders = [self._ranked(part, self.room(part, pod_rules=False)) for part in parts]
        pods = [index for index, part in enumerate(parts) for _ in range(part.count)]
        rows: list[list[int]] = [[] for _ in parts]
        for part, taken in zip(parts, rows, strict=True):
            self.put(part.shape, taken)
        choices = [self._choices(parts, 0, orders[0], rows[0])]
        found = None
        while choices and not found and self.effort.spent < SEARCH_WORK:
            index = pods[len(choices) - 1]
            if (order := next(choices[-1], None)) is None:
                choices.pop()
            elif len(choices) == len(pods):
                found = [list(taken) for taken in rows]
            elif (following := pods[len(choices)]) == index:
                choices.append(self._choices(parts, index, order, rows[index]))
            else:
                choices.append(self._choices(parts, following, orders[following], rows[following]))
        self.undo(before)
        return found, bool(found) or not choices

    def _choices(
        self, parts: Sequence[Part], index: int, order: Column, taken: list[int]
    ) -> Iterator[Column]:
        """Put a part's next pod on each useful node in turn, yielding the nodes left for its later pods.

        Like pods only ever move forward in `order`, so that no arrangement is tried twice.
        """
        part = parts[index]
        later = (each for each in parts[index + 1 :] if not each.shape.pod_info.affinity)
        if any(self.room(each).sum() < each.count for each in later):
            return
        room = self.room(part)[order]
        from_here = np.cumsum(room[::-1])[::-1]
        plain = not (any(e.shape.pod_info.has_pod_rules for e in parts) or self.inter_pod.has_anti_affinity)
        tried = set()
        for position in np.flatnonzero((room > 0) & (from_here >= part.count - len(taken))).tolist():
            row = int(order[position])
            state = (*(column[row] for column in self.free.values()), *(each.allowed[row] for each in parts))
            self.effort.spent += len(state) / 2
            if plain and state in tried and self.effort.spent < SEARCH_WORK:
                continue
            tried.add(state)
            taken.append(row)
            self._spend(part.shape, [row], 1)
            yield order[position:]
            self._spend(part.shape, [taken.pop()], -1)

    def _ranked(self, part: Part, room: Column, most: int | None = None) -> Column:
        """The rows with room: the preferred first, then by the ranking."""
        rows, table = (room > 0).nonzero()[0], self.table
        rank = _within(self.ranking(self, part.shape), 2**36 - 1)
        if (dislike := table.dislike(part.shape.constraints)) is not table.indifference:
            rank = rank + (dislike << 36)
        # With the row in the low bits, one sort breaks ties and says which nodes came first.
        bits = len(table.nodes).bit_length()
        rank = (rank[rows] << bits) + rows
        ranked: Column = _lowest(rank, len(rows) if most is None else most) & (2**bits - 1)
        return ranked

    def _index_if_needed(self, shape: Shape) -> None:
        """Planned pods matter to each other only from the first that has pod rules."""
        if shape.pod_info.has_pod_rules and not self._planned_pods:
            index = self._planned_pods = PodIndex((old := self.inter_pod).namespaces)
            self.inter_pod = InterPod(old.namespaces, [index, *old.in_the_way], [index, *old.present])
            for each, rows in self.planned:
                index.count(each.pod_info, [self.table.names[row] for row in rows], 1)

    def _spend(self, shape: Shape, rows: Sequence[int], sign: int) -> None:
        if rows:
            self._last_room, at = None, np.array(rows)
            self.effort.spent += 8 * len(shape.requests) + len(rows) / 4
            for resource, value in shape.requests.items():
                np.subtract.at(self.free[resource], at, sign * value)
            if self._planned_pods:
                self.effort.spent += 2 * len(self._planned_pods.searches) + len(rows)
                self._planned_pods.count(shape.pod_info, [self.table.names[row] for row in rows], sign)
