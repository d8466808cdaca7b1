"""Short ways to write nodes, queues and jobs, and a stand-in for the controller that drives a scheduler."""

from dataclasses import dataclass, field

import pytest
from msgspec.structs import replace

from gangline.model.selectors import equal_to
from gangline.scheduling import (
    ActivePod,
    Ask,
    Charge,
    Choice,
    Cohort,
    Constraints,
    Flavor,
    Grant,
    Node,
    Nomination,
    Offer,
    PodInfo,
    PodSet,
    PodTerm,
    Policy,
    Purpose,
    Queue,
    Queues,
    Quota,
    Refusal,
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
    """What the controller stores of a job. A set with a `step` is elastic above its first count."""

    start: Ask
    wanted: dict
    slots: dict = field(default_factory=dict)
    """By serial: the pod set's name, and the charge."""
    choices: dict = field(default_factory=dict)
    serial: int = 1
    cohort: str = ""
    attempt: int = 0
    granted: float | None = None
    growing: float | None = None
    finished: bool = False
    nomination: tuple | None = None
    """The ask that was answered, and the claim."""

    def serials(self, name):
        return [serial for serial, (pod_set, _) in self.slots.items() if pod_set == name]

    def grant(self):
        if self.granted is None:
            return None
        spare = []
        for each in (each for each in self.start.pod_sets if each.step):
            extra = self.serials(each.name)[each.count :]
            spare += [tuple(extra[at : at + each.step]) for at in range(0, len(extra), each.step)][::-1]
        start, slots = self.start, {serial: charge for serial, (_, charge) in self.slots.items()}
        return Grant(
            start.job, slots, self.serial, self.attempt, start.queue, start.priority, start.since,
            self.granted, tuple(spare), self.finished, self.cohort,
        )  # fmt: skip

    def ask(self, now):
        start = replace(self.start, serial=self.serial)
        if self.finished:
            return None
        if self.granted is None:
            sets = tuple(replace(each, step=0) for each in start.pod_sets if each.count)
            return replace(start, pod_sets=sets)
        if lost := self._lacking({each.name: each.count for each in start.pod_sets}):
            sets = tuple(replace(each, step=0) for each in lost)
            return replace(start, pod_sets=sets, purpose=Purpose.REPAIR)
        more = self._lacking(self.wanted)
        self.growing = (self.growing or now) if more else None
        return replace(start, pod_sets=more, purpose=Purpose.GROW, since=self.growing) if more else None

    def _lacking(self, counts):
        return tuple(
            replace(each, count=counts[each.name] - have, choice=self.choices[each.name] if have else None)
            for each in self.start.pod_sets
            if (have := len(self.serials(each.name))) < counts[each.name]
        )


class Cluster:
    """Stores offers and claims, and evicts victims, as the controller does. Their pods go only on `reap`."""

    def __init__(self, nodes, *members, flavors=None, **rules):
        self.rules = Rules(**{"patience": 3600} | rules)
        self.nodes = {each.name: each for each in nodes}
        self.flavors = flavors or {"any": Flavor()}
        self.members = members
        self.namespaces = {}
        self.jobs = {}
        self.pods = {}
        self.errors = []
        self.evicted = []
        """Every eviction so far, in order."""
        self.now = 1.0
        self.restart()

    # What happens.

    def submit(self, name, *pod_sets, queue="", priority=0, namespace=NAMESPACE, settle=True, preempts=True):
        self.now += 0.001
        start = Ask(name, namespace, pod_sets, queue, priority, self.now, preempts=preempts)
        self.jobs[name] = Job(start, {each.name: each.count for each in pod_sets})
        self._ask(name)
        if settle:
            self.settle()
        return self.state(name)

    def scale(self, name, settle=True, **wanted):
        self.now += 0.001
        self.jobs[name].wanted.update(wanted)
        self._ask(name)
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
        self.jobs[name].finished = True
        self._store(name)
        self.settle()

    def lose(self, name, node_name):
        """One of the job's pods on that node is gone, and its slot with it."""
        job = self.jobs[name]
        serial = next(serial for serial, (_, charge) in job.slots.items() if charge.node == node_name)
        del job.slots[serial]
        self.set_pod(f"{name}-{serial}", None)
        self._store(name)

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

    def set_queues(self, *members):
        self.members = members
        queues = tuple(each for each in members if isinstance(each, Queue))
        cohorts = tuple(each for each in members if not isinstance(each, Queue))
        self.scheduler.set_queues(Queues(queues, cohorts, self.flavors))

    def restart(self):
        """A new scheduler, told only what is stored."""
        self.scheduler = Scheduler(self.rules, lambda ask, error: self.errors.append((ask.job, error)))
        self.set_queues(*self.members)
        for name, each in self.nodes.items():
            self.scheduler.set_node(name, each)
        for name, labels in self.namespaces.items():
            self.scheduler.set_namespace(name, labels)
        for uid, pod in self.pods.items():
            self.scheduler.set_pod(uid, pod)
        for name in self.jobs:
            self._store(name)

    def settle(self):
        for _ in range(200):
            if self.scheduler.due > self.now:
                return
            for name in sorted(self.scheduler.decide(self.now)):
                self.hear(name)
        raise AssertionError("The scheduler does not come to rest.")

    # What is so.

    @property
    def running(self):
        return {name for name, job in self.jobs.items() if job.granted is not None}

    @property
    def victims(self):
        return [each.victim.job for each in self.evicted]

    def state(self, name):
        """`running`, `claiming`, or the cause of the job's refusal."""
        if name in self.running:
            return "running"
        verdict = self.scheduler.verdict(name)
        return "claiming" if isinstance(verdict, Nomination) else verdict and verdict.cause

    def placed(self, name, pod_set=None):
        slots = self.jobs[name].slots.values()
        return sorted(charge.node for each, charge in slots if pod_set in (None, each))

    def choice(self, name, pod_set="workers") -> Choice:
        return self.jobs[name].choices[pod_set]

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

    # The controller's part.

    def hear(self, name):
        if not (job := self.jobs.get(name)):
            return
        for eviction in self.scheduler.preemptions(name):
            self.evict(job, eviction)
        ask = job.ask(self.now)
        match self.scheduler.verdict(name) if ask and self.scheduler.asked(name) == ask else None:
            case Offer() as offer:
                self.accept(job, offer)
            case Nomination() as nomination:
                job.nomination = ask, nomination
            case Refusal():
                job.nomination = None
        self._store(name)

    def accept(self, job, offer):
        if job.granted is None:
            job.attempt, job.granted = job.attempt + 1, self.now
        job.growing = None
        shapes = {each.name: each.shape for each in offer.ask.pod_sets}
        for each in offer.placements:
            shape, job.choices[each.pod_set] = shapes[each.pod_set], each.choice
            for node_name in each.nodes:
                charge = Charge(
                    node_name, shape.requests, shape.pod_info, offer.ask.queue, each.choice.flavors
                )
                job.slots[job.serial] = each.pod_set, charge
                job.serial += 1

    def evict(self, job, eviction):
        victim = eviction.victim
        taken = job.slots.keys() & (victim.serials or job.slots)
        if victim.attempt == job.attempt and taken:
            self.evicted.append(eviction)
            job.slots = {serial: slot for serial, slot in job.slots.items() if serial not in taken}
            job.granted = job.granted if victim.serials else None

    def _store(self, name):
        job = self.jobs[name]
        queue = self.scheduler.queues.get(job.start.queue)
        job.cohort = queue.parent if queue else job.cohort
        self.scheduler.set_grant(name, job.grant())
        self._ask(name)
        for serial, (_, charge) in job.slots.items():
            self.set_pod(f"{name}-{serial}", ActivePod(charge, (name, serial)))

    def _ask(self, name):
        job = self.jobs[name]
        # A job that was taken back asks again only when its old pods have gone.
        leaving = job.granted is None and any(pod.slot and pod.slot[0] == name for pod in self.pods.values())
        ask = None if leaving else job.ask(self.now)
        if job.nomination and job.nomination[0] != ask:
            job.nomination = None
        self.scheduler.set_ask(name, ask, job.nomination and job.nomination[1])

    def _remove_pods(self, name):
        for uid in self.lingering():
            if self.pods[uid].slot[0] == name:
                self.set_pod(uid, None)
        if name in self.jobs:
            self._ask(name)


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
