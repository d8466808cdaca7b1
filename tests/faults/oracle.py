"""The promise, checked from what the server stores and with none of the controller's own arithmetic."""

import json
from collections import Counter, defaultdict

from msgspec.structs import replace

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.lifecycle.record import RECORD_ANNOTATION
from gangline.lifecycle.slots import SLOT_ANNOTATION
from gangline.model.association import JOB_LABEL
from gangline.model.resources import JOB, NODE, POD
from tests.builders import GPU
from tests.faults.gpus import capacity_of, gpus_of, node_of
from tests.stories.storage import ZONE
from tests.virtual.clock import Broken
from tests.virtual.objects import (
    has_ended,
    holds,
    is_gated,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    uid_of,
)

UNQUEUED = "unqueued"
"""The namespace whose pods have no gate. They may pass a quota, and no other job may for their sake."""


class Grant:
    def __init__(self, workload):
        record = json.loads(workload["metadata"]["annotations"][RECORD_ANNOTATION])
        self.workload, self.charged = uid_of(workload), namespace_of(workload) == UNQUEUED
        grant = record.get("grant", {})
        self.adopted = record.get("attempt", {}).get("adopted", False)
        self.recovering = record.get("phase") == "Recovering"
        self.after_the_fact = grant.get("unqueued", False)
        """Whether it only charges for a pod that had its room already, and so gives out nothing."""
        self.queue, self.wait = grant.get("queue", ""), record.get("wait")
        self.seen, self.serial = record.get("attempt", {}).get("seen_below", 0), record.get("serial", 1)
        self.slots = {
            slot[1]: ("".join(slot[3:4]), each["requests"].get(GPU, 0))
            for each in grant.get("assignments", {}).values()
            for slot in each.get("slots", ())
            if slot[2:3] == [True]
        }
        """The node and GPUs of each slot that holds room, by serial."""


def job_of(pod):
    return pod["metadata"].get("labels", {}).get(JOB_LABEL)


def slot_of(pod):
    return json.loads(pod["metadata"].get("annotations", {}).get(SLOT_ANNOTATION, "{}"))


def is_head(pod):
    return labels_of(pod).get("ray.io/node-type") == "head"


def is_over(job):
    status = job.get("status", {})
    said = status.get("phase", status.get("jobDeploymentStatus")) in ("Succeeded", "Complete", "Failed")
    return said or holds(job, "Succeeded", "Complete", "Completed", "Failed")


def _as_cluster(service, cluster):
    """Each of a service's is held to all that a RayCluster is."""
    [group] = cluster["spec"]["workerGroupSpecs"]
    own = {"name": name_of(cluster), "uid": uid_of(cluster), "resource": RAY_CLUSTER, "kind": "serving"}
    return replace(
        service, **own, size=group["replicas"], least=group["minReplicas"] * (service.kind != "gradual")
    )


def require(kept, message):
    if not kept:
        raise Broken(message)


class Oracle:
    """Once a dead controller's write has landed, nothing is `fenced`, and only the end is judged."""

    def __init__(self, server, story, fenced=True):
        self._server, self._story, self.fenced = server, story, fenced
        self._grants = {}
        self._last = {}
        """As `_grants`, but a deleted Workload stays: nobody can be expected to know of that at once."""
        self._over = {}
        """The RayClusters that there were when each job finished."""
        self._unforeseen = set()
        """Until the controller hears of a pod only its slot stands for it. These pods' slots were deleted."""
        self._live = {}
        """The job, slot, node and GPUs of each of Gangline's pods that is let in and has not ended."""
        self._disowned = set()
        """Plain pods whose Workload was deleted, and that have no queue to be charged to."""
        self._ran = set()
        self._first_slots = {}
        """How many slots each job had in its first record."""
        self.unheard = {}
        """The pods that the controller has let in and not yet heard of, with the version that did it."""

    # After every change.

    def changed(self, plural, old, new):
        if plural == "workloads" and old and is_terminating(old):
            return  # It was as good as gone when its deletion began.
        if plural == "workloads" and new and not is_terminating(new):
            if not old or old["metadata"]["annotations"] != new["metadata"]["annotations"]:
                before = self._grants.get(owner_of(new))
                self._grants[owner_of(new)] = self._last[owner_of(new)] = grant = Grant(new)
                if not old and (grant.adopted or owner_of(new) not in self._first_slots):
                    self._first_slots[owner_of(new)] = len(grant.slots)
                forgets = before and grant.serial < before.serial
                require(
                    not forgets, f"runs twice: {name_of(new)} forgets pods, and would use their names again"
                )
                if self.fenced and grant.slots.items() - (before.slots.items() if before else set()):
                    self._check_room()
        elif plural == "workloads":
            del self._grants[owner_of(old)]
            self._unforeseen.update(
                uid for uid in self.unheard if self._live.get(uid, [0])[0] == owner_of(old)
            )
        elif plural == "pods" and old and new and job_of(old) and not job_of(new):
            self._live.pop(uid_of(new), None)
            self._disowned.add(uid_of(new))
        elif plural == "pods" and job_of(new or old):
            # The server binds no pod that is being deleted.
            if not new or has_ended(new) or (is_terminating(new) and not new["spec"].get("nodeName")):
                self._live.pop(uid_of(old), None)
            elif not is_gated(new) and uid_of(new) not in self._live:
                self._let_in(new)
            elif uid_of(new) in self._live and job_of(new) == uid_of(new):  # It may have been charged anew.
                self._live[uid_of(new)] = job_of(new), slot_of(new), node_of(new), gpus_of(new)
        elif new and plural != "pods" and is_over(new):
            self._story.ended.add(name_of(new))
            self._over.setdefault(uid_of(new), set(map(uid_of, self._server.all(RAY_CLUSTER))))

    def _let_in(self, pod):
        job = job_of(pod)
        ref = slot_of(pod)
        if namespace_of(pod) == UNQUEUED:
            return
        if ref.get("serial") == 0:
            return  # Another operator's, which is labelled only to be deleted.
        if self.fenced:
            self._check_pod(pod, ref)
            self._check_order(pod)
        self._live[uid_of(pod)] = job, ref, node_of(pod), gpus_of(pod)
        if job not in self._grants:
            self._unforeseen.add(uid_of(pod))
        elif self.fenced:
            self._check_room()

    def _check_pod(self, pod, ref):
        job, name = job_of(pod), name_of(pod)
        grant, serial = self._last.get(job), ref.get("serial")
        slot = grant and grant.slots.get(serial)
        require(slot == (node_of(pod), gpus_of(pod)), f"no grant: pod {name} has no stored slot, but {slot}")
        if ref.get("ours", True):
            # A RayJob's cluster may outlast it, and is looked after until then.
            lasts = owner_of(pod) in self._over.get(job, [owner_of(pod)])
            require(lasts, f"runs twice: pod {name} is of a job that has finished")
            slot = grant.workload, serial
            require(slot not in self._ran or serial >= grant.seen, f"runs twice: pod {name} was made again")
            self._ran.add(slot)
        for other, its, *_ in self._live.values():
            require((other, its["serial"]) != (job, serial), f"runs twice: pod {name} shares its slot")
            earlier = other == job and its["attempt"] != ref["attempt"]
            require(not earlier, f"runs twice: pod {name} meets a pod of another attempt")

    def _check_order(self, pod):
        job = next((each for each in self._story.jobs.values() if each.uid == job_of(pod)), None)
        if job and job.after:
            ended = job.after in self._story.ended or not any(
                name_of(each) == job.after and not is_over(each) and not is_terminating(each)
                for resource in self._story.resources
                for each in self._server.all(resource)
            )
            require(ended, f"too early: {job.name} runs, and {job.after} has not ended")

    def _held(self):
        """The GPUs on each node and in each queue: the union of the slots and the pods."""
        slots = {
            (job, serial, node): (grant.queue, gpus)
            for job, grant in self._grants.items()
            if job in self._server.uids and not grant.after_the_fact
            for serial, (node, gpus) in grant.slots.items()
        }
        for uid, (job, ref, node, gpus) in self._live.items():
            if uid not in self._unforeseen:
                slots[job, ref["serial"], node] = ref.get("queue", ""), gpus
        nodes, queues = Counter(), Counter()
        for (_, _, node), (queue, gpus) in slots.items():
            nodes[node] += gpus
            queues[self._story.pool(queue)] += gpus
        return nodes, queues

    def _check_room(self):
        nodes, queues = self._held()
        for node in self._server.all(NODE):
            held = nodes[name_of(node)]
            require(held <= capacity_of(node), f"exceeded: node {name_of(node)} has given {held} GPUs")
        for pool, quota in self._story.quotas.items():
            require(queues[pool] <= quota, f"exceeded: the quota of {pool} has given {queues[pool]} GPUs")

    # Once the faults have stopped and the cluster is quiet.

    def standing(self):
        return self._server.all(POD), {job: grant.slots for job, grant in self._grants.items()}

    def anyone_waits(self):
        return any(grant.wait and "refusal" in grant.wait for grant in self._grants.values())

    def at_rest(self, free):
        """`free` has the GPUs that are left on each node that takes pods."""
        self._check_room()
        pods = defaultdict(list)
        for pod in self._charged():
            if is_terminating(pod):  # As for any job that is deleted, only the pod says whose quota it holds.
                ref = slot_of(pod)
                require(ref.get("queue", "b") == "b", f"uncounted: pod {name_of(pod)} says {ref}")
                continue
            grant = self._grants.get(uid_of(pod))
            held = grant and (grant.queue, *grant.slots.values())
            require(
                held == ("b", (node_of(pod), gpus_of(pod))),
                f"uncounted: pod {name_of(pod)} is charged {held}",
            )
        left = self._disowned | set(map(uid_of, filter(self._is_left_on_a_dead_node, self._server.all(POD))))
        for pod in (each for each in self._server.all(POD) if namespace_of(each) != UNQUEUED):
            if job_of(pod) and not has_ended(pod) and not is_gated(pod) and uid_of(pod) not in left:
                running = pod["status"]["phase"] == "Running" and not is_terminating(pod)
                require(running, f"partial: pod {name_of(pod)} does not run")
                queue, owners = slot_of(pod).get("queue", ""), self._story.reserved().get(node_of(pod))
                # One that is charged once the reservation has begun only makes way when it is asked to.
                charged = job_of(pod) in self._grants and self._grants[job_of(pod)].after_the_fact
                require(
                    owners is None or queue in owners or charged,
                    f"intrudes: pod {name_of(pod)} is on a reserved node",
                )
                pods[job_of(pod)].append(pod)
        for job, grant in self._grants.items():
            if grant.charged:
                require(
                    not grant.slots or job in map(uid_of, self._charged()),
                    f"leak: {job} is charged for no pod",
                )
                continue
            seated = {self._live[uid_of(pod)][1]["serial"] for pod in pods[job]}
            require(seated <= grant.slots.keys(), f"no grant: {job} has pods outside its slots")
            # A wrapper keeps all its room until it has finished, for its next try.
            jobs = self._story.jobs.values()
            keeps = any(each.uid == job and each.kind == "wrapped-job" and each.succeeded for each in jobs)
            require(
                (keeps and seated) or seated == grant.slots.keys(),
                f"leak: {job} holds room with no pod in it",
            )
        for job in (each for each in self._story.jobs.values() if not left & each.holders(self._server)):
            if job.resource.kind == "RayService" and not job.suspended:
                for cluster in (each for each in self._server.all(RAY_CLUSTER) if owner_of(each) == job.uid):
                    self._check_job(_as_cluster(job, cluster), cluster, pods[uid_of(cluster)], free)
            elif (
                stored := self._server.find(*job.address)
            ) or job.kind != "pod":  # A pod may go, as any does.
                self._check_job(
                    job, stored, [pod for uid in job.holders(self._server) for pod in pods[uid]], free
                )

    def _is_left_on_a_dead_node(self, pod):
        """One that is only charged is never deleted by force."""
        is_charged = job_of(pod) == uid_of(pod) and "ungated" not in slot_of(pod)
        node = self._server.find(NODE, "", node_of(pod))
        return is_charged and is_terminating(pod) and node and not holds(node, "Ready")

    def _charged(self):
        return [pod for pod in self._server.all(POD, UNQUEUED) if node_of(pod) and not has_ended(pod)]

    def _check_ray_job(self, job, status, pods):
        heads = [pod for pod in pods if is_head(pod)]
        require(len(heads) == 1, f"partial: {job.name} has {len(heads)} heads")
        runs = self._story.ray.has_job(heads[0]) and status["jobDeploymentStatus"] == "Running"
        require(
            runs and status.get("jobStatus") == "RUNNING",
            f"leak: {job.name} holds room and does not run: {status}",
        )

    def _check_job(self, job, stored, pods, free):
        if job.suspended or is_over(stored):
            # A training job's other ranks may outlive its verdict.
            require(not pods or job.resource.group == "kubeflow.org", f"leak: {job.name} keeps its pods")
            require(not pods or is_over(stored), f"leak: {job.name} is suspended and keeps its pods")
            return
        done = [pod for pod in self._server.all(POD) if job_of(pod) == job.uid and has_ended(pod)]
        workers = sum(gpus_of(pod) > 0 for pod in pods)
        prepared = self._server.find(JOB, job.namespace, f"{job.name}-prepare-0")
        if job.kind == "staged" and not (prepared and is_over(prepared)):
            require(not workers, f"too early: {job.name} holds GPUs before its first stage has ended")
            require(
                pods or self._grants[job.uid].wait, f"partial: {job.name} lacks pods and does not say why"
            )
            return
        if job.kind in ("jobset", "mpi") and not job.succeeded:
            require(len(pods) - workers == bool(pods), f"partial: {job.name} has workers and no driver")
        # What a job had lost before it was adopted is taken for growth, which may wait.
        adopted_in_part = 0 < self._first_slots.get(job.uid, 0) < job.inherited
        if job.resource.kind == "RayCluster" and not adopted_in_part:
            require(len(pods) - workers == bool(pods), f"partial: {job.name} has workers and not one head")
        if job.resource.kind == "RayJob" and pods:
            self._check_ray_job(job, stored["status"], pods)
        # Of an autoscaled cluster's workers, only those that are named go.
        require(
            workers <= job.size or job.kind in ("scaling", "serving"),
            f"runs twice: {job.name} has {workers} pods for {job.size}",
        )
        if job.succeeded and (pods or done):
            return  # How many it still needs is its kind's business.
        # A StatefulSet or a service that has started keeps the pods that it has, however long one waits.
        serves_on = (
            job.kind in ("stateful", "serving")
            and job.uid in self._grants
            and self._grants[job.uid].recovering
        )
        # So does one whose Workload was deleted, and whose pods are now charged one by one.
        serves_on = serves_on or (job.kind == "stateful" and all(job_of(e) == uid_of(e) for e in pods))
        require(
            not pods or workers >= job.least or adopted_in_part or serves_on,
            f"partial: {job.name} has {workers} pods of {job.least}",
        )
        if workers >= job.size:
            return
        grant = next(
            (each for each in map(self._grants.get, job.holders(self._server)) if each and each.wait), None
        )
        require(grant, f"partial: {job.name} lacks pods and does not say why")
        if grant.wait["reason"] in ("UserLimit", "Replaced"):
            return
        if grant.wait["reason"] == "WaitingForPredecessors":
            before = self._story.jobs.get(job.after)
            stored = before and self._server.find(*before.address)
            # With no controller there to see it, a job that never ran may go without a trace.
            unknown = not stored and "no such job" in grant.wait["message"]
            require(unknown or (stored and not is_over(stored)), f"leak: {job.name} waits for {job.after}")
            return
        if any(each.wait and each.wait.get("refusal", {}).get("held") for each in self._grants.values()):
            return  # Room that is held for one job is rightly kept from others.
        lacking, pool = job.size - workers, self._story.pool(job.queue)
        held, nodes = self._held()[0], {name_of(each): each for each in self._server.all(NODE)}
        open_to_it = (name for name in free if job.queue in self._story.reserved().get(name, [job.queue]))
        usable = (name for name in open_to_it if job.zone in ("", labels_of(nodes[name])[ZONE]))
        room = (min(free[name], capacity_of(nodes[name]) - held[name]) for name in usable)
        fits = sum(gpus // job.gpus for gpus in room) >= lacking
        charged = sum(map(gpus_of, self._charged())) * (pool == self._story.pool("b"))
        allowed = not pool or self._held()[1][pool] + charged + lacking * job.gpus <= self._story.quotas[pool]
        require(not (fits and allowed), f"leak: {job.name} fits, and waits: {grant.wait['message']}")
