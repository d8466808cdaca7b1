"""What jobs hold, from when to when. An attempt counts from its grant, but only if it has made a pod."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle.active_pods import active_pod_of
from gangline.lifecycle.pod_sets import is_gated
from gangline.lifecycle.record import Record
from gangline.lifecycle.slots import SlotRef
from gangline.model.association import JOB_LABEL
from gangline.model.pods import Pod
from gangline.model.quantities import quota_name
from gangline.queues.policy import USER


class Span(Struct, frozen=True, gc=False):
    namespace: str
    queue: str
    user: str
    held: Mapping[tuple[str, str], int]
    """By flavor and resource."""
    start: float
    end: float = 0


class _Open(Struct, gc=False):
    span: Span
    attempt: int
    has_pod: bool
    ran_before: bool
    """Whether it was adopted, so that its span is to begin when its first pod did."""


class Meter:
    def __init__(self, pods_of: Callable[[str], Iterable[Pod]], on_span: Callable[[Span], None]) -> None:
        """`pods_of` gives a job's pods by its UID, and `on_span` hears of each span that is over."""
        self._pods_of, self._on_span = pods_of, on_span
        self._open: dict[str, _Open] = {}
        """By the UID of a job, or of an orphan."""

    def has_made_a_pod(self, job: str) -> bool:
        return job in self._open and self._open[job].has_pod

    def spans(self, now: float) -> Iterator[Span]:
        """Those that are not over, up to now."""
        return (replace(each.span, end=now) for each in self._open.values() if each.has_pod)

    def record_changed(self, job: str, namespace: str, record: Record | None, now: float) -> None:
        old, grant = self._open.get(job), record.grant if record else None
        if not record or not grant:
            self._close(job, now)
            return
        held = Counter[tuple[str, str]]()
        for each in record.assignments.values():
            count = each.with_room
            for name, value in each.requests.items() if count else ():
                held[each.choice.flavors.get(name, ""), quota_name(name)] += value * count
        attempt, same = record.attempt, old is not None and old.attempt == record.attempt.number
        start = now if same else max(grant.at, attempt.usage_at)
        span = Span(namespace, grant.queue, record.user, held, start)
        if old and same and replace(old.span, start=start) == span:
            return
        self._close(job, now if same else min(now, start))
        # Its pods may be gone, with the job, while no controller ran.
        has_pod = record.started or bool(old and same and old.has_pod)
        self._open[job] = _Open(
            span, attempt.number, has_pod, attempt.adopted and attempt.number == 1 and not same
        )
        for pod in self._pods_of(job):
            self.pod_changed(pod, now)

    def pod_changed(self, pod: Pod, now: float) -> None:
        counted = self._open.get(pod.metadata.labels.get(JOB_LABEL, ""))
        if not counted or (counted.has_pod and not counted.ran_before) or is_gated(pod):
            return
        if (ref := SlotRef.of(pod.metadata)) and ref.attempt == counted.attempt:
            if counted.ran_before:
                began = (pod.ended_at if pod.ended else now) - pod.ran_for(now)
                counted.span = replace(counted.span, start=min(counted.span.start, began or now))
            counted.has_pod, counted.ran_before = True, False

    def note_orphan(self, pod: Pod, exists: bool, since: float) -> None:
        """A pod whose job was deleted without it keeps its room, and so is counted by itself."""
        meta, key = pod.metadata, f"orphan {pod.metadata.uid}"
        job = meta.labels.get(JOB_LABEL, meta.uid)
        left = (
            exists and not (meta.controller or meta.terminating) and job != meta.uid and job not in self._open
        )
        if not (active := active_pod_of(pod) if left else None) or not active.slot:
            self._close(key, since)
        elif key not in self._open:
            held, user = dict(active.charge.items()), meta.annotations.get(USER, "")
            span = Span(meta.namespace, active.charge.queue, user, held, max(since, meta.created))
            self._open[key] = _Open(span, 0, has_pod=True, ran_before=False)

    def catch_up(self, now: float, all_pods: Iterable[Pod]) -> None:
        """At the controller's start: a job whose pods have all ended has used nothing since."""
        for job, counted in list(self._open.items()):
            pods = list(self._pods_of(job))
            if pods and all(each.ended for each in pods) and (ended := max(each.ended_at for each in pods)):
                self._close(job, ended)
                self._open[job] = replace(counted, span=replace(counted.span, start=now))
        for pod in all_pods:
            self.note_orphan(pod, True, 0)

    def _close(self, job: str, end: float) -> None:
        if (counted := self._open.pop(job, None)) and counted.has_pod and end > counted.span.start:
            self._on_span(replace(counted.span, end=end))
