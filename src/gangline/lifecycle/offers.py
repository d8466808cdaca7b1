"""Taking the scheduler's offer: as a grant or, where checks come first, as reserved quota."""

from itertools import count

from msgspec.structs import replace

from gangline.lifecycle import phases
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import Record, StoredGrant
from gangline.lifecycle.slots import Assignment, StoredSlot
from gangline.lifecycle.terms import Terms
from gangline.queues.checks import PodSetUpdate
from gangline.scheduling import Offer


def needs_checks(gang: Gang, terms: Terms, offer: Offer) -> bool:
    """So does an offer that has no nodes, for a check that has since been removed."""
    if gang.record.quota:
        return False
    flavors = {name for each in offer.placements for name in each.choice.flavors.values()}
    placed = (each for each in offer.placements if gang.pod_sets[each.pod_set].demand.shape.placed)
    has_nodes = all(all(each.nodes) for each in placed)
    return not has_nodes or any(each.applies_to(flavors) for each in terms.checks.of_queue)


def reserve(gang: Gang, record: Record, terms: Terms, offer: Offer) -> Record:
    """The offer's quota. Any nodes that it has are chosen anew once the checks are passed."""
    assignments, serials = {}, count(record.serial)
    for each in offer.placements:
        slots = tuple(StoredSlot(index, next(serials), has_room=True) for index in range(len(each.nodes)))
        choice = replace(each.choice, domain={})
        assignments[each.pod_set] = Assignment(slots=slots).granted_for(gang.pod_sets[each.pod_set], choice)
    quota = replace(terms.grant(gang), assignments=assignments, reserved_at=gang.now)
    quota = replace(quota, limit=None, deadline=None, run_time=None, stop_at=None)  # Its time has not begun.
    return phases.reserved(record, quota, next(serials) - record.serial)


def _new_grant(gang: Gang, terms: Terms) -> StoredGrant:
    if not (quota := gang.record.reserved):
        return terms.grant(gang)
    updates = {key: each.update for key, each in gang.pod_sets.items() if each.update != PodSetUpdate()}
    passed = tuple(terms.checks.required(gang.record))
    return replace(terms.grant(gang), checks=passed, reserved_at=quota.reserved_at, updates=updates)


def accept(gang: Gang, record: Record, terms: Terms, offer: Offer) -> Record:
    now = gang.now
    record = (
        phases.waits(record, None, now) if record.grant else phases.granted(record, _new_grant(gang, terms))
    )
    assignments, serials = dict(record.assignments), count(record.serial)
    for placement in offer.placements:
        pod_set = gang.pod_sets[placement.pod_set]
        spec = pod_set.spec
        old = assignments.get(spec.key, Assignment(hosts=spec.hosts, minimum=spec.minimum))
        # A pod that waits at the gate is let in only if it was made from the template that was placed.
        current = {ref.serial for ref in gang.slot_refs.values() if ref.template == pod_set.template_digest}
        vacancies = old.vacancies(len(placement.nodes))
        new = old.with_slots(
            replace(slot, has_room=True, node=node, serial=slot.serial if slot.serial in current else serial)
            for node, slot, serial in zip(placement.nodes, vacancies, serials, strict=False)
        )
        assignments[spec.key] = new.granted_for(pod_set, placement.choice)
    return phases.assigned(record, assignments, now, next(serials) - record.serial)
