"""The scheduler alone, on a large cluster whose jobs all differ: `python -m benchmarks.core`.

Times are CPU times, and most are the median of several trials. Every case runs in a process of its own.
"""

import argparse
import gc
import resource
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count, pairwise
from random import Random

from msgspec.structs import replace

from gangline.scheduling import (
    ActivePod,
    Ask,
    Charge,
    Durations,
    Flavor,
    Forecast,
    Grant,
    Node,
    Nomination,
    Offer,
    PodInfo,
    PodSet,
    Policy,
    Queue,
    Queues,
    Quota,
    Refusal,
    ResourceGroup,
    Rules,
    Scheduler,
    Shape,
    UserRules,
)

GPU = "nvidia.com/gpu"
QUEUES, USERS, NAMESPACES = 10, 200, 20
HOUR = 3600
NOW = 100.0 * HOUR

Figures = Iterator[tuple[str, float]]


class Site:
    """Nodes of 16 GPUs, each with ten running pods of one GPU, and two jobs waiting for each node.

    A running job has five pods, on nodes drawn at random. One that waits has 1 to 32 pods of 8 or 16 GPUs.
    Every job has its own CPU, memory and time limit. Users take turns in each queue, and have limits there.
    """

    def __init__(self, size: int, overdue: bool, queues: int = QUEUES) -> None:
        self.scheduler = scheduler = Scheduler(Rules())
        self.longest = 0.0
        """The most milliseconds for which the scheduler would have kept the event loop."""
        self._numbers, self._random = count(), (random := Random(0))
        room = {GPU: 16, "cpu": 128_000, "memory": 2**41, "pods": 110}
        nodes = [f"node-{number}" for number in range(size)]
        for name in nodes:
            scheduler.set_node(name, Node(name, room, {"kubernetes.io/hostname": name}))
        quotas = {name: Quota(value * size) for name, value in room.items()}
        groups = (ResourceGroup(tuple(room), {"any": quotas}),)
        users = UserRules(fair=True, max_resources={GPU: 4 * size}, max_waiting=500)
        policies = Queue("", groups, "all", within_queue=Policy.LOWER, reclaim=Policy.LOWER, users=users)
        members = tuple(replace(policies, name=f"queue-{number}") for number in range(queues))
        scheduler.set_queues(Queues(members, flavors={"any": Flavor()}))
        seats = random.sample(nodes * 10, 10 * size)
        self.running = []
        for first in range(0, len(seats), 5):
            ask = self.ask(5, 1, queue=first // 5 % queues)
            self._hold(ask, seats[first : first + 5], granted=NOW - HOUR * random.random())
            self.running.append(ask.job)
        for _ in range(2 * size):
            ask = self.ask(random.randint(1, 32), random.choice((8, 16)), random.randrange(queues))
            self.submit(replace(ask, since=NOW - HOUR * (8 if overdue else 1) * random.random()))

    def ask(self, pods: int, gpus: int, queue: int = 0, priority: int = 0) -> Ask:
        job, random = f"job-{next(self._numbers):06}", self._random
        user = random.randrange(USERS)
        namespace, limit = f"team-{user % NAMESPACES}", 60 * random.randint(61, 24 * 60)
        cpu, memory = random.randint(2000, 6000) * gpus, random.randint(2**13, 2**15) * 2**20 * gpus
        requests = {GPU: gpus, "cpu": cpu, "memory": memory, "pods": 1}
        workers = PodSet("workers", Shape(requests, pod_info=PodInfo(namespace, {"job": job})), pods)
        return Ask(job, namespace, (workers,), f"queue-{queue}", priority, NOW, user=f"u{user}", limit=limit)

    def submit(self, ask: Ask) -> None:
        self.scheduler.set_ask(ask.job, ask)

    def step(self, action: Callable[..., object], *arguments: object) -> None:
        """Something that the controller does without returning to its event loop."""
        self.longest = max(self.longest, _ms(action, *arguments))

    def settle(self) -> None:
        while self.scheduler.due <= NOW:
            self.step(self.scheduler.run_slice, NOW)

    def answer(self, ask: Ask) -> None:
        self.submit(ask)
        while not self.scheduler.verdict(ask.job, restated=False):
            self.step(self.scheduler.run_slice, NOW)

    def accept(self, ask: Ask) -> None:
        offer = self.scheduler.verdict(ask.job)
        assert isinstance(offer, Offer), offer
        self._hold(ask, offer.placements[0].nodes, NOW)
        self.scheduler.set_ask(ask.job, None)

    def end(self, job: str) -> None:
        self.scheduler.set_ask(job, None)
        grant = self.scheduler.grants.get(job)
        self.scheduler.set_grant(job, None)
        for serial in grant.slots if grant else ():
            self.scheduler.set_pod(f"{job}-{serial}", None)

    def _hold(self, ask: Ask, nodes: Iterable[str], granted: float) -> None:
        shape = ask.pod_sets[0].shape
        flavors = dict.fromkeys(shape.requests, "any")
        slots = dict(
            enumerate(Charge(node, shape.requests, shape.pod_info, ask.queue, flavors) for node in nodes)
        )
        terms = {"user": ask.user, "limit": ask.limit, "namespace": ask.namespace}
        grant = Grant(ask.job, slots, len(slots), 1, ask.queue, ask.priority, ask.since, granted, **terms)
        self.scheduler.set_grant(ask.job, grant)
        for serial, slot in slots.items():
            self.scheduler.set_pod(f"{ask.job}-{serial}", ActivePod(slot, (ask.job, serial)))


def _ms(action: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    action(*arguments)
    return (time.process_time() - start) * 1000


def _admissions(site: Site) -> Figures:
    """Gangs that arrive behind the backlog, and are decided one at a time."""
    deciding, in_all, admitted = [], [], []
    for _ in range(5):
        asks = [site.ask(5, 1, queue=number % QUEUES) for number in range(len(site.scheduler.nodes) // 25)]
        decided = stored = 0.0
        for ask in asks:
            decided += _ms(site.submit, ask) + _ms(site.settle)
            stored += _ms(site.accept, ask) + _ms(site.settle)
        deciding.append(len(asks) / decided * 1000)
        in_all.append(len(asks) / (decided + stored) * 1000)
        admitted += asks
    for ask in admitted:
        site.end(ask.job)
    site.settle()
    yield "Gangs of 5 admitted a second", statistics.median(deciding)
    yield "The same, with each grant and its pods entered", statistics.median(in_all)


def _answer_ms(site: Site, make: Callable[[], Ask], expected: type) -> float:
    times = []
    for ask in (make() for _ in range(3)):
        site.settle()
        times.append(_ms(site.answer, ask))
        assert isinstance(site.scheduler.verdict(ask.job), expected), site.scheduler.verdict(ask.job)
        site.end(ask.job)
    site.settle()
    return statistics.median(times)


def _answers(site: Site) -> Figures:
    yield "A gang of 1,000 pods placed, ms", _answer_ms(site, partial(site.ask, 1000, 1), Offer)
    for what, pods, gpus, answer in (
        ("for 5 pods of 8 GPUs", 5, 8, Nomination),
        ("in vain", 100, 16, Refusal),
    ):
        make = partial(site.ask, pods, gpus, priority=1)
        yield f"A preemption among one queue's jobs, {what}, ms", _answer_ms(site, make, answer)


def _widest_preemptions(site: Site) -> Figures:
    """In a single queue every running job is a candidate, and a whole node takes ten victims."""
    for gpus, what in ((8, "5 pods of 8 GPUs"), (16, "5 whole nodes")):
        make = partial(site.ask, 5, gpus, priority=1)
        yield f"A preemption among all running jobs, for {what}, ms", _answer_ms(site, make, Nomination)
    [owner] = site.scheduler.queues.values()
    [group] = owner.groups
    no_quota = replace(group, flavors={"any": dict.fromkeys(group.resources, Quota())})
    lent = replace(owner, groups=(no_quota,)), replace(owner, name="queue-1")
    site.scheduler.set_queues(Queues(lent, flavors=site.scheduler.flavors))
    make = partial(site.ask, 5, 16, queue=1, priority=1)
    yield "The same, if all have borrowed from the preemptor's queue, ms", _answer_ms(site, make, Nomination)


def _endings(site: Site) -> Figures:
    pods, jobs = [], []
    for job in site.running[:3]:
        pods.append(_ms(site.scheduler.set_pod, f"{job}-0", None) + _ms(site.settle))
        jobs.append(_ms(site.end, job) + _ms(site.settle))
    yield "A pod ends and its slot stays, ms", statistics.median(pods)
    yield "A job ends, ms", statistics.median(jobs)


def _estimates(site: Site) -> Figures:
    marks = [time.process_time()]
    forecast = Forecast(site.scheduler, NOW)
    marks += (time.process_time() for _ in forecast.run(Durations()))
    yield "A forecast, ms", (marks[-1] - marks[0]) * 1000
    yield "The starts that it expects", sum(each.expected is not None for each in forecast.estimates.values())
    yield "Its longest step, ms", max(after - before for before, after in pairwise(marks)) * 1000


def measure(size: int, overdue: bool) -> dict[str, float]:
    gc.set_threshold(50_000)  # As `gangline controller` does.
    before, start = _peak_mib(), time.process_time()
    site = Site(size, overdue)
    figures = {"Being told everything, ms": (time.process_time() - start) * 1000}
    gc.collect()
    figures["The first pass, which tells each job why it waits, ms"] = _ms(site.settle)
    figures.update([*(() if overdue else _admissions(site)), *_endings(site)])
    figures["Growth of peak memory, MiB"] = _peak_mib() - before
    figures["The longest slice so far, ms"] = site.longest
    if overdue:
        return figures
    figures.update([*_answers(site), *_estimates(site)])
    longest, site = site.longest, Site(size, overdue, queues=1)
    gc.collect()
    figures.update(_widest_preemptions(site))
    return figures | {"The longest slice of all, ms": max(longest, site.longest)}


def _peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000], help="the sizes")
    parser.add_argument(
        "--overdue", action="store_true", help="with half the line overdue, so that room is held"
    )
    options = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        columns = list(pool.map(partial(measure, overdue=options.overdue), options.nodes))
    print(f"| | {' | '.join(f'{size:,} nodes' for size in options.nodes)} |\n|---{'|---' * len(columns)}|")
    for name in columns[0]:
        cells = (f"{each[name]:,.{0 if each[name] >= 10 else 2}f}" for each in columns)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
