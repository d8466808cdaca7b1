"""A job's copy on a worker: what it is made of, and what it shows."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct

from gangline.kinds.pods.roles import ENROLLED
from gangline.lifecycle import start_gate
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import POD_SET_LABEL
from gangline.lifecycle.record import Outcome, Record, Wait
from gangline.lifecycle.start_gate import START_GATE
from gangline.model.association import JOB_LABEL
from gangline.model.keys import AFTER
from gangline.model.names import digest, inherited
from gangline.model.objects import Manifest, Meta, Object, at
from gangline.model.resources import JOB, POD, Resource
from gangline.queues.api import GROUP, QUEUE_LABEL
from gangline.queues.checks import MULTIKUEUE
from gangline.queues.multikueue import COPY_OF
from gangline.queues.policy import USER

ORIGIN = f"{GROUP}/multikueue-origin"
COPY_DIGEST = "gangline.dev/copy-digest"
FINALIZER = "gangline.dev/dispatch"
"""Keeps a copy that deletes itself until the manager has seen how it ended, or it would run again."""
MOST_OFFERED = 100
"""How many copies may wait on one worker."""

_OF_ONE_JOB = (
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
)
_LOCAL = (*_OF_ONE_JOB, JOB_LABEL, POD_SET_LABEL, ENROLLED, USER, AFTER)
"""Keys that speak of the manager. A worker would refuse a user's name that is not the sender's own."""
_OF_THE_LOCAL_JOB = ("selector", "manualSelector", "ttlSecondsAfterFinished")
"""Kubernetes deletes the manager's batch Job at its TTL, and the copy goes with that."""
_ADDED_TO_A_POD = ("priority", "preemptionPolicy", "overhead")
"""What the worker's API server adds to a pod by itself."""


class Key(NamedTuple):
    """What a job and its copies have in common."""

    resource: Resource
    namespace: str
    name: str


class Copy(Struct, frozen=True):
    object: Object
    record: Record | None
    """As the worker's own controller keeps it."""

    @property
    def meta(self) -> Meta:
        return self.object.metadata

    @property
    def wait(self) -> Wait | None:
        return self.record.wait if self.record else None

    @property
    def is_gated(self) -> bool:
        return START_GATE in self.meta.annotations

    @property
    def has_room(self) -> bool:
        """Whether it would start whole if its gate were opened."""
        ready = self.wait is not None and self.wait.reason == start_gate.READY.reason
        return ready and self.is_gated and not self.meta.terminating

    @property
    def has_lapsed(self) -> bool:
        return self.wait is not None and self.wait.reason == start_gate.LAPSED.reason

    @property
    def would_preempt(self) -> bool:
        return bool(self.record and (self.record.asking.spared or self.record.asking.nominated))

    def outcome(self, kind: Kind) -> Outcome | None:
        """A batch Job or a pod also gets an outcome by being deleted, so its own status must agree."""
        outcome = self.record.outcome if self.record else None
        if kind.resource not in (JOB, POD):
            return outcome
        phase = self.object.status(dict).get("phase")
        ended = kind.own_outcome(self.object) or phase in ("Succeeded", "Failed")
        return outcome if ended and not self.meta.terminating else None

    def is_made_from(self, job: Meta) -> bool:
        return self.meta.annotations.get(COPY_DIGEST) == version_of(job)


class WorkerView(Protocol):
    """One worker, as a decision sees it. If it is neither connected nor silent, that is about to be known."""

    silent_since: float | None

    @property
    def connected(self) -> bool: ...

    def copy(self, key: Key, job: str) -> Copy | None:
        """That of the job with this UID."""

    def runs_pods_of(self, namespace: str, copy: str) -> bool: ...

    def is_hopeless_for(self, job: str) -> bool: ...

    def why_no_copy(self, key: Key, job: str) -> str: ...


def version_of(job: Meta) -> str:
    """Changes with whatever a copy is made from."""
    return f"{job.generation}-{digest(_sent(job.labels), _sent(job.annotations))}"


def without_manager(spec: Manifest) -> Manifest:
    """Drops a `managedBy` that names MultiKueue, in place."""
    for holder in (spec, spec.get("runPolicy")):
        if isinstance(holder, dict) and holder.get("managedBy") == MULTIKUEUE:
            del holder["managedBy"]
    return spec


def new_copy(resource: Resource, job: Object, queue: str, origin: str, gate: str) -> Manifest:
    meta, spec = job.metadata, without_manager(job.spec(dict))
    if resource == JOB:
        spec = {key: value for key, value in spec.items() if key not in _OF_THE_LOCAL_JOB}
        spec["suspend"] = True
        own = at(spec, ("template", "metadata")) or {}
        own |= {part: _sent(own[part]) for part in ("labels", "annotations") if own.get(part)}
    elif resource == POD:
        spec = {key: value for key, value in spec.items() if key not in _ADDED_TO_A_POD}
    metadata = {
        "name": meta.name,
        "namespace": meta.namespace,
        "labels": {**_sent(meta.labels), QUEUE_LABEL: queue, ORIGIN: origin, COPY_OF: meta.uid},
        "annotations": {**_sent(meta.annotations), COPY_DIGEST: version_of(meta), START_GATE: gate},
    }
    return {"metadata": metadata, "spec": spec}


def edits(resource: Resource, job: Object, copy: Copy) -> list[Manifest]:
    """The JSON patch after which a copy that runs has its job's spec, as far as that may still change."""
    spec = without_manager(job.spec(dict))
    changes: Manifest = {"/spec": spec}
    if copy.meta.annotations.get(COPY_DIGEST, "").startswith(f"{job.metadata.generation}-"):
        changes = {}  # Or a new annotation would undo what an autoscaler has written there.
    elif resource in (JOB, POD):
        changes = {
            f"/spec/{key}": spec[key] for key in ("parallelism", "activeDeadlineSeconds") if key in spec
        }
    annotations = {
        **copy.meta.annotations,
        **_sent(job.metadata.annotations),
        COPY_DIGEST: version_of(job.metadata),
    }
    changes |= {"/metadata/resourceVersion": copy.meta.resource_version, "/metadata/annotations": annotations}
    return [{"op": "add", "path": path, "value": value} for path, value in changes.items()]


def _sent(given: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in inherited(given).items() if key not in (*_LOCAL, START_GATE)}
