"""A StatefulSet whose pods wait at the gate. All its replicas are one gang."""

from collections.abc import Sequence

from msgspec.structs import replace

from gangline.kinds.ownership import pods_controlled_by
from gangline.kinds.pods.members import ExistingPods, enroll, evict, replicas_of
from gangline.kinds.pods.roles import LWS_NAME
from gangline.lifecycle.commands import Release, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import GATES, PodSetSpec, is_gated
from gangline.lifecycle.record import Wait
from gangline.model.association import JOB_LABEL, POD_GROUP_LABEL
from gangline.model.objects import Object, Stored, Wire
from gangline.model.pod_specs import TemplateMeta
from gangline.model.pods import Named
from gangline.model.resources import STATEFUL_SET
from gangline.queues.api import QUEUE_LABEL, WORKLOAD

_NO_REPLICAS = Wait("NoReplicas", "It has no replicas that wait for room.", hopeless=True)


class _Gates(Wire, frozen=True):
    scheduling_gates: tuple[Named, ...] = ()


class _Template(Wire, frozen=True):
    metadata: TemplateMeta = TemplateMeta()
    spec: _Gates = _Gates()


class _Spec(Wire, frozen=True):
    template: _Template = _Template()


class StatefulSet(ExistingPods):
    resource = STATEFUL_SET

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        # Whether its pods get a gate is up to admission, so only they can tell.
        queues = job.owned(WORKLOAD) or any(map(is_gated, pods_controlled_by(job.meta.uid, job.world)))
        return [replace(replicas_of(job, "main", job.object), serving=True)] if queues else []

    def step(self, job: Job, gang: Gang) -> Step:
        for spec in gang.specs():
            yield from enroll(job, spec, pods_controlled_by(job.meta.uid, job.world))
        if not any(spec.count for spec in gang.specs()):
            yield Release(_NO_REPLICAS if gang.specs() else None)
        # Once it is deleted, so are its pods by garbage collection, unless that is told to leave them.
        if not job.meta.terminating:
            yield from evict(gang)

    def serves(self, job: Object) -> bool:
        """For a client, which follows only one that is sure to wait."""
        template = job.spec(_Spec).template
        asks = QUEUE_LABEL in {*job.metadata.labels, *template.metadata.labels}
        return _is_one_gang(job) and (
            asks or any(each.name in GATES for each in template.spec.scheduling_gates)
        )

    def job_of(self, cached: Stored, has_queue: bool, has_workload: bool) -> Object | None:
        """Its pods' labels say which queue it joins, where its own do not."""
        assert isinstance(cached, Object)
        if not _is_one_gang(cached):
            return None
        labels = {**cached.spec(_Spec).template.metadata.labels, **cached.metadata.labels}
        return replace(cached, metadata=replace(cached.metadata, labels=labels))

    def finishes(self, job: Object) -> bool:
        return False


def _is_one_gang(stateful_set: Object) -> bool:
    of_another_job = {JOB_LABEL, POD_GROUP_LABEL} & stateful_set.spec(_Spec).template.metadata.labels.keys()
    return not of_another_job and LWS_NAME not in stateful_set.metadata.labels
