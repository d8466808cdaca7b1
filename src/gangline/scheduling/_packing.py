"""Finding a node for each pod: best fit first, and a bounded exhaustive search where that fails."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from gangline.model.quantities import CPU
from gangline.scheduling._demand import PodInfo, Shape
from gangline.scheduling._neighbours import Neighbours
from gangline.scheduling._nodes import GPU_MODEL, Column, Mask, NodeTable

SEARCH_BOUND = 5000
"""How many choices of a node for a pod one placement may try where best fit fails, and how many options."""
_FEW = 32
"""Up to so many of the best nodes are found faster one by one than by sorting."""


class Part(Struct, frozen=True):
    """Like pods, and the nodes that they may use."""

    shape: Shape
    count: int
    allowed: Mask


Ranking = Callable[["Snapshot", Shape], Column]
"""A cost from 0 to below 2**36 for each node. A pod goes to the cheapest that has room."""


def fullest_first(board: "Snapshot", shape: Shape) -> Column:
    """Within the least used model of GPU, by free GPUs and then by free CPU, which keeps whole nodes free."""
    cost = board.free[CPU] if CPU in board.free else board.table.zeros()
    for resource, present in board.table.gpus.items():
        # A node without GPUs comes before one whose GPUs are all taken, but only for now.
        cost = cost + ((_within(board.free[resource], 2**10 - 1) * 2 + present) << 22)
        if resource in shape.requests and (pressure := _pressure(board, resource)) is not None:
            cost = cost + (pressure << 33)
    return cost


def _pressure(board: "Snapshot", resource: str) -> Column | None:
    """Each node's model, ranked by how much of it is taken, or None if there is only one model.

    Packing alone would fill one model with pods that could go anywhere, and shut out those that need it.
    """
    codes, models = board.table.domains((GPU_MODEL,))
    if len(models) - ((None,) in models) < 2:
        return None
    free, size = (np.bincount(codes, each[resource]) for each in (board.free, board.table.allocatable))
    ranks: Column = np.argsort(-free / np.maximum(size, 1), kind="stable").argsort().clip(0, 7)
    return ranks[codes]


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
    """A scratch copy of the free room, on which pods are put and taken back."""

    def __init__(
        self, table: NodeTable, free: dict[str, Column], neighbours: Neighbours, ranking: Ranking
    ) -> None:
        self.table = table
        self.free = free
        self.neighbours = neighbours
        self.planned: list[tuple[PodInfo, Sequence[int]]] = []
        self.ranking = ranking
        self.gave_up = False
        """Whether a search reached its bound, so that its failure proves nothing."""
        self._steps_left = SEARCH_BOUND
        self._shapes: list[Shape] = []
        self._last_room: tuple[Part, bool, Column] | None = None

    def room(self, part: Part, social: bool = True) -> Column:
        """How many of the part's pods each node has room for; `social` minds the other pods' demands."""
        if self._last_room and self._last_room[0] is part and self._last_room[1] == social:
            return self._last_room[2]
        allowed = part.allowed
        if social:
            for _, left in self.neighbours.obstacles(self.table, part.shape.persona, self.planned):
                allowed = allowed & left
        room: Column = allowed * part.count
        for resource, value in part.shape.requests.items():
            if resource not in self.free:
                return self.table.zeros()
            np.minimum(room, self.free[resource] // value, out=room)
        self._last_room = part, social, _within(room, 2**63 - 1)
        return self._last_room[2]

    def put(self, shape: Shape, rows: Sequence[int]) -> None:
        self.planned.append((shape.persona, rows))
        self._shapes.append(shape)
        self._spend(shape, rows, 1)

    def take_back(self, down_to: int) -> None:
        while len(self.planned) > down_to:
            self._spend(self._shapes.pop(), self.planned.pop()[1], -1)

    def fill(self, part: Part) -> list[int]:
        """Put as many of the part's pods as best fit finds room for, as one entry of `planned`."""
        rows: list[int] = []
        self.put(part.shape, rows)
        # Pods that mind each other change the room with each one placed.
        at_once = 1 if part.shape.persona.particular else part.count
        while len(rows) < part.count:
            room = self.room(part)
            best = self._ranked(part, room, at_once)
            if not len(best):
                break
            chosen: list[int] = []
            for row, fitting in zip(best.tolist(), room[best].tolist(), strict=True):
                chosen += [row] * min(fitting, at_once - len(chosen))
            self._spend(part.shape, chosen, 1)
            rows += chosen
            if at_once > 1:
                break
        return rows

    def search(self, parts: Sequence[Part]) -> list[list[int]] | None:
        """Rows for every part, if there are any within the bound. The board is left as it was."""
        if not self._enough_in_all(parts):
            return None
        before = len(self.planned)
        orders = [self._ranked(part, self.room(part, social=False)) for part in parts]
        pods = [index for index, part in enumerate(parts) for _ in range(part.count)]
        rows: list[list[int]] = [[] for _ in parts]
        for part, taken in zip(parts, rows, strict=True):
            self.put(part.shape, taken)
        choices = [self._choices(parts, 0, orders[0], rows[0])]
        found = None
        while choices and not found and self._steps_left > 0:
            self._steps_left -= 1
            index = pods[len(choices) - 1]
            if (order := next(choices[-1], None)) is None:
                choices.pop()
            elif len(choices) == len(pods):
                found = [list(taken) for taken in rows]
            elif (following := pods[len(choices)]) == index:
                choices.append(self._choices(parts, index, order, rows[index]))
            else:
                choices.append(self._choices(parts, following, orders[following], rows[following]))
        self.gave_up |= bool(choices) and not found
        self.take_back(before)
        return found

    def _choices(
        self, parts: Sequence[Part], index: int, order: Column, taken: list[int]
    ) -> Iterator[Column]:
        """Put a part's next pod on each useful node in turn, yielding the nodes left for its later pods.

        Like pods only ever move forward in `order`, so that no arrangement is tried twice.
        """
        part = parts[index]
        later = (each for each in parts[index + 1 :] if not each.shape.persona.affinity)
        if any(self.room(each).sum() < each.count for each in later):
            return
        room = self.room(part)[order]
        from_here = np.cumsum(room[::-1])[::-1]
        plain = not any(each.shape.persona.particular for each in parts) and not self.neighbours.repelling
        tried = set()
        for position in np.flatnonzero((room > 0) & (from_here >= part.count - len(taken))):
            row = int(order[position])
            likeness = (
                *(column[row] for column in self.free.values()),
                *(each.allowed[row] for each in parts),
            )
            if plain and likeness in tried:
                continue
            tried.add(likeness)
            taken.append(row)
            self._spend(part.shape, [row], 1)
            yield order[position:]
            self._spend(part.shape, [taken.pop()], -1)

    def _enough_in_all(self, parts: Sequence[Part]) -> bool:
        usable = np.logical_or.reduce([self.room(part, social=False) > 0 for part in parts])
        return all(
            # In floats, since the sum over a large cluster's bytes can pass 64 bits.
            np.maximum(column[usable], 0).sum(dtype=float) * (1 + 1e-9)
            >= sum(part.shape.requests.get(resource, 0) * part.count for part in parts)
            for resource, column in self.free.items()
        )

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

    def _spend(self, shape: Shape, rows: Sequence[int], sign: int) -> None:
        if rows:
            self._last_room, at = None, np.array(rows)
            for resource, value in shape.requests.items():
                np.subtract.at(self.free[resource], at, sign * value)
