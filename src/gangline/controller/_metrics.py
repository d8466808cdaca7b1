"""What happens to grants, for those who watch: metrics, and one log record for each finished attempt."""

import logging
import time
from collections import Counter
from collections.abc import Iterator

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from gangline.history.meter import Meter, Span
from gangline.history.usage import in_units
from gangline.lifecycle.record import PastAttempt, Record
from gangline.model.objects import Meta
from gangline.model.quantities import PODS, for_quota, quantities, quota_name

log = logging.getLogger(__name__)

MOST_SERIES = 2000
"""For each metric whose labels users can multiply. Further series are counted under `other`."""

_WAITS = (1, 10, 60, 300, 1800, 3600, 4 * 3600, 12 * 3600, 48 * 3600)
_DECISIONS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics(Collector):
    def __init__(self, gauges: Collector, meter: Meter) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        self._failures = Counter[tuple[str, str]]()
        self._spent: dict[tuple[str, str, str], float] = {}
        self._meter, self._began = meter, time.time()
        self._waits = prometheus.Histogram(
            "gangline_wait_seconds",
            "How long the jobs that have started had waited in line.",
            ["queue"],
            buckets=_WAITS,
            registry=registry,
        )
        self._preemptions = prometheus.Counter(
            "gangline_preemptions", "Jobs that were preempted whole.", ["queue", "reason"], registry=registry
        )
        self.decisions = prometheus.Histogram(
            "gangline_decision_seconds",
            "Time spent deciding about one job, the line, or a forecast of starts.",
            ["about"],
            buckets=_DECISIONS,
            registry=registry,
        )
        self.requests = prometheus.Counter(
            "gangline_api_requests",
            "Requests to the API server. Code 0 is no answer.",
            ["method", "code"],
            registry=registry,
        )
        self.errors = prometheus.Counter(
            "gangline_job_errors",
            "Faults of Gangline's own that have refused a job, during its decision or its placement.",
            ["during"],
            registry=registry,
        )
        for during in ("decision", "placement"):  # Prometheus sees no increase in a series that begins at 1.
            self.errors.labels(during)
        prometheus.ProcessCollector(registry=registry)
        registry.register(self)
        registry.register(gauges)

    def changed(self, workload: Meta, old: Record | None, new: Record | None) -> None:
        """Hear of a record that has been stored or, with no `new`, deleted."""
        now = time.time()
        if old and old.grant and not (new and new.grant and new.grant.at == old.grant.at):
            ended = (each for each in new.history if each.granted == old.grant.at) if new else iter(())
            past = next(ended, None) or old.ended(now, "Released" if new else "Deleted")
            assert workload.controller
            _log_attempt(workload, old, past, self._meter.has_made_a_pod(workload.controller.uid))
            if new and new.eviction and past.outcome == "Preempted":
                self._preemptions.labels(old.grant.queue, new.eviction.cause).inc()
        for each in {*new.node_faults} - {*old.node_faults} if new and old and new.node_faults else ():
            known = (each.node, each.fault) in self._failures or len(self._failures) < MOST_SERIES
            self._failures[each.node if known else "other", each.fault] += 1
        if new and (grant := new.grant):
            if not (old and old.grant) and now - grant.at < 60 and not new.attempt.adopted:
                self._waits.labels(grant.queue).observe(
                    grant.at - max(grant.queued, new.eviction.at if new.eviction else 0)
                )

    def job_failed(self, during: str, namespace: str, name: str, error: Exception) -> None:
        """A fault of Gangline's own has become the job's refusal."""
        self.errors.labels(during).inc()
        log.error("The %s of %s/%s failed, and the job is refused", during, namespace, name, exc_info=error)

    def collect(self) -> Iterator[Metric]:
        so_far = dict(self._spent)
        for span in self._meter.spans(time.time()):
            self._add(so_far, span)
        spent = CounterMetricFamily(
            "gangline_resource_seconds",
            "Room held, times seconds. CPU is in cores.",
            labels=["queue", "namespace", "resource"],
        )
        for labels, value in so_far.items():
            spent.add_metric(labels, value)
        yield spent
        failures = CounterMetricFamily(
            "gangline_node_failures", "What went wrong with jobs' pods, by where.", labels=["node", "fault"]
        )
        for pair, count in self._failures.items():
            failures.add_metric(pair, count)
        yield failures

    def span_ended(self, span: Span) -> None:
        self._add(self._spent, span)

    def _add(self, spent: dict[tuple[str, str, str], float], span: Span) -> None:
        seconds = max(0, span.end - max(span.start, self._began))
        for (_, resource), value in span.held.items():
            key = span.queue, span.namespace, resource
            if key not in self._spent and len(self._spent) >= MOST_SERIES:
                key = "other", "other", "other"
            self._spent.setdefault(key, 0)
            spent[key] = spent.get(key, 0) + in_units(resource, value) * seconds


def _log_attempt(workload: Meta, record: Record, past: PastAttempt, made_a_pod: bool) -> None:
    owner, grant = workload.controller, record.grant
    assert owner
    assert grant
    usage: dict[str, float] = {}
    for name, value in record.usage_by(past.ended).items():
        usage[quota_name(name)] = usage.get(quota_name(name), 0) + value * made_a_pod
    fields = {
        "event": "attempt",
        "namespace": workload.namespace,
        "name": owner.name,
        "kind": owner.kind,
        "uid": owner.uid,
        "user": record.user,
        "attempt": past.attempt,
        "queue": grant.queue,
        "localQueue": grant.local_queue,
        "priority": grant.priority,
        "created": grant.queued,
        "granted": round(past.granted, 3),
        "ended": round(past.ended, 3),
        "seconds": round(past.ended - past.granted, 3),
        "outcome": past.outcome,
        "timeLimit": grant.time_limit,
        "resourceSeconds": {name: round(in_units(name, value), 3) for name, value in usage.items()},
        "podSets": [
            {
                "name": name,
                "count": each.most,
                "requests": quantities(
                    {key: value for key, value in for_quota(each.requests).items() if key != PODS}
                ),
                "flavors": each.choice.flavors,
                "nodes": sorted({slot.node for slot in each.slots if slot.node}),
            }
            for name, each in grant.assignments.items()
        ],
    }
    title = f"{owner.kind} {workload.namespace}/{owner.name}"
    log.info("%s: attempt %d ended: %s", title, past.attempt, past.outcome, extra={"fields": fields})
