"""What users, administrators and machines do to the cluster in one history."""

import asyncio
import contextlib
import time

from msgspec import Struct

from gangline.kinds.builtin.table import LEADER_WORKER_SET
from gangline.kinds.pods.api import POD_GANG
from gangline.kinds.pods.roles import LWS_NAME
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kube import ApiError
from gangline.model.association import JOB_LABEL
from gangline.model.keys import AFTER
from gangline.model.resources import NODE, POD, SERVICE_ACCOUNT, STATEFUL_SET, VOLUME_CLAIM, Resource
from gangline.queues.api import WORKLOAD
from gangline.queues.policy import USER
from tests.builders import (
    GPU,
    KUEUE,
    default_queue,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    queue_policy,
    ray_cluster,
    ray_job,
    reservation,
    template,
)
from tests.faults.gpus import free_gpus
from tests.faults.oracle import UNQUEUED, is_head
from tests.faults.ray import Ray
from tests.kinds.appwrapper import wrapping
from tests.kinds.jobset.sets import entry, job_set
from tests.kinds.mpi.jobs import mpi_job
from tests.kinds.pods import owners
from tests.kinds.ray import services
from tests.kinds.trainer.jobs import runtime, step, train_job
from tests.kinds.training.jobs import elastic, pytorch
from tests.stories import storage
from tests.stories.predecessors import their_ray_pods
from tests.virtual import kubelet, node_faults
from tests.virtual.objects import has_ended, is_terminating, key_of, labels_of, name_of, owner_of, uid_of
from tests.virtual.patches import merged
from tests.virtual.serve import accept_gateways

_PREEMPTION = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
_ZONES = ("east", "west")
_WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
_USERS = ("first", "second")

OF_PODS = ("pod", "deployment", "stateful", "pod-group", "leader")
KINDS = ("ray", "scaling", "rayjob", "rayjob-http", "torch", "elastic", "job", "wrapped-job", "wrapped-torch")
SERVICES = ("service", "stop-first", "gradual")
OF_JOBS = ("jobset", "staged", "trainjob", "mpi")
KINDS += OF_PODS + SERVICES + OF_JOBS
MOVES = {
    "submit": 8,
    "scale": 2,
    "suspend": 1,
    "delete_job": 1,
    "delete_workload": 1,
    "delete_pod": 2,
    "fail_pod": 1,
    "finish_pods": 2,
    "lose_node": 1,
    "drain_node": 0.5,
    "add_node": 0.5,
    "intrude": 1,
    "escape": 1,
    "kill_node": 1,
    "spoil_node": 1,
    "reserve": 1,
    "submit_after": 1,
    "edit_service": 2,
}
"""Each with its weight."""


class Job(Struct):
    """Only its pods with GPUs are counted, and they are all alike."""

    name: str
    kind: str
    size: int
    gpus: int
    queue: str
    least: int
    """The smallest that it has ever been asked to be, since growth may wait."""
    resource: Resource | None = None
    namespace: str = "default"
    uid: str = ""
    suspended: bool = False
    succeeded: bool = False
    """Whether any of its pods has."""
    inherited: int = 0
    """How many pods another operator made for it."""
    zone: str = ""
    """That of the volume which its pods with GPUs mount."""

    user: str = ""
    after: str = ""
    """The job whose end it waits for."""
    image: str = "one"
    version: int = 1
    """A service's head's, and its config's."""

    @property
    def address(self):
        return self.resource, self.namespace, self.name

    def holders(self, server):
        """The UIDs of the objects that hold its grants."""
        if self.kind in SERVICES:
            return {uid_of(each) for each in server.all(RAY_CLUSTER) if owner_of(each) == self.uid}
        pods = [uid_of(each) for each in server.all(POD) if labels_of(each).get("app") == self.name]
        gangs = [uid_of(each) for each in server.all(POD_GANG) if name_of(each) == self.name]
        return {self.uid, *pods, *gangs} if self.kind in OF_PODS else {self.uid}

    def manifest(self, priority=None):
        made = self._of_pods(priority) if self.kind in OF_PODS else self._of_jobs(priority)
        after = f"{self.after}:ended" if self.after else None
        return merged(made, {"metadata": {"annotations": {USER: self.user, AFTER: after}}})

    def _of_pods(self, priority):
        name, size = self.name, self.size
        shape = {"gpus": self.gpus, **(storage.mounting(self.zone) if self.zone else {})}
        terms = manifest(
            "",
            "",
            name,
            labels={"app": name},
            annotations={USER: self.user},
            queue=self.queue,
            priority=priority,
        )["metadata"]
        del terms["name"]
        if self.kind == "pod":
            return merged(owners.lone_pod(name, **shape, **owners.GATED), {"metadata": terms})
        if self.kind == "leader":
            both = {each: {"metadata": terms} for each in ("leaderTemplate", "workerTemplate")}
            return merged(
                owners.leader_worker_set(name, size, shape, **shape), {"spec": {"leaderWorkerTemplate": both}}
            )
        if self.kind == "pod-group":  # A Deployment replaces the pods that go.
            terms["labels"][f"{KUEUE}/pod-group-name"] = name
            terms["annotations"] |= {
                f"{KUEUE}/pod-group-total-count": str(size),
                f"{KUEUE}/pod-group-serving": "true",
            }
        kind = "StatefulSet" if self.kind == "stateful" else "Deployment"
        made = wrapping.deployment(name, size, kind, **shape, **owners.GATED)
        return merged(made, {"metadata": terms, "spec": {"template": {"metadata": terms}}})

    def _of_jobs(self, priority):
        name, size, gpus = self.name, self.size, self.gpus
        terms = {"queue": self.queue, "priority": priority}
        pod = {"gpus": gpus, **(storage.mounting(self.zone) if self.zone else {})}
        training = {"pod": pod, "metadata": terms, "restart": "ExitCode"}
        match self.kind:
            case "ray" | "scaling":
                workers = group(replicas=size, pod=template(**pod), minReplicas=1, maxReplicas=9)
                spec = {"enableInTreeAutoscaling": self.kind == "scaling"}
                return ray_cluster(name, workers, spec=spec, **terms)
            case "rayjob" | "rayjob-http":
                mode = "K8sJobMode" if self.kind == "rayjob" else "HTTPMode"
                spec = {"submissionMode": mode, "shutdownAfterJobFinishes": True, "backoffLimit": 1}
                return ray_job(name, group(replicas=size, pod=template(**pod)), spec=spec, **terms)
            case "service" | "stop-first" | "gradual":
                workers = group(replicas=size, pod=template(**pod), minReplicas=size, maxReplicas=size)
                spec = services.incremental(step=50) if self.kind == "gradual" else {}
                own = {"annotations": services.STOP_FIRST if self.kind == "stop-first" else {}}
                return services.ray_service(name, workers, autoscaled=bool(spec), spec=spec, **terms, **own)
            case "torch":
                return pytorch(name, size - 1, **training)
            case "elastic":
                return elastic(name, 1, size, **training)
            case "jobset":
                return job_set(name, entry("driver"), entry(replicas=size, **pod), restarts=1, **terms)
            case "staged":
                workers = entry(pods=size, after={"prepare": "Complete"}, job={"backoffLimit": 1}, **pod)
                return job_set(name, entry("prepare"), workers, restarts=1, **terms)
            case "trainjob":
                return train_job(name, self.zone or "plain", size, gpus, **terms)
            case "mpi":
                policy = {"backoffLimit": 1, "cleanPodPolicy": "Running" if size == 1 else "None"}
                return mpi_job(name, size, policy, metadata=terms, **pod)
            case "job":
                return wrapping.job(name, size, {"suspend": True, "backoffLimit": 2}, **pod, **terms)
            case "wrapped-job":
                item = wrapping.job(f"{name}-item", size, {"backoffLimit": 2}, **pod)
            case _:
                item = wrapping.pytorch_job(f"{name}-item", size - 1, **pod)
        return wrapping.newer(name, item, **terms)


class Story:
    def __init__(self, server, random, note, kinds, moves):
        self._kinds, self._moves = kinds, moves
        self._server, self._random, self._note = server, random, note
        self._cohort = random.choice(("", "both"))
        self.ray = Ray(server)
        self.jobs = {}
        self.quotas = {}
        self.resources, self.ended = set(), set()
        """The types of the jobs so far, and the names of those that have been seen to end."""
        self._windows = []

    def pool(self, queue):
        """The name of the quota that a queue draws on."""
        return queue and (self._cohort or queue)

    def _apply(self, given, namespace="default"):
        return self._server.create(
            self._resource(given), merged(given, {"metadata": {"namespace": namespace}})
        )

    def _resource(self, given):
        return self._server.catalog.resource(given["apiVersion"], given["kind"])

    def begin(self):
        for each in (flavor(), *priorities(low=1, high=9)):
            self._apply(each)
        for name in ("a", "b"):
            quota = self._random.randint(2, 4)
            self.quotas[self.pool(name)] = self.quotas.get(self.pool(name), 0) + quota
            for each in queue(name, quota, preemption=_PREEMPTION, cohortName=self._cohort):
                self._apply(each)
        limits = self._random.choice(({}, {}, {"maxResources": {GPU: 3}}, {"maxWaiting": 1}))
        self._apply(queue_policy("a", fairBetweenUsers=self._random.random() < 0.5, perUser=limits))
        self._apply(manifest("v1", "Namespace", UNQUEUED))
        self._apply(default_queue("b", 0)[1], UNQUEUED)
        for crd in (owners.LWS_CRD, *services.gateway_crds()):
            self._server.catalog.install(crd)
        accept_gateways(self._server)
        self._server.listeners.append(self._give_leaders_workers)
        self._apply(runtime("plain", step("node", "trainer")))
        for zone in _ZONES:
            self._apply(runtime(zone, step("node", "trainer", **storage.mounting(zone))))
            self._apply(storage.volume(zone, zones=[zone]))
            self._apply(storage.claim(zone, volumeName=zone))
            self._server.set_status(VOLUME_CLAIM, "default", zone, {"phase": "Bound"})
        for _ in range(self._random.randint(2, 3)):
            self.add_node()

    def _give_leaders_workers(self, resource, old, new):
        """As LeaderWorkerSet's controller does."""

        def make():
            owner = self._server.find(LEADER_WORKER_SET, "default", labels_of(new)[LWS_NAME])
            if not owner or uid_of(new) not in self._server.uids:
                return
            if self._server.find(STATEFUL_SET, *key_of(new)):  # An earlier leader's.
                asyncio.get_running_loop().call_later(1, make)
            else:
                self._apply(
                    owners.of_group(owner, "worker", owner["spec"]["leaderWorkerTemplate"]["size"] - 1, new)
                )

        if resource == POD and not old and labels_of(new).get(_WORKER_INDEX) == "0":
            asyncio.get_running_loop().call_later(0.5, make)

    async def inherit(self, space):
        """A RayCluster whose pods another operator has made, for the controller to adopt."""
        size = self._random.choice((1, 2))
        job = Job("adopted", "ray", size, 1, self._random.choice(("a", "")), size, inherited=size + 1)
        await their_ray_pods(space, self._add(job, "low"), size)

    def step(self):
        weights = MOVES | ({"submit": 1} if len(self.jobs) >= 3 else {})
        weights |= {"delete_workload": 5} if any(job.succeeded for job in self.jobs.values()) else {}
        weights |= {"edit_service": 8} if any(job.kind in SERVICES for job in self.jobs.values()) else {}
        [move] = self._random.choices(self._moves, [weights[each] for each in self._moves])
        self._note(move)
        getattr(self, move)()

    def _one(self, choices):
        """One of them, if there is any, for a loop to take."""
        choices = list(choices)
        return self._random.sample(choices, min(1, len(choices)))

    def _running(self):
        return [pod for pod in self._server.all(POD) if pod["status"]["phase"] == "Running"]

    # Jobs.

    def submit_after(self):
        kinds = [each for each in self._kinds if each not in OF_PODS + SERVICES]
        for before in self._one(each for each in self.jobs.values() if each.kind in kinds):
            self.submit(kinds, before.name)

    def submit(self, kinds=(), after=""):
        choose = self._random.choice
        kind = choose(kinds or self._kinds)
        size = 1 if kind == "pod" else 2 if "torch" in kind else choose((1, 2))
        # A name may come back, unless an earlier job's StatefulSet or pod still has it.
        taken = {*self.jobs, *map(name_of, (*self._server.all(STATEFUL_SET), *self._server.all(POD)))}
        taken.update(each.after for each in self.jobs.values())
        name = next(each for number in range(99) if (each := f"{kind}{number}") not in taken)
        line = choose(("a", "a", "b", "a" if kind == "job" else ""))
        zone = choose(("", "", "", *_ZONES))
        least = 1 if kind in ("scaling", "elastic", "deployment") else size
        job = Job(
            name, kind, size, choose((1, 1, 2)), line, least, zone=zone, user=choose(_USERS), after=after
        )
        stored = self._add(job, choose(("low", "high")))
        if kind == "leader":
            self._apply(owners.of_group(stored, "leader", 1))

    def _add(self, job, priority):
        stored = self._apply(job.manifest(priority))
        job.resource, job.uid, self.jobs[job.name] = self._resource(stored), uid_of(stored), job
        self.resources.add(job.resource)
        return stored

    def scale(self):
        for job in self._one(
            each
            for each in self.jobs.values()
            if each.kind in ("ray", "scaling", "elastic", "deployment", "stateful")
        ):
            before, job.size = job.size, self._random.choice([n for n in (1, 2, 3) if n != job.size])
            job.least = min(job.least, job.size)
            if job.kind in OF_PODS:
                spec = {"replicas": job.size}
            elif job.kind == "elastic":
                spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": job.size}}}
            else:
                [workers] = self._server.get(*job.address)["spec"]["workerGroupSpecs"]
                pods = [name_of(pod) for pod in self._pods_of(job) if "worker" in name_of(pod)]
                named = {"workersToDelete": self._random.sample(pods, max(0, len(pods) - job.size))}
                strategy = {"scaleStrategy": named} if job.size < before else {}
                spec = {"workerGroupSpecs": [workers | {"replicas": job.size} | strategy]}
            self._server.patch(*job.address, {"spec": spec})

    def _pods_of(self, job):
        pods = self._server.all(POD)
        return [pod for pod in pods if labels_of(pod).get(JOB_LABEL) in job.holders(self._server)]

    def suspend(self):
        for job in self._one(each for each in self.jobs.values() if each.kind not in ("job", *OF_PODS)):
            job.suspended = not job.suspended
            spec = {"suspend": job.suspended}
            spec = {"runPolicy": spec} if job.resource.group == "kubeflow.org" else spec
            self._server.patch(*job.address, {"spec": spec})

    def edit_service(self):
        for job in self._one(each for each in self.jobs.values() if each.kind in SERVICES):
            job.image, job.version = self._random.choice(("one", "two", "three")), job.version + 1
            config = {"spec": {"serveConfigV2": services.serve_config(job.version)}}
            self._server.patch(*job.address, merged(services.new_image(job.image), config))

    def delete_job(self):
        for job in self._one(self.jobs.values()):
            if self._server.find(*self.jobs.pop(job.name).address):  # A pod may have gone by itself.
                self._server.delete(*job.address)

    def delete_workload(self):
        for workload in self._one(self._server.all(WORKLOAD)):
            self._server.delete(WORKLOAD, *key_of(workload))

    # Pods.

    def delete_pod(self):
        for pod in self._one(self._server.all(POD)):
            self._server.delete(POD, *key_of(pod), grace=self._random.choice((None, None, 0)))

    def fail_pod(self):
        for pod in self._one(self._running()):
            kubelet.end(self._server, pod, self._random.choice((1, 137)))

    def finish_pods(self):
        for job in self._one(
            each for each in self.jobs.values() if each.resource.kind not in ("RayCluster", "RayService")
        ):
            pods = [pod for pod in self._pods_of(job) if pod in self._running() and not is_terminating(pod)]
            if job.resource.kind == "RayJob":
                for head in filter(is_head, pods):
                    self.ray.end_job(head, self._random.choice(("SUCCEEDED", "SUCCEEDED", "FAILED")))
                continue
            for pod in self._random.choice((pods, pods, self._one(pods))):
                job.succeeded = job.kind not in OF_PODS
                kubelet.end(self._server, pod, 0)

    def intrude(self):
        """A pod that is no job's takes what is free on a node, whoever that was promised to."""
        for node, gpus in self._one((node, n) for node, n in free_gpus(self._server).items() if n):
            spec = template(gpus=gpus, nodeName=node)["spec"]
            self._apply(manifest("v1", "Pod", f"stranger-{self._server.version}", spec))

    def escape(self):
        """Pods with no gate, in a namespace whose default queue is `b`."""
        name = f"escaped-{self._server.version}"
        choices = owners.lone_pod(name), wrapping.deployment(name, 2, gpus=1)
        if self._server.find(SERVICE_ACCOUNT, UNQUEUED, "default"):
            with contextlib.suppress(ApiError):  # Its queue may be closed.
                self._apply(self._random.choice(choices), UNQUEUED)

    # Nodes.

    def add_node(self, gpus=None):
        allocatable = {"cpu": "64", "memory": "256Gi", "pods": "110", GPU: gpus or self._random.randint(2, 3)}
        status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
        self._apply(
            manifest(
                "v1",
                "Node",
                f"node-{self._server.version}",
                {},
                {storage.ZONE: self._random.choice(_ZONES)},
                status=status,
            )
        )

    def lose_node(self):
        for node in self._one(self._server.all(NODE)):
            self._server.delete(NODE, *key_of(node))

    def drain_node(self):
        for node in map(name_of, self._one(self._server.all(NODE))):
            self._server.patch(NODE, "", node, {"spec": {"unschedulable": True}})
            for pod in self._server.all(POD):
                if pod["spec"].get("nodeName") == node and not has_ended(pod):
                    self._server.delete(POD, *key_of(pod))

    def kill_node(self):
        for node in self._one(self._server.all(NODE)):
            node_faults.set_fault(self._server, name_of(node), node_faults.DEAD)

    def spoil_node(self):
        for node in self._one(each for each in self._server.all(NODE) if not node_faults.fault_of(each)):
            node_faults.set_fault(self._server, name_of(node), node_faults.REJECTS)

    def reserve(self):
        """One zone, soon. It ends during the faults, soon after them, or not within the history."""
        if len(self._windows) < len(_ZONES):
            zone, queues = _ZONES[len(self._windows)], self._random.choice(([], ["a"]))
            start, seconds = (
                time.time() + self._random.choice((0, 5, 60)),
                self._random.choice((10, 600, 10**7)),
            )
            self._apply(reservation(zone, start, seconds, {storage.ZONE: zone}, clusterQueues=queues))
            self._windows.append((zone, start + seconds, queues))

    def reserved(self):
        """The queues that may use each node that is reserved, once the history is at rest."""
        zones = {zone: queues for zone, end, queues in self._windows if end > time.time()}
        nodes = ((name_of(each), labels_of(each)[storage.ZONE]) for each in self._server.all(NODE))
        return {name: zones[zone] for name, zone in nodes if zone in zones}

    def mend_device_plug_ins(self):
        """Or a job that fits nowhere else would try for ever. Dead nodes stay dead."""
        for node in self._server.all(NODE):
            if node_faults.fault_of(node) == node_faults.REJECTS:
                node_faults.set_fault(self._server, name_of(node), None)

    def free(self):
        closed = [name_of(each) for each in self._server.all(NODE) if each["spec"]]
        return {name: n for name, n in free_gpus(self._server).items() if name not in closed}
