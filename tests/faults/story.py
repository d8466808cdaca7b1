"""What users, administrators and machines do to the cluster in one history."""

from msgspec import Struct

from gangline.model.association import JOB_LABEL
from gangline.model.resources import NODE, POD, VOLUME_CLAIM, Resource
from gangline.queues.api import WORKLOAD
from tests.builders import GPU, flavor, group, manifest, priorities, queue, ray_cluster, ray_job, template
from tests.faults.gpus import free_gpus
from tests.faults.oracle import is_head
from tests.faults.ray import Ray
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.jobs import elastic, pytorch
from tests.stories import storage
from tests.stories.predecessors import their_ray_pods
from tests.virtual import kubelet, node_faults
from tests.virtual.objects import has_ended, is_terminating, key_of, labels_of, name_of, uid_of
from tests.virtual.patches import merged

_PREEMPTION = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
_ZONES = ("east", "west")

KINDS = ("ray", "scaling", "rayjob", "rayjob-http", "torch", "elastic", "job", "wrapped-job", "wrapped-torch")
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
    "kill_node": 1,
    "spoil_node": 1,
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

    @property
    def address(self):
        return self.resource, self.namespace, self.name

    def manifest(self, priority=None):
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
            case "torch":
                return pytorch(name, size - 1, **training)
            case "elastic":
                return elastic(name, 1, size, **training)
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

    def pool(self, queue):
        """The name of the quota that a queue draws on."""
        return queue and (self._cohort or queue)

    def _apply(self, given):
        return self._server.create(
            self._resource(given), merged(given, {"metadata": {"namespace": "default"}})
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
        for zone in _ZONES:
            self._apply(storage.volume(zone, zones=[zone]))
            self._apply(storage.claim(zone, volumeName=zone))
            self._server.set_status(VOLUME_CLAIM, "default", zone, {"phase": "Bound"})
        for _ in range(self._random.randint(2, 3)):
            self.add_node()

    async def inherit(self, space):
        """A RayCluster whose pods another operator has made, for the controller to adopt."""
        size = self._random.choice((1, 2))
        job = Job("adopted", "ray", size, 1, self._random.choice(("a", "")), size, inherited=size + 1)
        await their_ray_pods(space, self._add(job, "low"), size)

    def step(self):
        weights = MOVES | ({"submit": 1} if len(self.jobs) >= 3 else {})
        weights |= {"delete_workload": 5} if any(job.succeeded for job in self.jobs.values()) else {}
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

    def submit(self):
        choose = self._random.choice
        kind = choose(self._kinds)
        size = 2 if "torch" in kind else choose((1, 2))
        name = next(each for number in range(99) if (each := f"{kind}{number}") not in self.jobs)
        line = choose(("a", "a", "b", "a" if kind == "job" else ""))
        zone = choose(("", "", "", *_ZONES))
        least = 1 if kind in ("scaling", "elastic") else size
        self._add(Job(name, kind, size, choose((1, 1, 2)), line, least, zone=zone), choose(("low", "high")))

    def _add(self, job, priority):
        stored = self._apply(job.manifest(priority))
        job.resource, job.uid, self.jobs[job.name] = self._resource(stored), uid_of(stored), job
        return stored

    def scale(self):
        for job in self._one(
            each for each in self.jobs.values() if each.kind in ("ray", "scaling", "elastic")
        ):
            before, job.size = job.size, self._random.choice([n for n in (1, 2, 3) if n != job.size])
            job.least = min(job.least, job.size)
            if job.kind == "elastic":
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
        return [pod for pod in pods if labels_of(pod).get(JOB_LABEL) == job.uid]

    def suspend(self):
        for job in self._one(each for each in self.jobs.values() if each.kind != "job"):
            job.suspended = not job.suspended
            spec = {"suspend": job.suspended}
            spec = {"runPolicy": spec} if job.resource.kind == "PyTorchJob" else spec
            self._server.patch(*job.address, {"spec": spec})

    def delete_job(self):
        for job in self._one(self.jobs.values()):
            self._server.delete(*self.jobs.pop(job.name).address)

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
        for job in self._one(each for each in self.jobs.values() if each.resource.kind != "RayCluster"):
            pods = [pod for pod in self._pods_of(job) if pod in self._running() and not is_terminating(pod)]
            if job.resource.kind == "RayJob":
                for head in filter(is_head, pods):
                    self.ray.end_job(head, self._random.choice(("SUCCEEDED", "SUCCEEDED", "FAILED")))
                continue
            for pod in self._random.choice((pods, pods, self._one(pods))):
                job.succeeded = True
                kubelet.end(self._server, pod, 0)

    def intrude(self):
        """A pod that is no job's takes what is free on a node, whoever that was promised to."""
        for node, gpus in self._one((node, n) for node, n in free_gpus(self._server).items() if n):
            spec = template(gpus=gpus, nodeName=node)["spec"]
            self._apply(manifest("v1", "Pod", f"stranger-{self._server.version}", spec))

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

    def mend_device_plug_ins(self):
        """Or a job that fits nowhere else would try for ever. Dead nodes stay dead."""
        for node in self._server.all(NODE):
            if node_faults.fault_of(node) == node_faults.REJECTS:
                node_faults.set_fault(self._server, name_of(node), None)

    def free(self):
        closed = [name_of(each) for each in self._server.all(NODE) if each["spec"]]
        return {name: n for name, n in free_gpus(self._server).items() if name not in closed}
