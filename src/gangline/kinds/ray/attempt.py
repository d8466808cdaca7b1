"""What a RayJob's current attempt is made of: its cluster, its submitter, and the way to its dashboard."""

from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from gangline.kinds.ray import pods, submission
from gangline.kinds.ray.api import RAY_CLUSTER, ClusterSpec, JobSpec, JobStatus, Mode, Phase
from gangline.kinds.ray.auth import to_dashboard
from gangline.kinds.ray.layout import CLUSTER_LABEL, MODE_LABEL, SUBMITTER, Layout, origin_labels
from gangline.kinds.ray.services import head_service
from gangline.kinds.ray.validation import check_cluster, check_job
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodSetSpec, gated
from gangline.model.actions import Create, Delete, PodRequest
from gangline.model.association import Association
from gangline.model.errors import Invalid
from gangline.model.names import inherited, suffix
from gangline.model.objects import Manifest, Object, read
from gangline.model.pods import Pod
from gangline.model.resources import JOB, SERVICE
from gangline.model.templates import HEADLESS
from gangline.queues.api import QUEUE_LABEL

ATTEMPT_ANNOTATION = "gangline.dev/attempt"
UNNAMED = (Phase.NEW, Phase.SUSPENDED, Phase.INVALID)
"""The phases in which the status names no cluster and no job yet."""
_PATH = "spec.rayClusterSpec"


class Memory(Struct, frozen=True, omit_defaults=True):
    """What the record keeps of a RayJob's present attempt."""

    head: str | None = None
    """The identity of the head that the job was submitted to."""
    disrupted: str = ""
    """What has been taken from it since, so that a failure is not its own."""
    head_ended: str = field(default="", name="head ended")
    """How, if the head's Ray has ended by itself."""


def named(job: Job, spec: JobSpec, old: JobStatus) -> JobStatus:
    """A new attempt's status. Its names follow from the state, so the gang can ask before they are stored."""
    seed = f"{job.meta.uid} {job.meta.generation} {old.ray_cluster_name}"
    own_id = (
        "" if spec.submission_mode is Mode.INTERACTIVE else spec.job_id or f"{job.name}-{suffix(seed, 1)}"
    )
    cluster = spec.cluster_selector.get(CLUSTER_LABEL) or f"{job.name}-{suffix(seed, 0)}"
    return JobStatus(Phase.INITIALIZING, job_id=own_id, ray_cluster_name=cluster, failed=old.failed)


class RayAttempt:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.spec = job.object.spec(JobSpec)
        self.stored = job.object.status(JobStatus)
        self.named_status = (
            named(job, self.spec, self.stored) if self.stored.phase in UNNAMED else self.stored
        )
        self.selects_cluster = bool(self.spec.cluster_selector)
        """Whether it only uses a cluster, which its `clusterSelector` names."""

    @cached_property
    def cluster(self) -> Layout | None:
        """The cluster, if it exists."""
        job, name = self.job, self.named_status.ray_cluster_name
        if not self.selects_cluster:
            own = job.child(RAY_CLUSTER, name)
            return Layout(job.inner(RAY_CLUSTER, own), own.spec(ClusterSpec), _PATH) if own else None
        if not (found := job.world.get(RAY_CLUSTER, job.meta.namespace, name, Object)):
            return None
        try:
            check_cluster(theirs := Layout.of(Job.of(RAY_CLUSTER, found, job.world)))
        except Invalid:
            return None
        return theirs

    @cached_property
    def planned(self) -> Layout | None:
        """The cluster as it is or, until it exists, as it will be."""
        if self.cluster or self.selects_cluster or not self.spec.ray_cluster_spec:
            return self.cluster
        manifest = {"metadata": self._cluster_metadata(), "spec": {}}
        unborn = self.job.inner(RAY_CLUSTER, read(manifest, Object))
        check_cluster(plain := Layout(unborn, self.spec.ray_cluster_spec, _PATH))
        if self.spec.submission_mode is not Mode.SIDECAR:
            return plain
        template = submission.with_sidecar(self.spec, plain, self.named_status.job_id)
        head = replace(plain.spec.head_group_spec, template=template)
        return replace(plain, spec=replace(plain.spec, head_group_spec=head))

    @cached_property
    def submitter(self) -> Object | None:
        return self.job.child(JOB, self.job.name)

    @cached_property
    def head(self) -> Pod | None:
        heads = self.cluster.job.pods(self.cluster.head) if self.cluster else []
        return next((each for each in heads if not each.metadata.terminating), None)

    @property
    def head_identity(self) -> str:
        """Differs once the head has been replaced or its Ray restarted."""
        if not self.head or not self.cluster:
            return ""
        ray = self.head.container(self.cluster.head_container.get("name", ""))
        return f"{self.head.metadata.uid} {ray.restart_count}"

    def checked_pod_sets(self) -> list[PodSetSpec]:
        check_job(self.job.name, self.spec)
        submission.request(self.spec, "")
        return list(self._pod_sets())

    def _pod_sets(self) -> Iterator[PodSetSpec]:
        over = self.stored.phase in (Phase.COMPLETE, Phase.FAILED)
        if (cluster := self.cluster if over else self.planned) is None:
            return
        if not self.selects_cluster:
            check_cluster(cluster)
            yield from pods.pod_sets(cluster)
        if self.spec.submission_mode is Mode.SUBMITTER and not over:
            yield self._submitter_pod_set(cluster)

    def dashboard_request(
        self, path: str = "", occasion: str = "", body: Manifest | None = None, job_id: str = ""
    ) -> PodRequest | None:
        """A request to the dashboard: about this job or, with a `body`, to submit it."""
        if not self.cluster or not (head := self.head) or not head.running:
            return None
        return to_dashboard(
            self.cluster,
            head,
            "/api/jobs/" + ("" if body else quote(job_id or self.named_status.job_id, safe="") + path),
            PodRequest,
            method="POST" if body or path == "/stop" else "GET",
            body=msgspec.json.encode(body) if body else b"",
            occasion=occasion,
        )

    def create_cluster(self, number: int) -> Create:
        assert self.planned
        spec = self.job.object.spec(dict)["rayClusterSpec"]
        spec["headGroupSpec"]["template"] = self.planned.spec.head_group_spec.template
        metadata = self._cluster_metadata()
        metadata["annotations"][ATTEMPT_ANNOTATION] = str(number)
        return self.job.create(RAY_CLUSTER, metadata["name"], {"metadata": metadata, "spec": spec})

    def create_the_rest(self) -> Iterator[Create]:
        """What a running job has besides its cluster."""
        job, cluster = self.job, self.cluster
        if not cluster:
            return
        ports = head_service(cluster)["spec"]["ports"]
        front = {**HEADLESS, "selector": cluster.head.all_labels}
        body = {"spec": {**front, "ports": [{**each, "nodePort": None} for each in ports]}}
        if cluster.head_service != f"{job.name}-head-svc":
            yield from job.ensure(SERVICE, f"{job.name}-head-svc", lambda: body, origin_labels(self.job))
        if self.spec.submission_mode is Mode.SUBMITTER and not self.submitter:
            template = self._submitter_pod_set(cluster).template
            config = self.spec.submitter_config
            spec: Manifest = {"backoffLimit": config.backoff_limit if config else 2, "template": template}
            if template["spec"]["restartPolicy"] == "Never":
                drained = [{"type": "DisruptionTarget", "status": "True"}]
                spec["podFailurePolicy"] = {"rules": [{"action": "Ignore", "onPodConditions": drained}]}
            yield job.create(JOB, job.name, {"spec": spec}, origin_labels(self.job))

    def submitter_pods(self) -> list[Pod]:
        """Oldest first. They may outlast their Job."""
        pods = self.job.pods(self._gated({})[1])
        return sorted(pods, key=lambda pod: (pod.metadata.created, pod.name))

    def remains(self) -> bool:
        children = any(map(self.job.owned, (RAY_CLUSTER, JOB, SERVICE)))
        return children or any(not pod.ended for pod in self.submitter_pods())

    def tear_down(self) -> Iterator[Delete]:
        for resource in (RAY_CLUSTER, JOB, SERVICE):
            yield from self.job.remove(resource)

    def _gated(self, template: Manifest) -> tuple[Manifest, Association]:
        return gated(template, self.job.children, f"{self.job.name} {SUBMITTER}")

    def _submitter_pod_set(self, cluster: Layout) -> PodSetSpec:
        plain = submission.submitter_template(self.spec, cluster, self.named_status.job_id)
        template, association = self._gated(plain)
        path = "spec.submitterPodTemplate"
        return PodSetSpec(
            name=SUBMITTER,
            path=path,
            template=template,
            count=1,
            pods=association,
            external=True,
            awaited=False,
        )

    def _cluster_metadata(self) -> Manifest:
        meta = self.job.meta
        labels = {key: value for key, value in inherited(meta.labels).items() if key != QUEUE_LABEL}
        return {
            "name": self.named_status.ray_cluster_name,
            "namespace": meta.namespace,
            "labels": {**labels, **origin_labels(self.job), MODE_LABEL: self.spec.submission_mode},
            "annotations": inherited(meta.annotations),
        }
