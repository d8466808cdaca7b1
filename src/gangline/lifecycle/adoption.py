"""Taking over a job that other controllers have started, with no pod restarted and whatever its quota says.

The record is stored first, naming each pod's slot. The pods are then labelled, and only after that is the job
decided like any other. Of pods that another controller makes, only the quota is counted, unless their kind
can name them: those are given slots wherever kube-scheduler puts them, for as long as that attempt lasts.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, count, groupby

from msgspec.structs import replace

from gangline.lifecycle import phases, placeholders
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import LOGS_ANNOTATION, PodIdentity, PodSetSpec
from gangline.lifecycle.record import RECORD_ANNOTATION, Record
from gangline.lifecycle.slots import SLOT_ANNOTATION, Assignment, SlotRef, StoredSlot
from gangline.lifecycle.terms import Terms
from gangline.model.actions import Effect, SetStatus, Update
from gangline.model.association import JOB_LABEL
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Object, at
from gangline.model.pods import Pod
from gangline.model.quantities import largest
from gangline.model.resources import POD
from gangline.model.selectors import Labels
from gangline.model.statuses import with_condition
from gangline.queues.api import GROUP, WORKLOAD
from gangline.queues.workloads import admission_of
from gangline.scheduling import Choice, choice_of, flavors_by_request


def adopt(gang: Gang, terms: Terms, before: Record | None, started: bool) -> tuple[Gang, list[Update]]:
    """The view, and the labels that pods still need. `started` is the kind's own word that it runs."""
    job, attempt, pods = gang.job, gang.record.attempt, _others_pods(gang)
    first_look = not before or (before.wait is not None and before.wait.reason == INVALID)
    if first_look and not (attempt.number or attempt.adopting or job.meta.terminating):
        gang = gang.with_record(_adopted(gang, terms, pods, started))
    elif not before and attempt.number and pods:
        # Its Workload was deleted during its adoption. The rest go with those that were labelled.
        gang = gang.with_record(phases.adopting(gang.record, {pod.metadata.uid: ("", 0) for pod in pods}))
    inherited = _inherited_pods(gang) if gang.record.attempt.adopted else {}
    gang = gang.with_record(_with_slots_for(gang, inherited))
    adopting = gang.record.attempt.adopting
    if unlabelled := [pod for pod in chain(pods, *inherited.values()) if pod.metadata.uid in adopting]:
        return gang, [labelling(gang, pod, *adopting[pod.metadata.uid]) for pod in unlabelled]
    # Never keep a second set of pods beside another operator's.
    if pod := next((each for each in pods if not each.ended), None):
        remedy = "stop that controller, and delete the pod"
        raise Invalid("", f"pod {pod.name} was made by another controller; {remedy}")
    return gang.with_record(phases.adopting(gang.record, {})) if adopting else gang, []


def _others_pods(gang: Gang) -> list[Pod]:
    """The pods that another operator has made where Gangline would."""
    owners = {spec.pods.owner.uid for spec in gang.specs() if spec.maker and spec.pods.owner}
    under, root = gang.job.world.under, gang.job.root
    owned = (pod for uid in sorted(owners) for pod in under(POD, uid, Pod) if pod.metadata.controlled_by(uid))
    others = (pod for pod in owned if pod.metadata.labels.get(JOB_LABEL) != root)
    return [p for p in others if not placeholders.stands_in(p) and not p.metadata.terminating]


def _inherited_pods(gang: Gang) -> dict[str, list[Pod]]:
    """By pod set, the inherited pods that have a node and are no job's."""

    def is_unlabelled(pod: Pod) -> bool:
        meta = pod.metadata
        lives = bool(pod.spec.node_name) and not (pod.ended or meta.terminating)
        return lives and JOB_LABEL not in meta.labels and gang.record.attempt.inherits(meta) is not None

    return {spec.key: pods for spec in gang.specs() if (pods := list(filter(is_unlabelled, spec.inherited)))}


def _with_slots_for(gang: Gang, inherited: Mapping[str, Sequence[Pod]]) -> Record:
    """Each inherited pod takes a slot that has no pod, and that slot moves to its node."""
    record, serials = gang.record, count(gang.record.serial)
    assignments, adopting = dict(record.assignments), dict(record.attempt.adopting)
    promised = {serial for _, serial in adopting.values()}
    for key, pods in inherited.items():
        free = (e for e in gang.slots(key) if (not e.pod or e.pod.ended) and e.serial not in promised)
        moved = []
        for pod, slot in zip((e for e in pods if e.metadata.uid not in adopting), free, strict=False):
            moved.append(StoredSlot(slot.index, serial := next(serials), True, pod.spec.node_name))
            adopting[pod.metadata.uid] = key, serial
        assignments |= {key: assignments[key].with_slots(moved)} if moved else {}
    return phases.adopting(
        phases.assigned(record, assignments, gang.now, next(serials) - record.serial), adopting
    )


def _adopted(gang: Gang, terms: Terms, pods: Sequence[Pod], started: bool) -> Record:
    """The record with a grant for what runs: a slot for each pod that has a node, where that pod is."""
    job, record, bound = gang.job, gang.record, [pod for pod in pods if pod.spec.node_name]
    admission = next(filter(None, map(admission_of, _kueues_workloads(job))), None)
    # A pod that gets no slot is deleted, and made again if it is wanted.
    adopting = dict.fromkeys((pod.metadata.uid for pod in pods), ("", 0))
    has_external_pods = any(spec.external and not spec.exists for spec in gang.specs())
    if not bound and not ((started or admission) and has_external_pods):
        return phases.adopting(record, adopting)
    grant = replace(terms.grant(gang), queue=admission.cluster_queue if admission else terms.queue)
    assignments, serials = {}, count(record.serial)
    for key, pod_set in gang.pod_sets.items():
        spec, shape = pod_set.spec, pod_set.demand.shape
        own = dict(_by_index(spec, [pod for pod in bound if _is_of(spec, pod)]))
        nodes = {index: own[index].spec.node_name for index in sorted(own)}
        indexes = range(spec.count) if spec.external else nodes
        slots = tuple(StoredSlot(index, next(serials), True, nodes.get(index, "")) for index in indexes)
        adopting |= {own[slot.index].metadata.uid: (key, slot.serial or 0) for slot in slots if own}
        if slots:
            requests = largest((shape.requests, *(pod.requests for pod in own.values())))
            given = admission.flavors_of(spec.key.rpartition("/")[2].lower()) if admission else {}
            inherited_node = next((pod.spec.node_name for pod in spec.inherited if pod.spec.node_name), "")
            choice = choice_on(slots[0].node or inherited_node, job, grant.queue, requests, given)
            placed = Assignment(slots=slots, hosts=spec.hosts, minimum=spec.minimum)
            assignments[key] = replace(placed.granted_for(pod_set, choice), requests=requests)
    owners = ((pod.metadata.controller, spec.key) for spec in gang.specs() for pod in spec.inherited)
    record = phases.granted(record, grant, adopted=True, heirs={e.uid: key for e, key in owners if e})
    record = phases.assigned(record, assignments, gang.now, next(serials) - record.serial)
    return phases.adopting(phases.pods_seen(record, record.serial), adopting)


def _kueues_workloads(job: Job) -> Iterator[Object]:
    """Kueue admits an owner such as a RayService in its children's stead."""
    for uid in (job.meta.uid, *(each.uid for each in job.meta.owner_references if each.controller)):
        for each in job.world.under(WORKLOAD, uid, Object):
            meta, is_ours = each.metadata, RECORD_ANNOTATION in each.metadata.annotations
            if meta.namespace == job.meta.namespace and meta.controlled_by(uid) and not is_ours:
                yield each


def end_kueues_grant(job: Job) -> Iterator[Effect]:
    """Finish the Workload that Kueue gave an owner such as a RayService, whose children now have grants."""
    for workload in job.owned(WORKLOAD):
        kept = [each for each in workload.metadata.finalizers if not each.startswith(GROUP)]
        if len(kept) < len(workload.metadata.finalizers):
            yield Update(WORKLOAD, workload.metadata, {"metadata": {"finalizers": kept}})
        if admission_of(workload) and not workload.metadata.terminating:
            ended = "Finished", True, "Succeeded", "Each child now has a Workload of its own."
            status = with_condition(workload.status(dict), job.world.now, ended)
            yield SetStatus(WORKLOAD, workload.metadata, status)


def labelling(gang: Gang, pod: Pod, pod_set: str, serial: int) -> Update:
    """The write that puts a pod which Gangline did not make into this slot."""
    record, ref, labels = gang.record, SlotRef(pod_set, serial, gang.record.attempt.number), {}
    if record.grant and (assignment := record.assignments.get(pod_set)):
        queue, flavors = record.grant.queue, assignment.choice.flavors
        ref = replace(ref, node=pod.spec.node_name, queue=queue, flavors=flavors)
    if resolved := gang.pod_sets.get(pod_set):
        ref = replace(ref, ours=not resolved.spec.external, devices=dict(resolved.devices))
        labels = resolved.spec.pods.all_labels
    annotations = {}
    if resolved and resolved.spec.inherited:  # It is to be like a pod that has come through the gate.
        container = at(resolved.spec.template, ("metadata", "annotations", LOGS_ANNOTATION))
        ref, annotations = (
            replace(ref, ungated=int(gang.now)),
            {LOGS_ANNOTATION: container} if container else {},
        )
    labels = {**labels, JOB_LABEL: gang.job.root}
    metadata = {"labels": labels, "annotations": {**annotations, SLOT_ANNOTATION: ref.encode()}}
    return Update(POD, pod.metadata, {"metadata": metadata})


def _is_of(spec: PodSetSpec, pod: Pod) -> bool:
    owner, meta = spec.pods.owner, pod.metadata
    return bool(owner and meta.controlled_by(owner.uid)) and spec.pods.labels.items() <= meta.labels.items()


def _by_index(spec: PodSetSpec, pods: Sequence[Pod]) -> Iterator[tuple[int, Pod]]:
    """Each pod's index: the one that its name gives, or else in order, whole replicas only."""
    if spec.maker and spec.maker.name(PodIdentity(0, 1, 1)) == spec.maker.name(PodIdentity(0, 2, 2)):
        indexes = {spec.maker.name(PodIdentity(index, 0, 0)): index for index in range(spec.count)}
        yield from ((indexes[pod.name], pod) for pod in pods if pod.name in indexes)
        return

    def replica(pod: Pod) -> str:
        return pod.metadata.labels.get(spec.replica_label, "") if spec.hosts > 1 else ""

    in_order = sorted(pods, key=lambda pod: (replica(pod), pod.metadata.created, pod.name))
    groups = (list(group) for _, group in groupby((pod for pod in in_order if not pod.ended), replica))
    yield from enumerate(pod for group in groups for pod in group[: len(group) - len(group) % spec.hosts])


def choice_on(node_name: str, job: Job, queue: str, requests: Collection[str], given: Labels = {}) -> Choice:
    """The flavors that Kueue has `given` or, failing that, the first that the pods' node is of."""
    queues, defined, node = job.world.scheduler.queues, job.world.scheduler.flavors, job.world.node(node_name)
    flavors = []
    for group in queues[queue].groups if queue in queues else ():
        known = [name for name in group.flavors if name in defined]
        fitting = [name for name in known if node and defined[name].labels.items() <= node.labels.items()]
        chosen = [given[each] for each in group.resources if given.get(each) in known] + fitting + known
        flavors += [(group.resources, name) for name in chosen[:1]]
    return choice_of(flavors_by_request(requests, flavors), defined)
