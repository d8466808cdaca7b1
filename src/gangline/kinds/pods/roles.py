"""Whose job a pod is."""

from enum import Enum, auto
from itertools import product

from msgspec.structs import replace

from gangline.kinds.appwrapper.api import CODEFLARE, LABEL, MCAD, OLDER_LABEL
from gangline.kinds.pods.api import POD_GANG, gang_name
from gangline.lifecycle.placeholders import stands_in
from gangline.lifecycle.pod_sets import POD_SET_LABEL, is_gated
from gangline.lifecycle.record import RECORD_ANNOTATION, Record
from gangline.lifecycle.slots import SlotRef
from gangline.lifecycle.world import World
from gangline.model.association import JOB_LABEL, POD_GROUP_LABEL
from gangline.model.errors import INVALID
from gangline.model.objects import Meta, Object, Owner
from gangline.model.pods import Pod
from gangline.model.resources import POD, STATEFUL_SET
from gangline.queues.api import GROUP, WORKLOAD
from gangline.queues.workloads import admission_of

SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", "kueue-system", "gangline-system")
LWS_NAME = "leaderworkerset.sigs.k8s.io/name"
_LWS_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
_WRAPPERS = CODEFLARE, replace(CODEFLARE, version=MCAD.version), MCAD
ENROLLED = "gangline.dev/enrolled"
"""The label of a pod that was there before its job. It may outlast that job, and then needs another."""
_KUEUES_WORKLOAD = f"{GROUP}/workload"


class Role(Enum):
    ALONE = auto()
    """It is a job of its own, which has waited for its room or still does."""
    UNQUEUED = auto()
    """It has had no gate, and is to be charged."""
    IN_POD_GROUP = auto()
    """It waits as a member of one of Kueue's pod groups, whose PodGang is the job."""
    PASSES = auto()
    """Its owner's quota is counted, by a grant that Gangline took over or by Kueue's."""
    NOT_OURS = auto()
    """It is part of another job, or of none."""


def may_queue(pod: Pod) -> bool:
    """Whether it could be a job, by what it says itself. Most pods cannot, so this must be cheap."""
    meta = pod.metadata
    if holder := meta.labels.get(JOB_LABEL):
        if holder == meta.uid or (ENROLLED in meta.labels and not pod.ended):
            return True
        if SlotRef.of(meta) or (is_gated(pod) and POD_SET_LABEL in meta.labels):
            return False
    return not pod.ended and not meta.terminating and (is_gated(pod) or _holds_devices(pod))


def _holds_devices(pod: Pod) -> bool:
    meta = pod.metadata
    if not (pod.spec.resource_claims or pod.spec.has_extended_resources) or stands_in(pod):
        return False
    of_daemon_set = (owner := meta.controller) and (owner.api_version, owner.kind) == ("apps/v1", "DaemonSet")
    return not of_daemon_set and meta.namespace not in SYSTEM_NAMESPACES


def role_of(pod: Pod, world: World) -> Role:
    meta = pod.metadata
    if not may_queue(pod):
        return Role.NOT_OURS
    is_own = meta.labels.get(JOB_LABEL) == meta.uid
    if is_own and (is_gated(pod) or pod.ended):
        return Role.ALONE
    if JOB_LABEL in meta.labels and (ref := SlotRef.of(meta)):
        if _has_granted(meta.labels[JOB_LABEL], ref.attempt, world):
            return Role.ALONE if is_own else Role.NOT_OURS
        return Role.NOT_OURS if meta.terminating or _is_in_a_gang(meta, world) else Role.UNQUEUED
    if role := _by_its_owners_grant(meta, world):
        return role
    if not is_gated(pod):
        return Role.UNQUEUED
    if POD_GROUP_LABEL in meta.labels:
        return Role.IN_POD_GROUP
    return Role.NOT_OURS if _joins_its_stateful_set(meta, world) else Role.ALONE


def _has_granted(job: str, attempt: int, world: World) -> bool:
    workloads = (each.metadata for each in world.under(WORKLOAD, job, Object))
    records = (Record.of(each) for each in workloads if each.controlled_by(job))
    return any(each and each.knows(attempt) for each in records)


def _is_in_a_gang(meta: Meta, world: World) -> bool:
    group = meta.labels.get(POD_GROUP_LABEL)
    gang = world.get(POD_GANG, meta.namespace, gang_name(group), Object) if group else None
    return gang is not None and gang.metadata.uid == meta.labels[JOB_LABEL]


def leads_a_group(pod: Pod) -> bool:
    """Whether it is a LeaderWorkerSet's leader that has had a gate, and so asks for its workers too."""
    labels = pod.metadata.labels
    if LWS_NAME not in labels or labels.get(_LWS_INDEX) != "0":
        return False
    ref = SlotRef.of(pod.metadata)
    return is_gated(pod) or bool(ref and ref.ungated)


def _joins_its_stateful_set(meta: Meta, world: World) -> bool:
    if not (owner := meta.controller) or not STATEFUL_SET.names(owner):
        return False
    if not (stateful_set := world.get(STATEFUL_SET, meta.namespace, owner.name, Object)):
        return True  # It is not in the cache yet.
    if LWS_NAME not in stateful_set.metadata.labels:
        return True
    # A LeaderWorkerSet has a StatefulSet of leaders, and each leader owns one of workers.
    above = stateful_set.metadata.controller
    leader = world.get(POD, meta.namespace, above.name, Pod) if above and POD.names(above) else None
    return leader is not None and leads_a_group(leader)


def _by_its_owners_grant(meta: Meta, world: World) -> Role | None:
    """The pods of a job that another operator began have no slots, or none yet."""
    for wrapper, label in product(_WRAPPERS, (LABEL, OLDER_LABEL)):
        if label in meta.labels and (found := world.get(wrapper, meta.namespace, meta.labels[label], Object)):
            return _by_grant_of(found.metadata, meta, world)
    named = meta.annotations.get(_KUEUES_WORKLOAD)
    admitted = [world.get(WORKLOAD, meta.namespace, named, Object)] if named else []
    admitted += world.under(WORKLOAD, owner.uid, Object) if (owner := meta.controller) else ()
    if any(each and _counts_for(meta, each) for each in admitted):
        return Role.PASSES
    outermost = world.outermost_job(meta)
    return _by_grant_of(outermost.metadata, meta, world) if outermost else None


def _by_grant_of(job: Meta, pod: Meta, world: World) -> Role | None:
    records = (Record.of(each.metadata) for each in world.under(WORKLOAD, job.uid, Object))
    if not (record := next(filter(None, records), None)) or record.attempt.adopting:
        return Role.NOT_OURS  # Until that job has been looked at.
    if not record.attempt.adopted:
        return None
    named = set(record.attempt.heirs.values())
    counted = (slot for key, each in record.assignments.items() if key not in named for slot in each.slots)
    nodeless = any(slot.has_room and not slot.node for slot in counted)
    return Role.PASSES if nodeless or _has_slot_for(pod, job, record, world) else None


def _has_slot_for(pod: Meta, job: Meta, record: Record, world: World) -> bool:
    """Whether the job is about to take it in, as `adoption` does."""
    pod_set, is_invalid = record.attempt.inherits(pod), record.wait and record.wait.reason == INVALID
    if pod_set is None or pod_set not in record.assignments or record.outcome or is_invalid:
        return False
    live = (each.metadata for each in world.under(POD, job.uid, Pod) if not each.ended)
    refs = (SlotRef.of(each) for each in live if not each.terminating)
    filled = sum(ref is not None and ref.pod_set == pod_set for ref in refs)
    return filled < sum(not slot.done for slot in record.assignments[pod_set].slots)


def _counts_for(pod: Meta, workload: Object) -> bool:
    """Whether it is Kueue's, for a job that is more than this pod. The pod's own is taken over."""
    job = workload.metadata.controller
    is_kueues = RECORD_ANNOTATION not in workload.metadata.annotations
    return bool(is_kueues and job and job.uid != pod.uid and admission_of(workload))


def title_of_owner(meta: Meta) -> str:
    """As KIND/NAME, or empty. A Deployment's ReplicaSet has its name, and the template's hash."""
    match meta.controller:
        case Owner(kind="ReplicaSet", name=name) if ending := meta.labels.get("pod-template-hash"):
            return f"deployment/{name.removesuffix(f'-{ending}')}"
        case Owner(kind="StatefulSet") if LWS_NAME in meta.labels:
            return f"leaderworkerset/{meta.labels[LWS_NAME]}"
        case Owner(kind=kind, name=name):
            return f"{kind.lower()}/{name}"
    return ""
