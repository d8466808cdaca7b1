"""A trace played through the scheduler, and what became of each job."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.model.quantities import gpu_count
from gangline.scheduling import (
    Ask,
    Ended,
    Evicted,
    Flavor,
    Grant,
    Playback,
    Queue,
    Queues,
    Quota,
    Refused,
    ResourceGroup,
    Scheduler,
    Started,
)
from gangline.simulate._jobs import Job
from gangline.simulate._policies import Policy
from gangline.simulate._predictions import Prediction, Predictor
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
    """When its latest attempt began."""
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
    predictions: Sequence[Prediction] = ()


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
        self._wanted = 0
        self._gpus = _Gpus(site)
        self._now = -math.inf
        self._playback = Playback(scheduler := Scheduler(replace(policy.rules, explains=False)))
        self._predictor = Predictor(scheduler) if policy.estimates else None
        scheduler.set_queues(_queues(site.queues, policy, jobs))
        for node in site.nodes:
            scheduler.set_node(node.name, node)
        for name in {job.namespace for job in jobs}:
            scheduler.set_namespace(
                name, {"kubernetes.io/metadata.name": name, **site.namespaces.get(name, {})}
            )

    def run(self) -> History:
        arrivals = [(fate.job.submitted, key) for key, fate in reversed(self._fates.items())]
        playback, moments = self._playback, []
        while (now := min(arrivals[-1][0] if arrivals else math.inf, playback.due)) < math.inf:
            self._now, arrived = now, []
            self._hear(playback.pass_to(now))
            while arrivals and arrivals[-1][0] <= now:
                arrived.append(key := arrivals.pop()[1])
                self._submit(key)
            self._hear(filter(None, playback.settle()))
            if self._predictor:
                self._predictor.look(now, arrived)
            idle, stranded = (self._gpus.free, self._gpus.stranded) if self._wanted else (0, 0)
            moments.append(Moment(now, self._gpus.used, len(playback.waiting), idle, stranded))
        for key, verdict in {key: playback.scheduler.verdict(key) for key in playback.waiting}.items():
            self._give_up(key, str(verdict))
        predictions = self._predictor.predictions if self._predictor else ()
        return History(self._policy.name, list(self._fates.values()), moments, predictions)

    def _submit(self, key: str) -> None:
        fate, has_queues = self._fates[key], bool(self._site.queues.queues)
        job, limit = fate.job, self._site.limit_of(fate.job)
        queue = (fate.queue if has_queues else "") or (_NO_QUEUE if self._policy.strict else "")
        ask = Ask(key, job.namespace, job.pod_sets, queue, job.priority, job.submitted, user=job.user)
        self._playback.submit(
            replace(ask, limit=limit) if self._policy.reads_limits else ask,
            min(job.duration, limit or math.inf),
        )
        self._wanted += fate.gpus

    def _hear(self, events: Iterable[Started | Ended | Evicted | Refused]) -> None:
        now = self._now
        for event in events:
            if isinstance(event, Refused):
                if event.refusal.never:  # Its owner would delete it, and in strict order it would stop all.
                    self._give_up(event.job, str(event.refusal))
                continue
            fate = self._fates[key := event.grant.job]
            self._gpus.count(event.grant, 1 if isinstance(event, Started) else -1)
            if self._predictor:
                self._predictor.hear(event, now)
            match event:
                case Started():
                    fate.waited, fate.started = fate.waited + now - fate.asked, now
                    self._wanted -= fate.gpus
                case Ended():
                    self._advance()
                case Evicted(grant):
                    fate.lost, fate.asked = fate.lost + now - grant.granted, now
                    fate.preemptions += 1
                    self._wanted += fate.gpus
                    if fate.preemptions >= _MOST_PREEMPTIONS:
                        self._give_up(key, f"It was preempted {fate.preemptions} times.")

    def _give_up(self, key: str, reason: str) -> None:
        self._playback.withdraw(key)
        self._wanted -= self._fates[key].gpus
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
