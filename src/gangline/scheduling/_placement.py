"""One decision for a gang: a label alternative, flavors, a topology domain and nodes for every pod set.

Each set has an ordered list of options. The search takes the first option of each set that the quota
allows and that leaves the nodes able to take the sets chosen so far, and backs up when a later set has none.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import CPU, gpu_count
from gangline.model.selectors import equal_to
from gangline.scheduling._budget import Budget, needs, placed_needs
from gangline.scheduling._demand import Choice, PodSet
from gangline.scheduling._neighbours import Neighbours
from gangline.scheduling._nodes import Mask, NodeTable
from gangline.scheduling._packing import SEARCH_BOUND, Part, Snapshot
from gangline.scheduling._verdicts import Placement, Placements


def unplaced(pod_sets: Sequence[PodSet]) -> list[PodSet]:
    """The same sets, asking for quota alone."""
    return [replace(each, shape=replace(each.shape, placed=False)) for each in pod_sets]


def allowed(table: NodeTable, pod_set: PodSet, choice: Choice) -> Mask:
    constraints = pod_set.shape.constraints
    mask = table.eligible(constraints, choice.tolerations)
    if choice.labels or choice.domain:
        mask = mask & table.matching(equal_to(choice.labels) + equal_to(choice.domain))
    if not constraints.hard:
        return mask
    first = choice.alternative
    return mask & table.matching_any(
        constraints.hard if first is None else constraints.hard[first : first + 1]
    )


def place(board: Snapshot, budget: Budget, pod_sets: Sequence[PodSet]) -> Placements | None:
    """Place every set or none. The board is used up."""
    search = _Search(board, budget, _hardest_first(_with_shared_wishes(pod_sets), board.neighbours))
    # Without this, a last set that fits nowhere would send the search through all options of the others.
    if not all(next(search.options(each), None) for each in search.pod_sets[1:]) or not search.extend():
        return None
    names, rows = board.table.names, iter(board.planned)
    placements = {
        each.name: Placement(
            each.name,
            choice,
            tuple(names[row] for row in next(rows)[1]) if each.shape.placed else ("",) * each.count,
        )
        for each, choice, _ in search.chosen
    }
    return tuple(placements[each.name] for each in pod_sets)


def grow(
    board_for: Callable[[Sequence[PodSet]], Snapshot], budget: Budget, pod_sets: Sequence[PodSet]
) -> Placements | None:
    """Sets of a fixed size grow whole. Each elastic one then takes as many steps as fit beside them."""
    given = [each for each in pod_sets if not each.step]
    placements = place(board_for(given), budget, given) or None
    given = given if placements else []
    for pod_set in (each for each in pod_sets if each.step):
        sizes, enough, too_many = pod_set.sizes, 0, len(pod_set.sizes) + 1
        while too_many - enough > 1:
            steps = (enough + too_many) // 2
            trial = [*given, replace(pod_set, count=sizes[steps - 1])]
            if found := place(board_for(trial), budget, trial):
                enough, placements = steps, found
            else:
                too_many = steps
        if enough:
            given.append(replace(pod_set, count=sizes[enough - 1]))
    return placements


def stands(
    board: Snapshot, budget: Budget, pod_sets: Sequence[PodSet], placements: Sequence[Placement]
) -> bool:
    """Whether a placement made earlier is possible now. The board is used up."""
    given = {each.pod_set: each for each in placements}
    for pod_set in _hardest_first([each for each in pod_sets if each.name in given], board.neighbours):
        placement = given[pod_set.name]
        if not pod_set.shape.placed:
            continue
        mask = allowed(board.table, pod_set, placement.choice)
        rows = [board.table.rows.get(node, -1) for node in placement.nodes]
        for batch in ([row] for row in rows) if pod_set.shape.persona.particular else [rows]:
            room = board.room(Part(pod_set.shape, len(batch), mask))
            if any(row < 0 or room[row] < count for row, count in Counter(batch).items()):
                return False
            board.put(pod_set.shape, batch)
    return budget.allows(placed_needs(pod_sets, placements))


class _Search:
    def __init__(self, board: Snapshot, budget: Budget, pod_sets: list[PodSet]) -> None:
        self.board = board
        self.budget = budget
        self.pod_sets = pod_sets
        self.chosen: list[tuple[PodSet, Choice, Part | None]] = []
        self._options_left = SEARCH_BOUND
        # Options are weighed on the board as it was before any set was put. A lone set finds it so.
        self._empty = board
        if len(pod_sets) > 1:
            free = {name: each.copy() for name, each in board.free.items()}
            self._empty = Snapshot(board.table, free, board.neighbours, board.ranking)

    def extend(self) -> bool:
        if len(self.chosen) == len(self.pod_sets):
            return True
        pod_set = self.pod_sets[len(self.chosen)]
        earlier = list(self.board.planned)
        parts = [part for _, _, part in self.chosen if part]
        for choice, part in self.options(pod_set):
            self._options_left -= 1
            if self._options_left < 0:
                self.board.gave_up = True
                break
            self.chosen.append((pod_set, choice, part))
            if (part is None or self._fit(part, parts)) and self.extend():
                return True
            self.chosen.pop()
            self._lay(parts, [rows for _, rows in earlier])
        return False

    def options(self, pod_set: PodSet) -> Iterator[tuple[Choice, Part | None]]:
        """The options that fit the quota left by the sets chosen so far, and might fit the nodes."""
        mates = [] if pod_set.choice else self._mates(pod_set)
        domains = [choice.domain for each, choice in mates if each.shape.placed][:1]
        for choice in self._choices(pod_set):
            shared = (
                choice.flavors.get(name, flavor) == flavor
                for _, mate in mates
                for name, flavor in mate.flavors.items()
            )
            if not all(shared) or not self._affords(pod_set, choice):
                continue
            if not pod_set.shape.placed:
                yield choice, None
                continue
            for domain in domains or self._domains(pod_set, choice):
                narrowed = replace(choice, domain=domain)
                part = Part(pod_set.shape, pod_set.count, allowed(self.board.table, pod_set, narrowed))
                if self._empty.room(part, social=not part.shape.persona.affinity).sum() >= part.count:
                    yield narrowed, part

    def _affords(self, pod_set: PodSet, choice: Choice) -> bool:
        if not self.budget.queue:
            return True
        needed = needs(pod_set, choice)
        for each, chosen, _ in self.chosen:
            needed.update(needs(each, chosen))
        return self.budget.allows(needed)

    def _mates(self, pod_set: PodSet) -> list[tuple[PodSet, Choice]]:
        """What the other sets of its group already have, or have been given in this search."""
        if not pod_set.group:
            return []
        bound = [(each, each.choice) for each in self.pod_sets if each.choice]
        chosen = [(each, choice) for each, choice, _ in self.chosen]
        return [(each, choice) for each, choice in chosen + bound if each.group == pod_set.group]

    def _choices(self, pod_set: PodSet) -> Iterator[Choice]:
        if pod_set.choice:
            yield pod_set.choice
            return
        hard = pod_set.shape.constraints.hard
        for alternative in range(len(hard)) if hard and pod_set.shape.placed else [None]:
            for choice in self.budget.choices(pod_set):
                yield replace(choice, alternative=alternative)

    def _domains(self, pod_set: PodSet, choice: Choice) -> Iterator[Mapping[str, str]]:
        """Domains with room: the narrowest level first; within it the preferred, then the tightest."""
        together = pod_set.together
        if together is None or (pod_set.choice and together.required):
            yield choice.domain
            return
        if pod_set.choice:
            yield from (choice.domain, {})
            return
        known = (self.budget.accounts.flavors[name].levels for name in choice.flavors.values())
        levels = next((each for each in known if together.label in each), (together.label,))
        depth = levels.index(together.label) + 1
        table = self.board.table
        part = Part(pod_set.shape, pod_set.count, allowed(table, pod_set, choice))
        room = self._empty.room(replace(part, count=2**31), social=False)
        liked = room * (table.dislike(pod_set.shape.constraints) == 0)
        for width in [depth] if together.required else range(depth, 0, -1):
            codes, values = table.domains(levels[:width])
            held, held_liked = (np.bincount(codes, each, len(values)) for each in (room, liked))
            for code in np.lexsort((held, held_liked < part.count)):
                if held[code] >= part.count and None not in values[code]:
                    yield {key: str(value) for key, value in zip(levels, values[code], strict=False)}
        if not together.required:
            yield {}

    def _fit(self, part: Part, earlier: list[Part]) -> bool:
        if len(self.board.fill(part)) == part.count:
            return True
        self.board.take_back(0)
        # For pods that are all alike and mind nobody, best fit has already tried everything.
        found = self.board.search([*earlier, part]) if earlier or part.shape.persona.particular else None
        if found:
            self._lay([*earlier, part], found)
        return found is not None

    def _lay(self, parts: Sequence[Part], rows: Sequence[Sequence[int]]) -> None:
        self.board.take_back(0)
        for part, taken in zip(parts, rows, strict=True):
            self.board.put(part.shape, taken)


def _with_shared_wishes(pod_sets: Sequence[PodSet]) -> list[PodSet]:
    """Every set of a group takes the firmest wish for a domain that any of them has."""
    if len(pod_sets) == 1:
        return list(pod_sets)
    wishes = [(each.group, each.together) for each in pod_sets if each.group and each.together]
    firmest = dict(sorted(wishes, key=lambda wish: wish[1].required))
    return [
        replace(each, together=firmest[each.group]) if each.group in firmest else each for each in pod_sets
    ]


def _hardest_first(pod_sets: Sequence[PodSet], neighbours: Neighbours) -> list[PodSet]:
    """Big pods before small ones, but a set that seeks another's company after that one."""
    if len(pod_sets) == 1:
        return list(pod_sets)

    def size(pod_set: PodSet) -> tuple[int, ...]:
        requests = pod_set.shape.requests
        return not pod_set.shape.persona.affinity, gpu_count(requests), requests.get(CPU, 0), pod_set.count

    def seeks(pod_set: PodSet, other: PodSet) -> bool:
        terms = pod_set.shape.persona.affinity
        return bool(terms) and other is not pod_set and neighbours.selects(terms, other.shape.persona)

    def leads(pod_set: PodSet) -> bool:
        return seeks(pod_set, replace(pod_set))

    left = sorted(pod_sets, key=size, reverse=True)
    ordered = []
    while left:
        free = (each for each in left if not any(seeks(each, other) for other in left))
        ordered.append(next(free, None) or next(filter(leads, left), left[0]))
        left = [each for each in left if each is not ordered[-1]]
    return ordered
