"""An MPIJob's spec, checked, and the children that follow from it."""

import shlex
from collections.abc import Iterator

from gangline.kinds.builtin.batch_job import with_logs_annotation
from gangline.kinds.builtin.child_jobs import ChildJob, inherited_pods, new_job
from gangline.kinds.mpi import ssh
from gangline.kinds.mpi.api import OPERATOR, USUAL_KEY_PATH, Spec
from gangline.kinds.training.addresses import service_address
from gangline.kinds.training.api import LABEL, WORKER, Replicas
from gangline.kinds.training.run_policy import check_policy
from gangline.lifecycle.children import keep_data
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodIdentity, PodMaker, PodSetSpec, ScaleDown, gated
from gangline.lifecycle.podgroups import in_pod_group
from gangline.model.actions import Create, Update
from gangline.model.association import Association
from gangline.model.errors import require
from gangline.model.names import check_name, digest
from gangline.model.objects import Manifest, Wire, read
from gangline.model.pod_failures import RANK_ANNOTATION
from gangline.model.resources import JOB, SERVICE
from gangline.model.templates import check_template, editable, set_variables

LAUNCHER = "Launcher"
RESTARTS = "gangline.dev/restarts"
"""On the launcher's Job: how often the gang had started again when it was made."""
_PATH = "spec.mpiReplicaSpecs"
_DISCOVER = "discover_hosts.sh"
_POLICIES = {LAUNCHER: "OnFailure", WORKER: "Never"}
_KUBERNETES_BACKOFF_LIMIT = 6


class _Dns(Wire, frozen=True):
    searches: tuple[str, ...] = ()


class Layout:
    """Raises `Invalid` if the spec is wrong."""

    def __init__(self, job: Job) -> None:
        self.job, self.spec = job, job.object.spec(Spec)
        self.policy, self.replicas = self.spec.run_policy, self.spec.replica_specs
        require(LAUNCHER in self.replicas, _PATH, f"needs a {LAUNCHER}")
        for name, each in self.replicas.items():
            _check(name, each)
        require(self.spec.slots_per_worker >= 0, "spec.slotsPerWorker", "must not be negative")
        require(self.spec.ssh_auth_mount_path, "spec.sshAuthMountPath", "must not be empty")
        check_policy(self.policy, OPERATOR)
        self.workers = self.replicas[WORKER].replicas if WORKER in self.replicas else 0
        check_name(job.name, 63 - max(len("-launcher"), len(f"-worker-{self.workers - 1}")))
        self.launcher_name = f"{job.name}-launcher"
        self.launcher_digest = digest(self.replicas[LAUNCHER].template)
        made = job.child(JOB, self.launcher_name)
        self.launcher_job = ChildJob.of(made) if made else None

    @property
    def backoff_limit(self) -> int:
        limit = self.policy.backoff_limit
        return _KUBERNETES_BACKOFF_LIMIT if limit is None else limit

    @property
    def least_workers(self) -> int | None:
        """How many are enough to start, if not all are needed. Plain `mpirun` needs its whole hostfile."""
        least = self.policy.scheduling_policy.min_available
        return None if least is None or least > self.workers or not self.elastic else max(least - 1, 1)

    @property
    def elastic(self) -> bool:
        """Whether workers may come and go. A launcher that runs the discovery script expects them to."""
        return _DISCOVER in str(self.replicas[LAUNCHER].template["spec"]["containers"][0])

    @property
    def waits_for_workers(self) -> bool:
        return self.spec.launcher_creation_policy == "WaitForWorkersReady"

    @property
    def worker_container(self) -> str:
        return str(self.replicas[WORKER].template["spec"]["containers"][0].get("name"))

    def pod_sets(self) -> Iterator[PodSetSpec]:
        template, pods = self._launcher_template()
        yield PodSetSpec(
            name="launcher",
            path=f"{_PATH}.{LAUNCHER}.template",
            template=template,
            count=1,
            pods=pods,
            external=True,
            inherited=inherited_pods(self.job, [self.launcher_job]),
            # Another gang scheduler would hold the workers back for a launcher that waits for them.
            awaited=not (self.job.pod_group and self.waits_for_workers),
        )
        if self.workers:
            template = self._worker_template()
            maker = PodMaker(
                lambda pod: self._worker_name(pod.index), lambda pod: self._worker(template, pod)
            )
            yield PodSetSpec(
                name="worker",
                path=f"{_PATH}.{WORKER}.template",
                template=template,
                count=self.workers,
                pods=self.job.children.narrowed(self._labels("worker")),
                maker=maker if self.job.exists else None,
                minimum=self.least_workers,
                scale_down=ScaleDown.HIGHEST_INDEX,
            )

    def launcher(self, restarts: int, retries: int, seconds: int) -> Create:
        """Its Job, with limits that leave out the `retries` and `seconds` that earlier ones have used up."""
        limits = {"backoffLimit": max(self.backoff_limit - retries, 0)}
        if (deadline := self.policy.active_deadline_seconds) is not None:
            limits["activeDeadlineSeconds"] = max(deadline - seconds, 1)
        spec = {"template": self._launcher_template()[0], "podReplacementPolicy": "Failed", **limits}
        metadata = {"labels": {"app": self.job.name}, "annotations": {RESTARTS: str(restarts)}}
        return new_job(
            self.job, self.launcher_name, {"metadata": metadata, "spec": spec}, self.launcher_digest
        )

    def supporting_objects(self, gang: Gang) -> Iterator[Create | Update]:
        """The Service, the key and the lists of hosts."""
        job, spec, labels = self.job, self.spec, {"app": self.job.name}
        selector = {key: value for key, value in self._labels("").items() if value}
        service = {
            "clusterIP": "None",
            "selector": selector,
            "publishNotReadyAddresses": spec.run_launcher_as_worker,
        }
        yield from job.ensure(SERVICE, job.name, lambda: {"spec": service}, labels)
        if gang.awaits_first_pod:
            yield ssh.key_secret(job, f"{job.name}-ssh", labels)
        first = [self.launcher_name] * spec.run_launcher_as_worker
        wanted = map(self._address, (*first, *map(self._worker_name, range(self.workers))))
        running = sorted(slot.name for slot in gang.slots("worker") if slot.pod and slot.pod.running)
        echoes = (f"echo {shlex.quote(self._address(each))}\n" for each in (*first, *running))
        data = {
            ssh.HOSTFILE: ssh.hostfile(spec.mpi_implementation, wanted, spec.slots_per_worker),
            _DISCOVER: "".join(("#!/bin/sh\n", *echoes)),
        }
        yield from keep_data(job, f"{job.name}-config", data, labels)

    def _worker_name(self, index: int) -> str:
        return f"{self.job.name}-worker-{index}"

    def _address(self, host: str) -> str:
        return f"{host}.{service_address(self.job, self.job.name)}"

    def _labels(self, role: str) -> dict[str, str]:
        labels = {"operator-name": "mpi-operator", "job-name": self.job.name, "job-role": role}
        return {LABEL + key: value for key, value in labels.items()}

    def _template(self, name: str) -> Manifest:
        replicas, path = self.replicas[name], self.spec.ssh_auth_mount_path
        template = editable(replicas.template, self._labels(name.lower()))
        pod = template["spec"]
        pod |= {"restartPolicy": replicas.restart_policy or _POLICIES[name], "subdomain": self.job.name}
        if pod.get("hostNetwork"):
            pod["dnsPolicy"] = "ClusterFirstWithHostNet"
        set_variables(pod["containers"][0], {"K_MPI_JOB_ROLE": name.lower()})
        # The files are root's. `ssh` demands this mode of root, and under it no other user could read them.
        mode = 0o600 if path == USUAL_KEY_PATH else None
        ssh.mount_keys(pod, pod["containers"][0], "ssh-auth", f"{self.job.name}-ssh", path, mode)
        return template

    def _launcher_template(self) -> tuple[Manifest, Association]:
        job, spec = self.job, self.spec
        index = {LABEL + "replica-index": "0"} if spec.run_launcher_as_worker else {}
        template = editable(with_logs_annotation(self._template(LAUNCHER)), index, {RANK_ANNOTATION: "0"})
        pod, container = template["spec"], template["spec"]["containers"][0]
        pod["hostname"] = self.launcher_name
        set_variables(container, ssh.launcher_variables(spec.mpi_implementation, spec.slots_per_worker))
        if not spec.run_launcher_as_worker:
            set_variables(container, {"NVIDIA_VISIBLE_DEVICES": "", "NVIDIA_DRIVER_CAPABILITIES": ""})
        modes = {ssh.HOSTFILE: 0o444, _DISCOVER: 0o555}
        ssh.mount_hosts(pod, container, "mpi-job-config", f"{job.name}-config", modes)
        key = f"mpijob/{job.name}/launcher"
        return gated(in_pod_group(template, job, key), job.children, key)

    def _worker_template(self) -> Manifest:
        job, template = self.job, self._template(WORKER)
        pod, container = template["spec"], template["spec"]["containers"][0]
        if not (container.get("command") or container.get("args")):
            container["command"] = ["/usr/sbin/sshd", "-De"]
        dns = pod.setdefault("dnsConfig", {})
        searches = read(dns, _Dns, f"{_PATH}.{WORKER}.template.spec.dnsConfig").searches
        dns["searches"] = [
            *searches,
            f"{job.name}.{job.meta.namespace}.svc.{job.world.settings.cluster_domain}",
        ]
        return template

    def _worker(self, template: Manifest, pod: PodIdentity) -> Manifest:
        index = {LABEL + "replica-index": str(pod.index + self.spec.run_launcher_as_worker)}
        made = editable(template, index, {RANK_ANNOTATION: str(pod.index + 1)})
        made["spec"]["hostname"] = self._worker_name(pod.index)
        return made


def _check(name: str, replicas: Replicas) -> None:
    path, policies = f"{_PATH}.{name[:63]}", _POLICIES.values()
    require(name in _POLICIES, path, f"an MPIJob has only {LAUNCHER} and {WORKER}")
    require(name != LAUNCHER or replicas.replicas == 1, f"{path}.replicas", "must be 1")
    require(replicas.replicas > 0, f"{path}.replicas", f"must be at least 1; leave {WORKER} out for none")
    require(
        replicas.restart_policy in ("", *policies),
        f"{path}.restartPolicy",
        f"must be {' or '.join(policies)}",
    )
    check_template(replicas.template, f"{path}.template")
