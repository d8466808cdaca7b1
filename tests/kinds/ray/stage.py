"""A cluster in memory, with a clock and a dashboard that the test sets, for deciding one Ray object."""

import itertools
import json

import pytest

from gangline.kinds.ray import RayCluster, RayJob
from gangline.lifecycle.decide import decide
from gangline.lifecycle.occupants import active_pod_of
from gangline.lifecycle.record import Record
from gangline.lifecycle.world import Settings
from gangline.model.actions import (
    Action,
    Create,
    Delete,
    EmitEvent,
    PodRequest,
    PodResponse,
    Rejection,
    RequeueAt,
    SetStatus,
    Update,
)
from gangline.model.association import index_keys
from gangline.model.objects import Object, Stored, read, timestamp, without_nulls
from gangline.model.pods import Pod
from gangline.model.resources import JOB, POD
from gangline.queues.api import WORKLOAD
from gangline.scheduling import Node, Rules, Scheduler

JOBS_POD = "the pod of a batch Job"
DEVICES = dict.fromkeys(("nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "google.com/tpu"), 8)
LABELS = {"topology.kubernetes.io/zone": "east-1", "gpu_type": "A100", "unasked": "x"}
ROOMY = Node("node", {"cpu": 10**6, "memory": 2**50, "pods": 100, **DEVICES}, LABELS)


def table(names, cases):
    """Parametrize a test by a mapping from what each case shows to its values."""
    return pytest.mark.parametrize(names, cases.values(), ids=cases.keys())


def merged(old, patch):
    if not isinstance(patch, dict) or not isinstance(old, dict):
        return patch
    return without_nulls(old | {key: merged(old.get(key), value) for key, value in patch.items()})


class Stage:
    """A `World`. Pods run as soon as they are let in, and a batch Job makes one pod."""

    def __init__(self, manifest, room=True, refusing=(), crash_at=None):
        self.now, self.settings, self.scheduler = 1_800_000_000.0, Settings(), Scheduler(Rules())
        self.objects, self.rejections, self.refusing = {}, [], refusing
        self.dashboard, self.questions, self.events, self.wakes = {}, [], [], []
        self.phases, self._uids = [], itertools.count()
        self.writes, self.made, self._crash_at = 0, [], crash_at
        self.kind = {"RayCluster": RayCluster, "RayJob": RayJob}[manifest["kind"]]()
        self.key = self.kind.resource, manifest["metadata"]["name"]
        self.scheduler.set_namespace("ns", {})
        self.scheduler.set_node(ROOMY.name, ROOMY if room else None)
        self.add(self.kind.resource, manifest)
        self.settle()

    # What a test reads.

    @property
    def status(self):
        return self.objects[self.key].get("status", {})

    @property
    def phase(self):
        return self.status.get("jobDeploymentStatus")

    def all(self, resource):
        return {name: each for (kind, name), each in self.objects.items() if kind == resource}

    def pod(self, part):
        [found] = [each for name, each in self.all(POD).items() if part in name]
        return found

    # What a test does.

    def wait(self, seconds):
        """Time passes, and the job is decided only when it has asked to be."""
        end = self.now + seconds
        while (next_turn := min(self.wakes, default=end + 1)) <= end:
            self.now = max(self.now + 0.001, next_turn)
            self.settle()
        self.now = end

    def edit(self, **spec):
        generation = self.objects[self.key]["metadata"]["generation"] + 1
        self.change(self.key, {"spec": spec, "metadata": {"generation": generation}})

    def change(self, key, patch):
        self._put(key, merged(self.objects[key], patch))
        self.settle()

    def remove(self, resource, name):
        self._delete((resource, name))
        self.settle()

    def answers(self, code, body="", method="GET"):
        self.dashboard[method] = PodResponse(code, body.encode())
        self.settle()

    def ray_says(self, status, message=""):
        self.answers(200, json.dumps({"status": status, "message": message, "end_time": self.now * 1000}))

    def end_submitter(self, succeeded=True):
        ending = {
            "type": "Complete" if succeeded else "Failed",
            "status": "True",
            "lastTransitionTime": timestamp(self.now),
        }
        self.end_container(
            "submitter", 0, 0 if succeeded else 1, phase="Succeeded" if succeeded else "Failed"
        )
        self.change((JOB, self.key[1]), {"status": {"conditions": [ending]}})

    def end_container(self, part, index, code, phase="Running"):
        pod = self.pod(part)
        state = {"terminated": {"exitCode": code, "message": "its last words"}}
        containers = [{"name": pod["spec"]["containers"][index]["name"], "state": state}]
        status = {"phase": phase, "containerStatuses": containers, "conditions": []}
        self.change((POD, pod["metadata"]["name"]), {"status": status})

    def add(self, resource, manifest):
        fresh = {
            "namespace": "ns",
            "uid": f"uid-{next(self._uids)}",
            "generation": 1,
            "creationTimestamp": timestamp(self.now),
        }
        stored = merged(json.loads(json.dumps(manifest)), {"metadata": fresh})
        name = stored["metadata"]["name"]
        self.made.append(resource.kind)
        self._put((resource, name), stored)
        if resource == JOB and JOBS_POD not in self.refusing:
            owner = {
                "apiVersion": "batch/v1",
                "kind": "Job",
                "name": name,
                "uid": fresh["uid"],
                "controller": True,
            }
            metadata = {"name": f"{name}-submitter", "ownerReferences": [owner]}
            self.add(POD, merged(stored["spec"]["template"], {"metadata": metadata}))

    def settle(self):
        for _ in range(50):
            if self.key not in self.objects or not self._turn():
                return
        raise AssertionError(f"it never settles: {self.status}")

    # What a decision sees.

    def get(self, resource, namespace, name, view):
        found = self.objects.get((resource, name))
        return found and read(found, view)

    def every(self, resource, namespace, view):
        return [read(each, view) for each in self.all(resource).values()]

    def under(self, resource, uid, view):
        return [each for each in self.every(resource, "ns", view) if uid in index_keys(each.metadata)]

    def has(self, resource):
        return True

    def node(self, name):
        return self.scheduler.nodes.get(name)

    def answer(self, question):
        return self.dashboard.get(question.method)

    def secret(self):
        return "a-token"

    # The controller's part, and the server's.

    def _turn(self):
        before = json.dumps([list(self.objects.values()), len(self.rejections)])
        job = read(self.objects[self.key], Object)
        decision = decide(self.kind, job, self)
        self.rejections = []
        self.questions = [each for each in decision.effects if isinstance(each, PodRequest)]
        self.wakes = [each.at for each in decision.effects if isinstance(each, RequeueAt)]
        for effect in (decision.grant, *decision.effects):
            self.writes += isinstance(effect, Action)
            if self.writes == self._crash_at:
                self._crash_at = None
                return True
            self._do(effect)
        self.scheduler.set_ask(job.metadata.uid, decision.ask, decision.claim)
        told = self.scheduler.decide(self.now)
        if self.key in self.objects and self.phases[-1:] != [self.phase] and self.phase:
            self.phases.append(self.phase)
        return told or before != json.dumps([list(self.objects.values()), len(self.rejections)])

    def _do(self, effect):
        match effect:
            case Create(resource) if resource in self.refusing:
                self.rejections.append(Rejection(effect, "forbidden here"))
            case Create(resource, manifest) if (resource, manifest["metadata"]["name"]) not in self.objects:
                self.add(resource, manifest)
            case Update(resource, seen, patch) if (key := (resource, seen.name)) in self.objects:
                self._put(key, merged(self.objects[key], patch))
            case SetStatus(resource, seen, status) if (key := (resource, seen.name)) in self.objects:
                self._put(key, self.objects[key] | {"status": status})
            case Delete(resource, seen) if (key := (resource, seen.name)) in self.objects:
                self._delete(key)
            case EmitEvent(reason=reason):
                self.events.append(reason)

    def _put(self, key, stored):
        self.objects[key], meta = stored, stored["metadata"]
        if "deletionTimestamp" in meta and not meta.get("finalizers"):
            self._delete(key)
        elif key[0] == POD:
            if not stored["spec"].get("schedulingGates") and "status" not in stored:
                stored["spec"]["nodeName"] = ROOMY.name
                stored["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            self.scheduler.set_pod(meta["uid"], active_pod_of(read(stored, Pod)))
        elif key[0] == WORKLOAD:
            job = meta["ownerReferences"][0]["uid"]
            self.scheduler.set_grant(job, Record.of(read(stored, Stored).metadata).holding(job))

    def _delete(self, key):
        meta = self.objects[key]["metadata"]
        if meta.get("finalizers"):
            meta.setdefault("deletionTimestamp", timestamp(self.now))
            return
        del self.objects[key]
        self.scheduler.set_pod(meta["uid"], None)
        for other, each in list(self.objects.items()):
            if meta["uid"] in [owner["uid"] for owner in each["metadata"].get("ownerReferences", ())]:
                self._delete(other)
