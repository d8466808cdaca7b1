"""Taking over a job that other controllers have started, with no pod restarted and whatever its quota says.

The record is stored first, naming each pod's slot. The pods are then labelled, and only after that is the job
decided like any other. Pods that another controller makes are left alone, and only their quota is counted.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from gangline.lifecycle import placeholders
from gangline.lifecycle.job import Job
from gangline.lifecycle.occupants import requests_of
from gangline.lifecycle.pod_sets import PodIdentity, PodSetSpec
from gangline.lifecycle.record import SLOT_ANNOTATION, Assignment, Record, SlotRef, StoredSlot
from gangline.lifecycle.shapes import ResolvedPodSet
from gangline.lifecycle.terms import Terms
from gangline.model.actions import Update
from gangline.model.association import JOB_LABEL
from gangline.model.errors import Invalid
from gangline.model.objects import Condition, Object, Wire
from gangline.model.pods import Pod
from gangline.model.quantities import amounts, largest
from gangline.model.resources import POD
from gangline.model.selectors import Labels
from gangline.scheduling import Charge, Choice, Grant


class PodSetAssignment(Wire, frozen=True):
    name: str = ""
    flavors: Labels = {}
    resource_usage: Mapping[str, str | int] = {}


class Admission(Wire, frozen=True):
    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()


class _Status(Wire, frozen=True):
    admission: Admission | None = None
    conditions: tuple[Condition, ...] = ()


def admission_of(workload: Object) -> Admission | None:
    """What Kueue has admitted, and not yet seen end."""
    status = workload.status(_Status)
    return None if Condition("Finished", "True") in status.conditions else status.admission


def kueues_holding(workload: Object, job: str) -> Grant | None:
    """The quota of a job that Gangline has not adopted. In no queue itself, it is never preempted."""
    if not (admission := admission_of(workload)):
        return None
    charges = (
        Charge("", amounts(each.resource_usage), queue=admission.cluster_queue, flavors=each.flavors)
        for each in admission.pod_set_assignments
    )
    return Grant(job, {-serial: charge for serial, charge in enumerate(charges, 1)})


def strangers(job: Job, needs: Mapping[str, ResolvedPodSet]) -> list[Pod]:
    """The pods that another operator has made where Gangline would."""
    owners = {
        need.role.members.owner.uid for need in needs.values() if need.role.maker and need.role.members.owner
    }
    return [
        pod
        for owner in sorted(owners)
        for pod in job.world.under(POD, owner, Pod)
        if pod.metadata.controlled_by(owner) and not pod.metadata.terminating
        if pod.metadata.labels.get(JOB_LABEL) != job.root and placeholders.LABEL not in pod.metadata.labels
    ]


def refuse_strangers(job: Job, needs: Mapping[str, ResolvedPodSet]) -> None:
    """Never keep a second set of pods beside another operator's."""
    if pod := next((each for each in strangers(job, needs) if not each.ended), None):
        raise Invalid(
            "", f"pod {pod.name} was made by another controller; stop that controller, and delete the pod"
        )


def adopt(
    job: Job,
    record: Record,
    needs: Mapping[str, ResolvedPodSet],
    terms: Terms,
    admission: Admission | None,
    started: bool,
) -> None:
    """Fill a first record from what already runs. `started` is the kind's own word for that."""
    pods = strangers(job, needs)
    foreign = (started or admission is not None) and any(need.role.foreign for need in needs.values())
    # A pod that gets no slot is deleted, and made again if it is wanted.
    record.adopting = dict.fromkeys((pod.metadata.uid for pod in pods), ("", 0))
    if not foreign and not any(pod.spec.node_name for pod in pods):
        return
    terms.begin_attempt(record, job)
    record.queue = admission.cluster_queue if admission else record.queue
    record.whole = record.adopted = True
    for name, need in needs.items():
        role, shape = need.role, need.pod_set.shape
        seated = dict(_seats(role, [pod for pod in pods if pod.spec.node_name and _is_of(role, pod)]))
        slots = []
        for index in range(role.count) if role.foreign else sorted(seated):
            slots.append(StoredSlot(index, record.serial, seated[index].spec.node_name if seated else ""))
            if seated:
                record.adopting[seated[index].metadata.uid] = name, record.serial
            record.serial += 1
        if slots:
            requests = largest((shape.requests, *map(requests_of, seated.values())))
            choice = _choice(job, record.queue, name, list(requests), slots[0].node or "", admission)
            record.sets[name] = Assignment(
                need.shape, requests, shape.pod_info, choice, slots, role.hosts, role.minimum, len(slots)
            )
    record.seen = record.serial


def label_adopted(job: Job, record: Record, needs: Mapping[str, ResolvedPodSet]) -> list[Update]:
    nodes = {slot.serial: slot.node for _, slot in record.slots()}
    updates = []
    for pod in strangers(job, needs):
        if seat := record.adopting.get(pod.metadata.uid):
            name, serial = seat
            flavors = record.sets[name].choice.flavors if name else {}
            ticket = SlotRef(
                name,
                serial,
                record.attempt,
                node=nodes.get(serial) or "",
                queue=record.queue,
                flavors=flavors,
            )
            metadata = {"labels": {JOB_LABEL: job.root}, "annotations": {SLOT_ANNOTATION: ticket.encode()}}
            updates.append(Update(POD, pod.metadata, {"metadata": metadata}))
    return updates


def _is_of(role: PodSetSpec, pod: Pod) -> bool:
    owner = role.members.owner
    return (
        bool(owner and pod.metadata.controlled_by(owner.uid))
        and role.members.labels.items() <= pod.metadata.labels.items()
    )


def _seats(role: PodSetSpec, pods: Sequence[Pod]) -> Iterator[tuple[int, Pod]]:
    """Each pod's index: the one that its name gives, or else in order, whole replicas only."""
    if role.maker and role.maker.name(PodIdentity(0, 1, 1)) == role.maker.name(PodIdentity(0, 2, 2)):
        indexes = {role.maker.name(PodIdentity(index, 0, 0)): index for index in range(role.count)}
        yield from ((indexes[pod.name], pod) for pod in pods if pod.name in indexes)
        return

    def replica(pod: Pod) -> str:
        return pod.metadata.labels.get(role.replica_label, "") if role.hosts > 1 else ""

    running = sorted(
        (pod for pod in pods if not pod.ended), key=lambda pod: (replica(pod), pod.metadata.created, pod.name)
    )
    groups = (list(group) for _, group in groupby(running, replica))
    yield from enumerate(pod for group in groups for pod in group[: len(group) - len(group) % role.hosts])


def _choice(
    job: Job, queue: str, role: str, resources: list[str], node_name: str, admission: Admission | None
) -> Choice:
    """The flavors that Kueue chose or, failing that, the first that the pods' node is of."""
    accounts, node = job.world.scheduler, job.world.node(node_name)
    assignments = admission.pod_set_assignments if admission else ()
    theirs = next((each for each in assignments if each.name == role.rpartition("/")[2].lower()), None)
    given = (theirs or PodSetAssignment()).flavors or {
        key: value for each in assignments for key, value in each.flavors.items()
    }
    flavors: dict[str, str] = {}
    for group in accounts.queues[queue].groups if queue in accounts.queues else ():
        known = [name for name in group.flavors if name in accounts.flavors]
        fitting = [
            name for name in known if node and accounts.flavors[name].labels.items() <= node.labels.items()
        ]
        chosen = [given[each] for each in group.resources if given.get(each) in known] + fitting + known
        flavors |= {each: chosen[0] for each in group.resources if each in resources and chosen}
    used = [accounts.flavors[name] for name in dict.fromkeys(flavors.values())]
    labels = {key: value for flavor in used for key, value in flavor.labels.items()}
    return Choice(flavors, labels, tuple(each for flavor in used for each in flavor.tolerations))
