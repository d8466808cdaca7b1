"""Short ways to write nodes, queues and jobs, and a scheduler that the lifecycle's own code asks."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from gangline.lifecycle import phases
from gangline.lifecycle.admission import admit
from gangline.lifecycle.commands import Command, Complete, Finish, Release, Shrink, StopGrowing
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.pod_sets import PodSetSpec, ResolvedPodSet
from gangline.lifecycle.record import Asking, Record
from gangline.lifecycle.supervision import preempted
from gangline.lifecycle.sync import sync_slots
from gangline.lifecycle.terms import Terms
from gangline.lifecycle.time_limits import Limits
from gangline.lifecycle.world import Settings
from gangline.model.actions import DryRun
from gangline.model.resources import POD
from gangline.model.selectors import equal_to
from gangline.scheduling import (
    ActivePod,
    Ask,
    Charge,
    Choice,
    Cohort,
    Constraints,
    Flavor,
    Node,
    Nomination,
    PodInfo,
    PodSet,
    PodTerm,
    Policy,
    Queue,
    Queues,
    Quota,
    Refusal,
    Reservation,
    ResourceGroup,
    Rules,
    Scheduler,
    Shape,
)

GPU = "nvidia.com/gpu"
HOST = "kubernetes.io/hostname"
NAMESPACE = "team"


def amounts(gpu=0, cpu=0, pods=1):
    return {name: value for name, value in {GPU: gpu, "cpu": cpu * 1000, "pods": pods}.items() if value}


def node(name, gpu=8, cpu=16, slots=110, taints=(), cordoned=False, ready=True, **labels):
    return Node(name, amounts(gpu, cpu, slots), {HOST: name, **labels}, tuple(taints), cordoned, ready)


def nodes(count, prefix="n", **like):
    return [node(f"{prefix}{number}", **like) for number in range(1, count + 1)]


def where(**labels):
    return equal_to(labels)


def near(key=HOST, **labels):
    return PodTerm(where(**labels), key, frozenset({NAMESPACE}))


def pod_info(labels=None, ports=(), affinity=(), anti_affinity=(), namespace=NAMESPACE):
    return PodInfo(namespace, labels or {}, tuple(ports), tuple(affinity), tuple(anti_affinity))


def pods(count=1, gpu=0, cpu=0, name="workers", step=0, topology=None, group="", **more):
    """A pod set. `more` takes the fields of `Constraints`, and `who`, `priority` and `placed`."""
    who, priority, placed = more.pop("who", pod_info()), more.pop("priority", 0), more.pop("placed", True)
    shape = Shape(amounts(gpu, cpu), Constraints(**more), who, priority, placed)
    return PodSet(name, shape, count, step, topology, group)


def gpus(quota=None, borrow=None, lend=None, **by_flavor):
    """GPU quota in the flavor `any`, or in the named flavors in order."""
    by_flavor = by_flavor or {"any": quota}
    return (ResourceGroup((GPU,), {name: {GPU: Quota(n, borrow, lend)} for name, n in by_flavor.items()}),)


def queue(name, quota, borrow=None, lend=None, **terms):
    return Queue(name, gpus(quota, borrow, lend) if isinstance(quota, int) else quota, **terms)


def cohort(name, quota=0, borrow=None, lend=None, **terms):
    return Cohort(name, gpus(quota, borrow, lend), **terms)


@dataclass
class Job:
    """A job's terms and its record. A set with a `step` is elastic above its first count."""

    start: Ask
    wanted: dict
    record: Record = field(default_factory=lambda: phases.first(()))

    @property
    def slots(self):
        """By serial: the pod set's name, and the charge."""
        assignments = self.record.assignments.items()
        return {
            at: (name, charge) for name, each in assignments for at, charge in each.charges(self.start.queue)
        }

    @property
    def finished(self):
        return self.record.outcome is not None

    @property
    def nomination(self):
        nominated = self.record.asking.nominated
        return nominated and nominated.nomination

    @nomination.setter
    def nomination(self, new):
        stored = replace(self.record.asking.nominated, nomination=new)
        self.record = replace(self.record, asking=Asking(stored))

    def grant(self):
        return self.record.for_scheduler(self.start.job, self.start.namespace)

    def gang(self, scheduler, now):
        """As a decision sees it, in a world of nothing but the scheduler. It sees no pods to lose."""
        start = self.start
        refused = [] if start.preempts else [(DryRun(POD, {}, 0, "a pod"), "refused")]
        world = SimpleNamespace(
            now=now,
            scheduler=scheduler,
            settings=Settings(),
            rejections=(),
            refused_dry_runs=refused,
            every=lambda *_: [],
        )
        meta = SimpleNamespace(
            uid=start.job,
            namespace=start.namespace,
            name="",
            created=start.since,
            generation=0,
            annotations={},
        )
        job = SimpleNamespace(root=start.job, meta=meta, world=world, resource=None)
        return Gang(job, self.record, {each.name: self._resolved(each) for each in start.pod_sets}, [], {})

    def _resolved(self, pod_set):
        elastic = {"minimum": pod_set.count, "hosts": pod_set.step} if pod_set.step else {}
        given = {"name": pod_set.name, "count": self.wanted[pod_set.name], "template": {"spec": {}}}
        spec = PodSetSpec(**given, **elastic, path="", pods=None, external=True)
        return ResolvedPodSet(spec, replace(pod_set, step=0), "")


class Cluster:
    """Each job is decided by the lifecycle. Pods come with their slots, and go only on `reap`."""

    def __init__(self, nodes, *members, flavors=None, **rules):
        self.rules = Rules(**{"patience": 3600} | rules)
        self.nodes = {each.name: each for each in nodes}
        self.flavors = flavors or {"any": Flavor()}
        self.members = members
        self.namespaces = {}
        self.reservations = []
        self.jobs = {}
        self.pods = {}
        self.errors = []
        self._asks = {}
        self.evicted = []
        """Every eviction so far, in order."""
        self.now = 1.0
        self.restart()

    # What happens.

    def submit(self, name, *pod_sets, queue="", priority=0, namespace=NAMESPACE, settle=True, **more):
        """`more` takes an ask's `preempts`, `limit`, `user` and `replaces`."""
        self.now += 0.001
        start = Ask(name, namespace, pod_sets, queue, priority, self.now, **more)
        self.jobs[name] = Job(
            start, {each.name: each.count for each in pod_sets}, phases.first((), start.user)
        )
        self.hear(name)
        if settle:
            self.settle()
        return self.state(name)

    def scale(self, name, settle=True, **wanted):
        self.now += 0.001
        self.jobs[name].wanted.update(wanted)
        self.hear(name)
        if settle:
            self.settle()

    def delete(self, *names, linger=False):
        for name in names:
            del self.jobs[name]
            self.scheduler.set_ask(name, None)
            self.scheduler.set_grant(name, None)
            if not linger:
                self._remove_pods(name)
        self.settle()

    def finish(self, name):
        """The job is over, but keeps its pods."""
        self._command(name, lambda gang: [Finish(True, ""), Complete(gang.slots())])
        self.settle()

    def lose(self, name, node_name):
        """One of the job's pods on that node is gone, and its slot with it."""
        serial = next(at for at, (_, charge) in self.jobs[name].slots.items() if charge.node == node_name)
        self.set_pod(f"{name}-{serial}", None)
        self._command(name, lambda gang: [Shrink([serial])])

    def reap(self, *names):
        """The pods that have lost their slots go: these jobs', or everyone's."""
        for name in names or {self.pods[uid].slot[0] for uid in self.lingering()}:
            self._remove_pods(name)
        self.settle()

    def wait(self, seconds):
        self.now += seconds
        self.settle()

    def unmanaged_pod(self, uid, node_name, gpu=0, cpu=0, who=None, **more):
        self.set_pod(uid, ActivePod(Charge(node_name, amounts(gpu, cpu), who or pod_info()), **more))

    def set_pod(self, uid, pod):
        _put(self.pods, uid, pod)
        self.scheduler.set_pod(uid, pod)

    def set_node(self, name, new):
        _put(self.nodes, name, new)
        self.scheduler.set_node(name, new)

    def set_namespace(self, name, **labels):
        self.namespaces[name] = labels
        self.scheduler.set_namespace(name, labels)

    def reserve(self, name, starts_in, lasts, nodes, queues=()):
        """`nodes` are whole, unless it maps each to the GPUs that are reserved of it."""
        room = {n: {GPU: nodes[n]} if isinstance(nodes, dict) else None for n in nodes}
        start = self.now + starts_in
        self.reservations = [
            *self.reservations,
            Reservation(name, start, start + lasts, room, frozenset(queues)),
        ]
        self.scheduler.set_reservations(self.reservations)
        self.settle()

    def set_queues(self, *members):
        self.members = members
        queues = tuple(each for each in members if isinstance(each, Queue))
        cohorts = tuple(each for each in members if not isinstance(each, Queue))
        self.scheduler.set_queues(Queues(queues, cohorts, self.flavors))

    def restart(self):
        """A new scheduler, told only what is stored."""
        self.scheduler = Scheduler(self.rules, lambda ask, error: self.errors.append((ask.job, error)))
        self.set_queues(*self.members)
        self.scheduler.set_reservations(self.reservations)
        for name, each in self.nodes.items():
            self.scheduler.set_node(name, each)
        for name, labels in self.namespaces.items():
            self.scheduler.set_namespace(name, labels)
        for uid, pod in self.pods.items():
            self.scheduler.set_pod(uid, pod)
        for name, job in self.jobs.items():
            self.scheduler.set_grant(name, job.grant())
        for name in self.jobs:
            self.hear(name)

    def settle(self):
        for _ in range(200):
            if self.scheduler.due > self.now:
                return
            for name in sorted(self.scheduler.run_pass(self.now)):
                self.hear(name)
        raise AssertionError("The scheduler does not come to rest.")

    # What is so.

    @property
    def running(self):
        return {name for name, job in self.jobs.items() if job.record.grant}

    @property
    def victims(self):
        return [each.job for each in self.evicted]

    def state(self, name):
        """`running`, `nominated`, or the cause of the job's refusal."""
        if name in self.running:
            return "running"
        verdict = self.scheduler.verdict(name)
        return "nominated" if isinstance(verdict, Nomination) else verdict and verdict.cause

    def placed(self, name, pod_set=None):
        slots = self.jobs[name].slots.values()
        return sorted(charge.node for each, charge in slots if pod_set in (None, each))

    def choice(self, name, pod_set="workers") -> Choice:
        return self.jobs[name].record.assignments[pod_set].choice

    def refusal(self, name):
        verdict = self.scheduler.verdict(name)
        assert isinstance(verdict, Refusal), verdict
        return verdict

    def lingering(self):
        return [
            uid
            for uid, pod in self.pods.items()
            if pod.slot and not (pod.slot[0] in self.jobs and pod.slot[1] in self.jobs[pod.slot[0]].slots)
        ]

    # Deciding a job.

    def hear(self, name):
        """Decide the job until its record stands, telling the scheduler each time."""
        before = None
        while (job := self.jobs.get(name)) and before != (before := job.record):
            self.decide(job)
            self.scheduler.set_grant(name, job.grant())
            self.scheduler.set_ask(name, self._asks[name], job.nomination)
            for serial, (_, charge) in job.slots.items():
                self.set_pod(f"{name}-{serial}", ActivePod(charge, (name, serial)))

    def decide(self, job):
        name, start = job.start.job, job.start
        gang, terms = (
            job.gang(self.scheduler, self.now),
            Terms(
                0,
                queue=start.queue,
                priority=start.priority,
                limits=Limits(start.limit, grace=0),
                replaces=start.replaces,
            ),
        )
        if commands := [
            each for each in preempted(gang, terms) if job.record.grant and isinstance(each, Command)
        ]:
            for victim, _ in self.scheduler.preemptions(name):
                self.evicting(job, victim)
            gang = phases.after(gang, commands)
        # A job that was evicted asks again only when its old pods have gone.
        leaving = not gang.record.grant and any(
            pod.slot and pod.slot[0] == name for pod in self.pods.values()
        )
        stops = [Release()] if leaving else [StopGrowing()] if job.finished else []
        admission = admit(gang if stops else sync_slots(gang, ()), terms, stops)
        if admission.record.serial > job.record.serial:
            self.accepting(self.scheduler.verdict(name))
        job.record, self._asks[name] = admission.record, admission.ask
        if queue := self.scheduler.queues.get(start.queue):
            job.record = replace(
                job.record, grant=(grant := job.record.grant) and replace(grant, cohort=queue.parent)
            )

    def accepting(self, offer):
        pass

    def evicting(self, job, victim):
        if victim.attempt == job.record.attempt.number and job.slots.keys() & (victim.serials or job.slots):
            self.evicted.append(victim)

    def _command(self, name, commands_for):
        gang = self.jobs[name].gang(self.scheduler, self.now)
        self.jobs[name].record = phases.after(gang, commands_for(gang)).record
        self.hear(name)

    def _remove_pods(self, name):
        for uid in self.lingering():
            if self.pods[uid].slot[0] == name:
                self.set_pod(uid, None)
        self.hear(name)


def crowded(cluster_nodes, *sizes, quota=99):
    """A queue that preempts lower priorities, running `low1`, `low2` and so on with a pod of each size."""
    cluster = Cluster(cluster_nodes, queue("q", quota, within_queue=Policy.LOWER))
    for number, size in enumerate(sizes, 1):
        assert cluster.submit(f"low{number}", pods(1, gpu=size), queue="q") == "running"
    return cluster


def _put(mapping, key, value):
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def table(names, cases):
    """Parametrize a test by a mapping from what each case shows to its values."""
    return pytest.mark.parametrize(names, cases.values(), ids=cases.keys())
