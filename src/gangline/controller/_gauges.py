"""The metrics that tell how things stand, worked out at each scrape."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gangline.controller._feed import Feed
from gangline.history.usage import in_units
from gangline.kube import Store
from gangline.model.quantities import gpu_count, is_gpu
from gangline.model.resources import Resource
from gangline.queues.status import QueuedJob


class Gauges(Collector):
    """`watches` gives None until this process decides, and one that stands by says only that."""

    def __init__(self, feed: Feed, watches: Callable[[], Mapping[Resource, Store[Any]] | None]) -> None:
        self._scheduler, self._jobs, self._watches = feed.scheduler, feed.jobs, watches

    def collect(self) -> Iterator[Metric]:
        watches, now = self._watches(), time.time()
        yield GaugeMetricFamily(
            "gangline_leader", "1 while this process gives out room.", watches is not None
        )
        if watches is None:
            return
        ages = {(str(resource),): now - store.heard for resource, store in watches.items()}
        yield _gauge("watch_age_seconds", "Since the API server was last heard on a watch.", "resource", ages)
        out = {(each.name,): 1 for each in self._scheduler.nodes.values() if each.quarantined}
        yield _gauge("node_quarantined", "1 for each node that is quarantined.", "node", out)
        yield from (*self._waiting(now), *self._quotas(), self._gpus(self._scheduler.under_maintenance(now)))

    def _waiting(self, now: float) -> Iterator[Metric]:
        counts, oldest = Counter[tuple[str, ...]](), {(name,): 0.0 for name in ("", *self._scheduler.queues)}
        for job in (each for each in self._jobs.values() if each.pending or each.in_checks):
            counts[(queue := self._queue_of(job)), job.reason] += 1
            oldest[queue,] = max(oldest[queue,], now - job.since)
        yield _gauge("waiting_jobs", "Jobs without a grant.", "queue reason", counts)
        yield _gauge("oldest_wait_seconds", "The longest present wait in each queue.", "queue", oldest)

    def _queue_of(self, job: QueuedJob) -> str:
        ask = self._scheduler.asked(job.job)
        name = ask.queue if ask else job.queue
        return name if name in self._scheduler.queues else ""

    def _quotas(self) -> Iterator[Metric]:
        used, nominal = {}, {}
        for name, queue in self._scheduler.queues.items():
            held = self._scheduler.used(name)
            for item, quota in queue.quotas.items():
                used[name, *item] = in_units(item[1], held.get(item, 0))
                nominal[name, *item] = in_units(item[1], quota.nominal)
        yield _gauge("quota_used", "What a ClusterQueue's jobs hold.", "queue flavor resource", used)
        yield _gauge("quota_nominal", "A ClusterQueue's own quota.", "queue flavor resource", nominal)

    def _gpus(self, closed: set[str]) -> Metric:
        """Each of the nodes' GPUs is in one state."""
        scheduler = self._scheduler
        gpus = dict.fromkeys(("used", "uncounted", "held", "free", "unavailable"), 0)
        for name, node in scheduler.nodes.items():
            if total := gpu_count(node.allocatable):
                kept = gpu_count(scheduler.on_node(name, kept_only=True))
                used = min(gpu_count(scheduler.on_node(name)) - kept, total)
                held = min(kept, total - used)
                is_open = node.ready and not (node.cordoned or node.quarantined or name in closed)
                gpus["used"] += used
                gpus["held"] += held
                gpus["free" if is_open else "unavailable"] += total - used - held
        in_queues = (each for queue in scheduler.queues for each in scheduler.used(queue).items())
        gpus["uncounted"] = max(
            0, gpus["used"] - sum(value for (_, name), value in in_queues if is_gpu(name))
        )
        gpus["used"] -= gpus["uncounted"]
        return _gauge("gpus", "The nodes' GPUs.", "state", {(state,): count for state, count in gpus.items()})


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"gangline_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
