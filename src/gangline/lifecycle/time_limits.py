"""How long a job may hold its room, and what ends or loosens that hold: limits, reservations and idleness."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle.commands import DEACTIVATED, Dispense, Evict, Shrink, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import OUT_OF_TIME, Dispensable, StoredGrant, Wait
from gangline.model.actions import EmitEvent, RequeueAt
from gangline.model.durations import spelt_out
from gangline.model.objects import at, timestamp
from gangline.scheduling import Reservation, TimeRules

DEADLINE_VARIABLE = "GANGLINE_DEADLINE"
DEADLINE_ANNOTATION = "gangline.dev/deadline"
"""On a pod. Both are in Unix seconds."""
_USUAL_GRACE = 30
_TO_END_BY_ITSELF = 60
"""Seconds, since a kind's own clock starts a little after the grant."""
_LONGEST_NOTICE = 600


class Limits(Struct, frozen=True):
    """In seconds from the grant. The grace period follows a job's own limit, and lies within its queue's."""

    own: float | None = None
    run_time: int | None = None
    grace: float = _USUAL_GRACE

    @property
    def stop_after(self) -> float | None:
        return self.run_time and self.run_time - min(self.grace, self.run_time / 2)

    @property
    def holds_for(self) -> float | None:
        stop = _shortest((self.own, self.stop_after))
        return None if stop is None else stop + self.grace

    def on(self, grant: StoredGrant) -> StoredGrant:
        if (told := _shortest((self.own, self.run_time))) is None:
            return grant
        stop_at = self.stop_after and grant.at + self.stop_after
        return replace(
            grant, limit=self.holds_for, deadline=grant.at + told, run_time=self.run_time, stop_at=stop_at
        )


def limits_of(
    gang: Gang, label: int | None, deadline: int | None, rules: TimeRules, queue: str
) -> tuple[Limits, Wait | None]:
    """The label counts all attempts together, as in Kueue. The other limits are for each."""
    own = _shortest((label and max(label - gang.record.ran, 0), deadline))
    if own is None and rules.run_time(None) is None:
        return Limits(), None
    graces = (at(spec.template, ("spec", "terminationGracePeriodSeconds")) for spec in gang.specs())
    grace = max((each if isinstance(each, int) else _USUAL_GRACE for each in graces), default=0)
    limits = Limits(own, rules.run_time(own), max(grace, 0))
    if (asked := _shortest((label, deadline))) and rules.max_run_time and asked > rules.max_run_time:
        message = f"Its time limit is {spelt_out(asked)}, and ClusterQueue {queue} allows at most"
        return limits, Wait("TimeLimitTooLong", f"{message} {spelt_out(rules.max_run_time)}.", hopeless=True)
    if rules.max_run_time and grace > max(rules.max_run_time / 2, _USUAL_GRACE):
        message = f"Its grace period of {spelt_out(grace)} is over half of all that ClusterQueue {queue}"
        return limits, Wait(
            "TimeLimitTooLong", f"{message} allows, {spelt_out(rules.max_run_time)}.", hopeless=True
        )
    return limits, None


def _shortest(limits: Iterable[float | None]) -> float | None:
    return min((each for each in limits if each is not None), default=None)


def out_of_time(gang: Gang) -> Step:
    record, grant = gang.record, gang.record.grant
    assert grant
    stops = []
    if grant.time_limit is not None:
        message = f"It ran for its maximum execution time of {grant.time_limit:g} s."
        stops.append((grant.at + grant.time_limit - record.ran, message))
    if grant.stop_at and grant.run_time:
        stops.append(
            (
                grant.stop_at,
                f"It ran for the {spelt_out(grant.run_time)} that ClusterQueue {grant.queue} allows.",
            )
        )
    if stops and not record.outcome:
        time, message = min(stops)
        yield RequeueAt(time) if time > gang.now else Evict(DEACTIVATED, message, OUT_OF_TIME)


def dispensable(gang: Gang) -> Step:
    """Past its limit, others may have been promised the room that it keeps, ended or not."""
    record, grant, job = gang.record, gang.record.grant, gang.job
    assert grant
    why = None
    if grant.queue and not grant.protected and (idle := job.world.idle_for(job.root)):
        notice = idle.noticed + min(idle.timeout, _LONGEST_NOTICE)
        if notice <= gang.now:
            why = Dispensable.IDLE
        else:
            message = f"Its GPUs have been idle for {spelt_out(idle.timeout)}. From {timestamp(notice)} it is"
            message += " suspended if another job needs the room."
            yield EmitEvent(job.resource, job.meta, "Idle", message, str(notice), warning=True)
            yield RequeueAt(notice)
    if any(
        _came_during(grant, each) and job.world.scheduler.intruding(job.root, each) for each in _begun(gang)
    ):
        why = why or Dispensable.INTRUDES
    if grant.limit is not None and grant.deadline:
        past = grant.deadline if record.outcome else grant.at + grant.limit + _TO_END_BY_ITSELF
        yield from [RequeueAt(past)] if past > gang.now else ()
        why = why or (Dispensable.PAST_LIMIT if past <= gang.now else None)
    if why != grant.dispensable:
        yield Dispense(why)


def reserved(gang: Gang) -> Step:
    """To make way costs a job no retry, and it keeps its age in line."""
    job, grant, nodes = gang.job, gang.record.grant, None
    assert grant
    for each in (each for each in job.world.reservations() if gang.now < each.end):
        nodes = nodes or {slot.node for slot in gang.record.slots()}
        if nodes.isdisjoint(each.nodes):
            continue
        if gang.now < each.start or _came_during(grant, each):
            yield RequeueAt(each.start if gang.now < each.start else each.end)
        elif serials := job.world.scheduler.intruding(job.root, each):
            spare = (replica for some in gang.record.assignments.values() for replica in some.spare())
            going = tuple(serial for replica in spare if serials.intersection(replica) for serial in replica)
            if serials.issubset(going):
                message = f"Gave up {len(going)} of its pods for Reservation {each.name}."
                yield from (Shrink(going), EmitEvent(job.resource, job.meta, "Shrunk", message, str(going)))
            else:
                yield Evict("Reserved", f"It made way for Reservation {each.name}.")


def _begun(gang: Gang) -> Iterator[Reservation]:
    return (each for each in gang.job.world.reservations() if each.start <= gang.now < each.end)


def _came_during(grant: StoredGrant, reservation: Reservation) -> bool:
    """kube-scheduler knows of no reservation, and would put such a pod back as often as it was evicted."""
    return grant.unqueued and grant.at >= reservation.start
