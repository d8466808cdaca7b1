"""A TrainJob's JobSet, and the copy of its runtime from which that is made."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import msgspec

from gangline.kinds.builtin.table import JOB_SET
from gangline.kinds.jobset.layout import Layout
from gangline.kinds.mpi import ssh
from gangline.kinds.trainer import policies
from gangline.kinds.trainer.api import CLUSTER_RUNTIME, GROUP, RUNTIME, Runtime, Spec
from gangline.kinds.trainer.draft import Unsupported
from gangline.kinds.trainer.merge import merged
from gangline.lifecycle.children import keep_data
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.model.actions import Create, Effect, EmitEvent, Update
from gangline.model.documents import embedded
from gangline.model.errors import Invalid, require, suggestion
from gangline.model.keys import SPEC_DIGEST
from gangline.model.names import digest
from gangline.model.objects import ConfigMap, Manifest, Object, Wire, at, read
from gangline.model.pod_specs import TemplateMeta
from gangline.model.resources import CONFIG_MAP
from gangline.model.templates import labelled

_LARGEST_SNAPSHOT = 2**17
"""YAML is slow to read, and a tenant can edit the copy."""


class _Snapshot(Wire, frozen=True):
    spec: Runtime


class Children:
    """Raises `Invalid` if the spec is wrong. Once there is a JobSet, that alone says what runs."""

    def __init__(self, job: Job) -> None:
        self._job, self.spec = job, job.object.spec(Spec)
        limit = self.spec.active_deadline_seconds
        require(limit is None or limit > 0, "spec.activeDeadlineSeconds", "must be at least 1")
        self.job_set = job.child(JOB_SET, job.name)
        self._snapshot_name = f"{job.name}-runtime-snapshot"

    @cached_property
    def layout(self) -> Layout:
        stored = self.job_set or read(self._manifest, Object)
        try:
            return Layout(self._job.inner(JOB_SET, stored))
        except Invalid as error:
            raise Invalid("", f"its JobSet would be wrong: {error}") from None

    def sync(self, gang: Gang) -> Iterator[Effect]:
        job, job_set = self._job, self.job_set
        if not job_set:
            # These come first, so that nothing depends on the runtime once the JobSet is there.
            config_maps = list(self._config_maps())
            yield from config_maps or [job.create(JOB_SET, job.name, self._manifest)]
            if not config_maps and self._runtime.pod_group_policy:
                message = (
                    f"Its runtime's podGroupPolicy has no effect: a {job.resource.kind} starts whole anyway."
                )
                yield EmitEvent(job.resource, job.meta, "UnsupportedFields", message)
            return
        if self._is_outdated:
            yield from self._config_maps()
            metadata = {key: self._manifest["metadata"][key] for key in ("labels", "annotations")}
            spec = {key: self._manifest["spec"][key] for key in ("replicatedJobs", "suspend")}
            yield Update(JOB_SET, job_set.metadata, {"metadata": metadata, "spec": spec})
        elif self.layout.spec.suspend != self.spec.suspend:
            yield Update(JOB_SET, job_set.metadata, {"spec": {"suspend": self.spec.suspend}})
        if gang.awaits_first_pod and self._mounts(key := policies.key_name(job.name)):
            yield ssh.key_secret(job, key)

    def _mounts(self, secret: str) -> bool:
        pods = (each.template.spec.template["spec"] for each in self.layout.entries.values())
        volumes = (volume for pod in pods for volume in pod.get("volumes") or ())
        return any(at(each, ("secret", "secretName")) == secret for each in volumes)

    @property
    def _digest(self) -> str:
        given = self._job.object.spec(dict)
        return digest([given.get(each) for each in ("trainer", "initializer", "runtimePatches")])

    @property
    def _is_outdated(self) -> bool:
        """An edit reaches the JobSet as it resumes, so that a wrong one cannot keep it from stopping."""
        edited = self.job_set and self.job_set.metadata.annotations.get(SPEC_DIGEST) != self._digest
        return bool(edited) and self.layout.spec.suspend and not self.spec.suspend

    def _config_maps(self) -> Iterator[Create | Update]:
        """The copy of its runtime and, under MPI, its hostfile."""
        job = self._job
        if not job.child(CONFIG_MAP, self._snapshot_name):
            text = msgspec.json.encode(_Snapshot(self._runtime)).decode()
            yield job.create(CONFIG_MAP, self._snapshot_name, {"data": {"runtime": text}})
        if hosts := self._merged[1]:
            yield from keep_data(job, policies.hostfile_name(job.name), {ssh.HOSTFILE: hosts})

    @cached_property
    def _merged(self) -> tuple[Manifest, str]:
        return merged(self._job, self.spec, self._runtime)

    @cached_property
    def _manifest(self) -> Manifest:
        meta, given = self._job.meta, self._merged[0]
        read(given["metadata"], TemplateMeta, "its runtime's spec.template.metadata")
        made = labelled(given, annotations={SPEC_DIGEST: self._digest})
        metadata = {**made["metadata"], "name": meta.name, "namespace": meta.namespace}
        return {"metadata": metadata, "spec": {**made["spec"], "suspend": self.spec.suspend}}

    @cached_property
    def _runtime(self) -> Runtime:
        job, ref = self._job, self.spec.runtime_ref
        if isinstance(snapshot := job.child(CONFIG_MAP, self._snapshot_name), ConfigMap):
            return _read_snapshot(snapshot.data.get("runtime", ""), f"ConfigMap {self._snapshot_name}")
        known = (
            each for each in (RUNTIME, CLUSTER_RUNTIME) if (GROUP, each.kind) == (ref.api_group, ref.kind)
        )
        if not (resource := next(known, None)):
            raise Unsupported(
                "spec.runtimeRef", f"{ref.kind[:63]} of {ref.api_group[:253]} is no kind of runtime"
            )
        namespace = job.meta.namespace * resource.namespaced
        if not (found := job.world.get(resource, namespace, ref.name, Object)):
            others = (each.metadata.name for each in job.world.every(resource, namespace, Object))
            hint = suggestion(ref.name, others) or "; `gangline manifests --runtimes` prints the usual ones"
            raise Invalid("spec.runtimeRef.name", f"{ref.kind} {ref.name[:253]} does not exist{hint}")
        try:
            return found.spec(Runtime)
        except Invalid as error:
            raise Invalid("spec.runtimeRef", f"{ref.kind} {ref.name} is wrong: {error}") from None


@lru_cache(16)
def _read_snapshot(text: str, path: str) -> Runtime:
    require(len(text) <= _LARGEST_SNAPSHOT, path, f"is larger than {_LARGEST_SNAPSHOT // 1024} KiB")
    if not (snapshot := embedded(text, _Snapshot, path)):
        raise Invalid(path, "has no runtime")
    return snapshot.spec
