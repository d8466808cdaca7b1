"""The scheduler alone, at one size and at ten times that size: `python -m benchmarks.core`.

Times are CPU times, and each is the median of several trials. Every size runs in a process of its own.
"""

import argparse
import gc
import resource
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count, islice, product
from random import Random

from msgspec.structs import replace

from gangline.scheduling import (
    ActivePod,
    Ask,
    Charge,
    Flavor,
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
)

GPU = "nvidia.com/gpu"
QUEUES = 10
NOW = 1000.0

Figures = Iterator[tuple[str, float]]


class Site:
    """Nodes of 16 GPUs, each with ten running pods of one GPU, and two jobs waiting for each node.

    A running job has five pods, on nodes drawn at random. The waiting jobs need whole nodes.
    """

    def __init__(self, size: int, shapes: int, queues: int = QUEUES) -> None:
        self.scheduler = scheduler = Scheduler(Rules())
        self._names = (f"job-{number}" for number in count())
        room = _requests(16) | {"cpu": 128_000, "memory": 2**41, "pods": 110}
        nodes = [f"node-{number}" for number in range(size)]
        for name in nodes:
            scheduler.set_node(name, Node(name, room, {"kubernetes.io/hostname": name}))
        quotas = {name: Quota(value * size) for name, value in room.items()}
        groups = (ResourceGroup(tuple(room), {"any": quotas}),)
        policies = Queue("", groups, "all", within_queue=Policy.LOWER, reclaim=Policy.LOWER)
        members = tuple(replace(policies, name=f"queue-{number}") for number in range(queues))
        scheduler.set_queues(Queues(members, flavors={"any": Flavor()}))
        random, seats = Random(0), nodes * 10
        random.shuffle(seats)
        self.running = []
        for first in range(0, len(seats), 5):
            ask = self.ask(5, 1, queue=first // 5 % queues)
            self._hold(ask, seats[first : first + 5], granted=random.random())
            self.running.append(ask.job)
        kinds = list(islice(product(range(1, shapes + 1), range(queues)), shapes))
        for pods, queue in random.choices(kinds, k=2 * size):
            self.submit(self.ask(pods, 16, queue=queue))

    def ask(self, pods: int, gpus: int, queue: int = 0, priority: int = 0) -> Ask:
        job = next(self._names)
        shape = Shape(_requests(gpus), pod_info=PodInfo("team", {"job": job}))
        since = int(job.partition("-")[2]) / 1e6
        return Ask(job, "team", (PodSet("workers", shape, pods),), f"queue-{queue}", priority, since)

    def submit(self, ask: Ask) -> None:
        self.scheduler.set_ask(ask.job, ask)

    def settle(self) -> None:
        while self.scheduler.due <= NOW:
            self.scheduler.run_pass(NOW)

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
        grant = Grant(ask.job, slots, len(slots), 1, ask.queue, ask.priority, ask.since, granted)
        self.scheduler.set_grant(ask.job, grant)
        for serial, slot in slots.items():
            self.scheduler.set_pod(f"{ask.job}-{serial}", ActivePod(slot, (ask.job, serial)))


def _requests(gpus: int) -> dict[str, int]:
    return {GPU: gpus, "cpu": 4000 * gpus, "memory": 2**34 * gpus, "pods": 1}


def _ms(action: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    action(*arguments)
    return (time.process_time() - start) * 1000


def _admissions(site: Site) -> Figures:
    """Gangs that arrive behind the backlog, and are decided one at a time."""
    deciding, in_all = [], []
    for _ in range(5):
        asks = [site.ask(5, 1, queue=number % QUEUES) for number in range(400)]
        decided = stored = 0.0
        for ask in asks:
            decided += _ms(site.submit, ask) + _ms(site.settle)
            stored += _ms(site.accept, ask) + _ms(site.settle)
        deciding.append(len(asks) / decided * 1000)
        in_all.append(len(asks) / (decided + stored) * 1000)
        for ask in asks:
            site.end(ask.job)
        site.settle()
    yield "Gangs of 5 admitted a second", statistics.median(deciding)
    yield "The same, with each grant and its pods entered", statistics.median(in_all)


def _answer_ms(site: Site, make: Callable[[], Ask], expected: type, trials: int = 5) -> float:
    times = []
    for _ in range(trials):
        ask = make()
        times.append(_ms(site.submit, ask) + _ms(site.scheduler.run_pass, NOW))
        assert isinstance(site.scheduler.verdict(ask.job), expected), site.scheduler.verdict(ask.job)
        site.end(ask.job)
        site.settle()
    return statistics.median(times)


def _answers(site: Site) -> Figures:
    yield "A gang of 1,000 pods placed, ms", _answer_ms(site, lambda: site.ask(1000, 1), Offer)
    yield (
        "A preemption for 5 pods of 8 GPUs, ms",
        _answer_ms(site, lambda: site.ask(5, 8, priority=1), Nomination),
    )
    yield (
        "A preemption that is tried in vain, ms",
        _answer_ms(site, lambda: site.ask(100, 16, priority=1), Refusal),
    )


def _widest_preemptions(site: Site) -> Figures:
    """In a single queue every running job is a candidate, and a whole node takes ten victims."""
    for gpus, what in ((8, "5 pods of 8 GPUs"), (16, "5 whole nodes")):
        make = partial(site.ask, 5, gpus, priority=1)
        yield (
            f"A preemption among all running jobs, for {what}: the first, ms",
            _answer_ms(site, make, Nomination, 1),
        )
        yield (
            f"A preemption among all running jobs, for {what}: later ones, ms",
            _answer_ms(site, make, Nomination),
        )


def _endings(site: Site) -> Figures:
    pods, jobs = [], []
    for job in site.running[:21]:
        pods.append(_ms(site.scheduler.set_pod, f"{job}-0", None) + _ms(site.settle))
        jobs.append(_ms(site.end, job) + _ms(site.settle))
    yield "A pod ends and its slot stays, ms", statistics.median(pods)
    yield "A job ends, ms", statistics.median(jobs)


def measure(size: int, shapes: int) -> dict[str, float]:
    gc.set_threshold(50_000)  # As `gangline controller` does.
    before, start = _peak_mib(), time.process_time()
    site = Site(size, shapes)
    figures = {"Being told everything, ms": (time.process_time() - start) * 1000}
    figures["The first decision, ms"] = _ms(site.settle)
    gc.collect()
    for part in (_admissions, _answers, _endings):
        figures.update(part(site))
    memory = {"Growth of peak memory, MiB": _peak_mib() - before}
    del site
    site = Site(size, shapes, queues=1)
    site.settle()
    gc.collect()
    return figures | dict(_widest_preemptions(site)) | memory


def _peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="the larger size")
    parser.add_argument("--shapes", type=int, default=50, help="how many kinds of job wait")
    options = parser.parse_args()
    sizes = options.nodes // 10, options.nodes
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        small, large = pool.map(measure, sizes, [options.shapes] * 2)
    print(f"| | {sizes[0]:,} nodes | {sizes[1]:,} nodes | Ratio |\n|---|---|---|---|")
    for name in small:
        cells = (f"{each:,.{0 if each >= 10 else 2}f}" for each in (small[name], large[name]))
        print(f"| {name} | {' | '.join(cells)} | {large[name] / small[name]:.1f} |")


if __name__ == "__main__":
    main()
