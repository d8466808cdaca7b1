"""Pods that are there before their job has room: reading them as pod sets, enrolling and evicting them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gangline.kinds.builtin.table import TABLE, Template
from gangline.kinds.ownership import pods_controlled_by
from gangline.kinds.pods.roles import ENROLLED
from gangline.lifecycle.commands import Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodSetSpec, gated, is_gated
from gangline.model.actions import Delete, Effect, EmitEvent, Update
from gangline.model.association import JOB_LABEL
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object, at, to_manifest, without_nulls
from gangline.model.pods import Pod
from gangline.model.resources import POD, STATEFUL_SET
from gangline.queues.podgroups import GroupPolicy

KUEUES_FINALIZER = "kueue.x-k8s.io/managed"
"""Kueue is no longer there to remove it."""
_READ_FROM_A_TEMPLATE = (
    "gangline.dev/node-labels",
    "kueue.x-k8s.io/podset-",
    "karpenter.sh/",
    "cluster-autoscaler.",
)


class ExistingPods(JobKind):
    """It has no status of Gangline's to write, so its Workload and its Events tell why it waits."""

    def shares_grant(self, child: Object) -> bool:
        return False

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        yield from ()

    def pod_group(self, job: Object) -> GroupPolicy | None:
        return None  # A pod's scheduler cannot be changed.


def template_of(pod: Pod) -> Manifest:
    """A pod as a template, with all that bears on where it may run."""
    annotations = {k: v for k, v in pod.metadata.annotations.items() if k.startswith(_READ_FROM_A_TEMPLATE)}
    spec = without_nulls(to_manifest(pod.spec))
    spec = {key: value for key, value in spec.items() if key not in ("nodeName", "schedulingGates")}
    return {"metadata": {"labels": dict(pod.metadata.labels), "annotations": annotations}, "spec": spec}


def pod_set(job: Job, name: str, path: str, template: Manifest, count: int) -> PodSetSpec:
    template, pods = gated(template, job.children, name)
    return PodSetSpec(
        name=name,
        path=path,
        template=template,
        count=count,
        pods=pods.narrowed({ENROLLED: "true"}),
        external=True,
        exists=True,
        dry_run=lambda spec: None,
    )


def replicas_of(job: Job, name: str, stateful_set: Object) -> PodSetSpec:
    """Without the pods that have had no gate, which are charged one by one."""
    templates = TABLE[STATEFUL_SET].templates
    assert templates
    spec = stateful_set.spec(dict)
    [place] = templates(spec, {})
    pods = pods_controlled_by(stateful_set.metadata.uid, job.world)
    live = (each for each in pods if not each.ended and not each.metadata.terminating)
    others = sum(not is_gated(each) and each.metadata.labels.get(JOB_LABEL) != job.root for each in live)
    return from_template(job, replace(place, name=name, count=max(0, place.count - others)), {"spec": spec})


def from_template(job: Job, place: Template, holder: Manifest) -> PodSetSpec:
    made = pod_set(job, place.name, place.path, at(holder, place.steps) or {}, place.count)
    return replace(made, claim_per_pod=bool(place.added_volumes))


def enroll(job: Job, spec: PodSetSpec, pods: Iterable[Pod]) -> Step:
    """Label the pods that wait at the gate as the set's. From then on, only Gangline can lift the gate."""
    for pod in pods:
        meta = pod.metadata
        if is_gated(pod) and not spec.pods.holds(meta) and not meta.terminating:
            finalizers = [each for each in meta.finalizers if each != KUEUES_FINALIZER] or None
            yield Update(POD, meta, {"metadata": {"labels": spec.pods.all_labels, "finalizers": finalizers}})
            if meta.uid != job.root:
                title = f"{job.resource.kind.lower()}/{job.name}"
                yield EmitEvent(
                    POD, meta, "Queued", f"It starts with {title}; `gangline why {title}` tells when."
                )


def evict(gang: Gang, forgotten_too: bool = False) -> Iterator[Delete]:
    """Delete the pods that have lost their slots, since none can go back behind its gate.

    Those whose grant is only forgotten, because the Workload was deleted, stay unless `forgotten_too`.
    """
    for pod, ref in gang.without_slots():
        if not (pod.ended or pod.metadata.terminating) and (forgotten_too or gang.record.knows(ref.attempt)):
            yield Delete(POD, pod.metadata)
