"""The controller's part, in simulated time: it asks, stores what it is offered, and evicts when told to.

Pods start and stop at once, and a job that is preempted starts again from the beginning.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.model.quantities import gpu_count
from gangline.scheduling import (
    Ask,
    Charge,
    Flavor,
    Grant,
    Nomination,
    Offer,
    Queue,
    Queues,
    Quota,
    Refusal,
    ResourceGroup,
    Scheduler,
)
from gangline.simulate._jobs import Job
from gangline.simulate._policies import Policy
from gangline.simulate._site import Site

_NO_QUEUE = "(none)"
_MOST_PREEMPTIONS = 100
"""Jobs that lose all their work can displace each other for ever, and a replay has to end."""


class Fate(Struct):
    job: Job
    queue: str
    gpus: int
    asked: float
    """When it last joined the line."""
    waited: float = 0.0
    """In all, before its first attempt and after each preemption."""
    started: float | None = None
    """When its latest attempt did."""
    preemptions: int = 0
    lost: float = 0.0
    """Seconds of running that preemption undid."""
    failure: str = ""
    """Why it never ran to its end."""


class Moment(Struct, frozen=True, gc=False):
    """How things stood from this time until the next."""

    time: float
    used: int
    waiting: int
    idle: int
    """Free GPUs, if a job waits for any."""
    stranded: int
    """Those of them that are on partly used nodes."""


class History(Struct, frozen=True):
    policy: str
    fates: list[Fate]
    moments: list[Moment]


def replay(
    jobs: Sequence[Job], site: Site, policy: Policy, advance: Callable[[], None] = lambda: None
) -> History:
    """`advance` is called for each job that ends or is given up."""
    return _Replay(jobs, site, policy, advance).run()


class _Replay:
    def __init__(self, jobs: Sequence[Job], site: Site, policy: Policy, advance: Callable[[], None]) -> None:
        self._site = site
        self._policy = policy
        self._advance = advance
        # Names need not be unique, and ties in line go by this key, which keeps the trace's order.
        self._fates = {
            f"{number:09}": Fate(job, site.queue_of(job), job.gpus, job.submitted)
            for number, job in enumerate(sorted(jobs, key=lambda each: each.submitted))
        }
        self._endings: list[tuple[float, str]] = []
        self._waiting: set[str] = set()
        self._wanted = 0
        self._gpus = _Gpus(site)
        self._now = -math.inf
        self._scheduler = scheduler = Scheduler(policy.rules)
        scheduler.set_queues(_queues(site.queues, policy, jobs))
        for node in site.nodes:
            scheduler.set_node(node.name, node)
        for name in {job.namespace for job in jobs}:
            scheduler.set_namespace(
                name, {"kubernetes.io/metadata.name": name, **site.namespaces.get(name, {})}
            )

    def run(self) -> History:
        arrivals = [(fate.job.submitted, key) for key, fate in reversed(self._fates.items())]
        endings, scheduler, moments = self._endings, self._scheduler, []
        while True:
            events = arrivals[-1][0] if arrivals else math.inf, endings[0][0] if endings else math.inf
            self._now = now = min(*events, scheduler.due if self._waiting else math.inf)
            if now == math.inf:
                break
            while endings and endings[0][0] <= now:
                self._end(heapq.heappop(endings)[1])
            while arrivals and arrivals[-1][0] <= now:
                self._ask(arrivals.pop()[1])
            while self._waiting and scheduler.due <= now:
                for key in sorted(scheduler.run_pass(now)):
                    self._hear(key)
            idle, stranded = (self._gpus.free, self._gpus.stranded) if self._wanted else (0, 0)
            moments.append(Moment(now, self._gpus.used, len(self._waiting), idle, stranded))
        for key, verdict in {key: scheduler.verdict(key) for key in self._waiting}.items():
            self._give_up(key, str(verdict))
        return History(self._policy.name, list(self._fates.values()), moments)

    def _ask(self, key: str) -> None:
        fate = self._fates[key]
        job, fate.asked = fate.job, self._now
        queue = (fate.queue if self._site.queues.queues else "") or (_NO_QUEUE if self._policy.strict else "")
        ask = Ask(
            key, job.namespace, job.pod_sets, queue, job.priority, job.submitted, serial=fate.preemptions
        )
        self._scheduler.set_ask(key, ask)
        self._waiting.add(key)
        self._wanted += fate.gpus

    def _leave_line(self, key: str) -> None:
        self._scheduler.set_ask(key, None)
        self._waiting.remove(key)
        self._wanted -= self._fates[key].gpus

    def _hear(self, key: str) -> None:
        scheduler = self._scheduler
        if key in scheduler.grants:
            if scheduler.preemptions(key):
                self._preempt(key)
            return
        match scheduler.verdict(key):
            case Offer() as offer:
                self._start(key, offer)
            case Nomination() as nomination:
                scheduler.set_ask(key, scheduler.asked(key), nomination)
            case Refusal(never=True) as refusal:
                # Its owner would delete it, and in strict order it would stop all behind it.
                self._give_up(key, str(refusal))
            case Refusal():
                scheduler.set_ask(key, scheduler.asked(key))

    def _start(self, key: str, offer: Offer) -> None:
        fate, ask = self._fates[key], offer.ask
        shapes = {each.name: each.shape for each in ask.pod_sets}
        slots = [
            Charge(node, shape.requests, shape.pod_info, ask.queue, each.choice.flavors)
            for each in offer.placements
            for shape in [shapes[each.pod_set]]
            for node in each.nodes
        ]
        attempt = fate.preemptions + 1
        grant = Grant(
            key, dict(enumerate(slots)), attempt, attempt, ask.queue, ask.priority, ask.since, self._now
        )
        self._scheduler.set_grant(key, grant)
        self._leave_line(key)
        self._gpus.count(grant, 1)
        fate.waited, fate.started = fate.waited + self._now - fate.asked, self._now
        duration = min(fate.job.duration, fate.job.time_limit or math.inf)
        heapq.heappush(self._endings, (self._now + duration, key))

    def _release(self, key: str) -> Grant:
        grant = self._scheduler.grants[key]
        self._scheduler.set_grant(key, None)
        self._gpus.count(grant, -1)
        return grant

    def _end(self, key: str) -> None:
        self._release(key)
        self._advance()

    def _preempt(self, key: str) -> None:
        fate = self._fates[key]
        fate.lost += self._now - self._release(key).granted
        fate.preemptions += 1
        self._endings[:] = sorted(each for each in self._endings if each[1] != key)
        self._ask(key)
        if fate.preemptions >= _MOST_PREEMPTIONS:
            self._give_up(key, f"It was preempted {fate.preemptions} times.")

    def _give_up(self, key: str, reason: str) -> None:
        self._leave_line(key)
        self._fates[key].failure = reason
        self._advance()


class _Gpus:
    """Running totals, so that no event has to look at every node."""

    def __init__(self, site: Site) -> None:
        self.used = 0
        self.stranded = 0
        self._all = site.gpus
        self._sizes = {node.name: gpu_count(node.allocatable) for node in site.nodes}
        self._used = Counter[str]()

    @property
    def free(self) -> int:
        return self._all - self.used

    def count(self, grant: Grant, sign: int) -> None:
        for slot in grant.slots.values():
            change, before = sign * gpu_count(slot.requests), self._left_over(slot.node)
            self._used[slot.node] += change
            self.used += change
            self.stranded += self._left_over(slot.node) - before

    def _left_over(self, node: str) -> int:
        return self._used[node] and self._sizes[node] - self._used[node]


def _queues(given: Queues, policy: Policy, jobs: Sequence[Job]) -> Queues:
    if policy.strict is None:
        return given
    # Order is a queue's setting, so jobs that are in none get one without limits.
    names = tuple({name for job in jobs for each in job.pod_sets for name in each.shape.requests})
    unlimited = Queue(_NO_QUEUE, (ResourceGroup(names, {_NO_QUEUE: dict.fromkeys(names, Quota(2**100))}),))
    queues = tuple(replace(each, strict=policy.strict) for each in (*given.queues, unlimited))
    return Queues(queues, given.cohorts, {**given.flavors, _NO_QUEUE: Flavor()})
