"""One decision for a gang: a label alternative, flavors, a topology domain and nodes for every pod set.

Each set has an ordered list of options. The search takes the first option of each set that the quota
allows and that leaves the nodes able to take the sets chosen so far, and backs up when a later set has none.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import CPU, gpu_count
from gangline.model.selectors import equal_to
from gangline.scheduling._budget import Budget, may_hold, needs, placed_needs
from gangline.scheduling._demand import Choice, OwnDomain, PodSet
from gangline.scheduling._inter_pod import InterPod
from gangline.scheduling._nodes import Mask, NodeTable
from gangline.scheduling._packing import BACKTRACKING_WORK, SEARCH_WORK, Part, Snapshot
from gangline.scheduling._verdicts import Placement, Placements


def unplaced(pod_sets: Sequence[PodSet]) -> list[PodSet]:
    """The same sets, asking for quota alone."""
    return [replace(each, shape=replace(each.shape, placed=False)) for each in pod_sets]


def allowed(table: NodeTable, pod_set: PodSet, choice: Choice) -> Mask:
    constraints = pod_set.shape.constraints
    mask = table.eligible(constraints, choice.tolerations)
    if choice.labels or choice.domain:
        mask = mask & table.matching(equal_to(choice.labels) + equal_to(choice.domain))
    return mask & table.matching_any(constraints.alternatives(choice)) if constraints.hard else mask


def _part(table: NodeTable, pod_set: PodSet, choice: Choice, count: int) -> Part:
    shape, scope = pod_set.shape, None
    if shape.pod_info.spread:
        scope = table.matching(equal_to(choice.labels) + equal_to(choice.domain))
        scope = scope & table.matching_any(shape.constraints.alternatives(choice) or [()])
    return Part(shape, count, allowed(table, pod_set, choice), scope)


def place(snapshot: Snapshot, budget: Budget, pod_sets: Sequence[PodSet]) -> Placements | None:
    """Place every set or none. The snapshot is used up."""
    several = len(pod_sets) > 1
    if several and lacks_own_domains(snapshot, budget, pod_sets):
        return None
    ordered = _hardest_first(_with_shared_topology(pod_sets), snapshot.inter_pod) if several else pod_sets
    search = _Search(snapshot, budget, ordered)
    # Without this, a last set that fits nowhere would send the search through all options of the others.
    hopeful = all(next(search.options(each), None) for each in search.pod_sets[1:])
    if not hopeful or search.lacks_domains() or not search.extend():
        return None
    names, rows = snapshot.table.names, iter(snapshot.planned)
    placements = {}
    for each, choice, part in search.chosen:
        nodes = tuple(names[row] for row in next(rows)[1]) if part else ("",) * each.count
        placements[each.name] = Placement(each.name, choice, nodes)
    return tuple(placements[each.name] for each in pod_sets)


def lacks_own_domains(snapshot: Snapshot, budget: Budget, pod_sets: Sequence[PodSet]) -> str:
    """Where counting shows that sets cannot each have their own domain, the end of a sentence on that."""
    wanting = [e for e in pod_sets if isinstance(e.topology, OwnDomain) and not e.choice]
    wanting = list(filter(budget.needs_nodes, wanting))
    for own in {each.topology for each in wanting if each.topology}:
        sets, (codes, values) = (
            [e for e in wanting if e.topology == own],
            snapshot.table.domains((own.label,)),
        )
        usable = np.zeros(len(values), dtype=np.bool_)
        for each in {
            (frozenset(e.shape.requests.items()), e.shape.constraints, e.count): e for e in sets
        }.values():
            part = Part(each.shape, each.count, _in_any_flavor(snapshot.table, budget, each))
            room = snapshot.room(part, pod_rules=not each.shape.pod_info.affinity)
            usable |= np.bincount(codes, room, len(values)) >= each.count
        free = sum(bool(usable[code]) for value, code in values.items() if value != (None,))
        if len(sets) > max(free, 1):
            return f"each need a {own.label} to themselves: {len(sets)} in all, and there is room in {free}"
    return ""


def _in_any_flavor(table: NodeTable, budget: Budget, pod_set: PodSet) -> Mask:
    masks = [allowed(table, pod_set, replace(choice, domain={})) for choice in budget.choices(pod_set)]
    anywhere: Mask = np.logical_or.reduce([~table.everywhere, *masks])
    return anywhere


def grow(
    snapshot_for: Callable[[Sequence[PodSet]], Snapshot], budget: Budget, pod_sets: Sequence[PodSet]
) -> Placements | None:
    """Sets of a fixed size grow whole. Each elastic one then takes as many steps as fit beside them."""
    given = [each for each in pod_sets if not each.step]
    placements = place(snapshot_for(given), budget, given) or None
    given = given if placements else []
    for pod_set in (each for each in pod_sets if each.step):
        sizes, enough, too_many = pod_set.sizes, 0, len(pod_set.sizes) + 1
        while too_many - enough > 1:
            steps = (enough + too_many) // 2
            trial = [*given, replace(pod_set, count=sizes[steps - 1])]
            if found := place(snapshot_for(trial), budget, trial):
                enough, placements = steps, found
            else:
                too_many = steps
        if enough:
            given.append(replace(pod_set, count=sizes[enough - 1]))
    return placements


def still_fits(
    snapshot: Snapshot, budget: Budget, pod_sets: Sequence[PodSet], placements: Sequence[Placement]
) -> bool:
    """Whether a placement made earlier is possible now. The snapshot is used up."""
    given = {each.pod_set: each for each in placements if not budget.defers(each.choice)}
    placed = [each for each in pod_sets if each.name in given and each.shape.placed]
    for pod_set in _hardest_first(placed, snapshot.inter_pod):
        placement = given[pod_set.name]
        part = _part(snapshot.table, pod_set, placement.choice, len(placement.nodes))
        rows = [snapshot.table.rows.get(node, -1) for node in placement.nodes]
        if -1 in rows or not snapshot.put_if_free(part, rows):
            return False
    return budget.allows(placed_needs(pod_sets, placements))


class _Search:
    def __init__(self, snapshot: Snapshot, budget: Budget, pod_sets: Sequence[PodSet]) -> None:
        self.snapshot, self.budget, self.pod_sets = snapshot, budget, pod_sets
        self.chosen: list[tuple[PodSet, Choice, Part | None]] = []
        # Options are weighed on the snapshot as it was before any set was put. A lone set finds it so.
        self._empty = snapshot
        if len(pod_sets) > 1:
            free = {name: each.copy() for name, each in snapshot.free.items()}
            self._empty = Snapshot(snapshot.table, free, snapshot.inter_pod, snapshot.ranking)

    def extend(self) -> bool:
        if len(self.chosen) == len(self.pod_sets):
            return True
        pod_set = self.pod_sets[len(self.chosen)]
        earlier = list(self.snapshot.planned)
        parts = [part for _, _, part in self.chosen if part]
        for choice, part in self.options(pod_set):
            self.chosen.append((pod_set, choice, part))
            if (part is None or self._fit(part, parts)) and self.extend():
                return True
            self.chosen.pop()
            if not self._may_go_on():
                break
            self._lay(parts, [rows for _, rows in earlier])
        return False

    def _may_go_on(self) -> bool:
        """Best fit has failed, so that all work from here on counts against the job's budget."""
        effort = self.snapshot.effort = self._empty.effort = self.budget.effort
        self.snapshot.gave_up |= (spent := effort.spent >= SEARCH_WORK + BACKTRACKING_WORK)
        return not spent

    def lacks_domains(self) -> bool:
        """Whether pods that must be apart outnumber the domains, in whichever flavors they are put."""
        table, parts = self.snapshot.table, []
        for each in (
            e for e in self.pod_sets if e.shape.pod_info.has_pod_rules and self.budget.needs_nodes(e)
        ):
            parts.append(Part(each.shape, each.count, _in_any_flavor(table, self.budget, each)))
        return bool(parts and self.snapshot.lacks_domains(parts))

    def options(self, pod_set: PodSet) -> Iterator[tuple[Choice, Part | None]]:
        """The options that fit the quota left by the sets chosen so far, and might fit the nodes."""
        others = [] if pod_set.choice else self._group_choices(pod_set)
        domains = [choice.domain for each, choice in others if each.shape.placed][:1]
        theirs = [item for _, choice in others for item in choice.flavors.items()]
        for choice in self._choices(pod_set):
            differs = any(choice.flavors.get(name, flavor) != flavor for name, flavor in theirs)
            if differs or not self._affords(pod_set, choice):
                continue
            if not pod_set.shape.placed:
                yield choice, None
                continue
            if self.budget.defers(choice):
                yield from [(choice, None)] if _may_suit(pod_set, choice) else ()
                continue
            taken = self._domains_kept_from(pod_set)
            for domain in domains or self._domains(pod_set, choice):
                if not taken.isdisjoint(domain.items()):
                    continue
                narrowed = replace(choice, domain=domain)
                part = _part(self.snapshot.table, pod_set, narrowed, pod_set.count)
                if self._empty.room(part, pod_rules=not part.shape.pod_info.affinity).sum() >= part.count:
                    yield narrowed, part
                elif domain and not self._may_go_on():
                    return

    def _domains_kept_from(self, pod_set: PodSet) -> set[tuple[str, str]]:
        """Those that other sets have to themselves. No search for nodes could mend the choice of one."""
        if not isinstance(own := pod_set.topology, OwnDomain):
            return set()
        theirs = (choice.domain for each, choice, _ in self.chosen if each.topology == own)
        return {(own.label, each[own.label]) for each in theirs if own.label in each}

    def _affords(self, pod_set: PodSet, choice: Choice) -> bool:
        if not self.budget.queue:
            return True
        needed = needs(pod_set, choice)
        for each, chosen, _ in self.chosen:
            needed.update(needs(each, chosen))
        return self.budget.allows(needed)

    def _group_choices(self, pod_set: PodSet) -> list[tuple[PodSet, Choice]]:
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
        topology = pod_set.topology
        if topology is None or (pod_set.choice and topology.required):
            yield choice.domain
            return
        if pod_set.choice:
            yield from (choice.domain, {})
            return
        known = (self.budget.accounts.flavors[name].levels for name in choice.flavors.values())
        levels = next((each for each in known if topology.label in each), (topology.label,))
        depth = levels.index(topology.label) + 1
        table = self.snapshot.table
        part = Part(pod_set.shape, pod_set.count, allowed(table, pod_set, choice))
        room = self._empty.room(replace(part, count=2**31), pod_rules=False)
        liked = room * (table.dislike(pod_set.shape.constraints) == 0)
        for width in [depth] if topology.required else range(depth, 0, -1):
            codes, by_values = table.domains(levels[:width])
            values = list(by_values)
            held, held_liked = (np.bincount(codes, each, len(values)) for each in (room, liked))
            for code in np.lexsort((held, held_liked < part.count)):
                if held[code] >= part.count and None not in values[code]:
                    yield {key: str(value) for key, value in zip(levels, values[code], strict=False)}
        if not topology.required:
            yield {}

    def _fit(self, part: Part, earlier: list[Part]) -> bool:
        if len(self.snapshot.fill(part)) == part.count:
            return True
        self.snapshot.undo(0)
        self.snapshot.effort = self.budget.effort
        # For pods that are all alike and have no pod rules, best fit has already tried everything.
        worth_searching = earlier or part.shape.pod_info.has_pod_rules
        if found := self.snapshot.search([*earlier, part]) if worth_searching else None:
            self._lay([*earlier, part], found)
        return found is not None

    def _lay(self, parts: Sequence[Part], rows: Sequence[Sequence[int]]) -> None:
        self.snapshot.undo(0)
        for part, taken in zip(parts, rows, strict=True):
            self.snapshot.put(part.shape, taken)


def _may_suit(pod_set: PodSet, choice: Choice) -> bool:
    """Whether a flavor's nodes could meet the set's affinity and label rule, once there are any."""
    constraints = pod_set.shape.constraints
    either = constraints.any_of or [()], constraints.alternatives(choice) or [()]
    return all(any(may_hold(each, choice.labels) for each in selectors) for selectors in either)


def _with_shared_topology(pod_sets: Sequence[PodSet]) -> list[PodSet]:
    """Every set of a group takes the strictest topology request that any of them has."""
    requests = [(each.group, each.topology) for each in pod_sets if each.group and each.topology]
    strictest = dict(sorted(requests, key=lambda pair: pair[1].required))
    return [replace(e, topology=strictest[e.group]) if e.group in strictest else e for e in pod_sets]


def _hardest_first(pod_sets: Sequence[PodSet], inter_pod: InterPod) -> list[PodSet]:
    """Big pods before small ones, but a set with affinity to another after that one."""

    def size(pod_set: PodSet) -> tuple[int, ...]:
        requests = pod_set.shape.requests
        return not pod_set.shape.pod_info.affinity, gpu_count(requests), requests.get(CPU, 0), pod_set.count

    left = sorted(pod_sets, key=size, reverse=True)
    wanted = {
        terms: {other.name for other in left if inter_pod.selects(terms, other.shape.pod_info)}
        for terms in {each.shape.pod_info.affinity for each in left} - {()}
    }
    ordered: list[PodSet] = []
    while wanted and left:
        names = {each.name for each in left}
        sought = [wanted.get(each.shape.pod_info.affinity, set()) for each in left]
        free = (at for at, each in enumerate(left) if sought[at] & names <= {each.name})
        self_seeking = (at for at, each in enumerate(left) if each.name in sought[at])
        ordered.append(left.pop(next(chain(free, self_seeking), 0)))
    return ordered + left
