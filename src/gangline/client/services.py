"""A RayService as one job: its row, which is that of its cluster with the service's own news."""

from collections.abc import Sequence

from msgspec.structs import replace

from gangline.client.rows import JobRow, State, bare_row
from gangline.kinds.ray.api import RAY_SERVICE
from gangline.kinds.ray.serving import health
from gangline.kinds.ray.serving import status as conditions
from gangline.kinds.ray.serving.api import ServiceStatus
from gangline.lifecycle.commands import SUSPENDED
from gangline.model.objects import Object

_MAY_FAIL = "If Serve has replaced its replicas, its requests fail until the config is corrected or restored."


def current_cluster(service: Object) -> str:
    """The one that gets most requests or, before any does, the one that is to."""
    status = service.status(ServiceStatus)
    return (
        status.pending.name
        if (status.pending.traffic or 0) > 50
        else status.active.name or status.pending.name
    )


def is_settled(service: Object) -> bool:
    """Whether its present spec is the one that serves."""
    status = service.status(ServiceStatus)
    serves = status.said(conditions.READY).holds and status.said(conditions.HEALTHY).holds
    return serves and not status.pending.name and status.observed_generation == service.metadata.generation


def news_of(status: ServiceStatus) -> list[tuple[str, str]]:
    """What its conditions say, the weightiest first. Only what is amiss has a reason."""
    ready, healthy, admitted = map(status.said, (conditions.READY, conditions.HEALTHY, conditions.ADMITTED))
    upgrade, stalled = status.said(conditions.UPGRADING), status.said(conditions.STALLED)
    doing = "RollingBack" if status.said(conditions.ROLLING_BACK).holds else "Upgrading"
    said = [
        (stalled.reason, stalled.message),
        ("" if ready.holds else ready.reason, ready.message * (not ready.holds)),
        ((doing if admitted.holds else "UpgradeWaits") * upgrade.holds, upgrade.message),
        ("" if healthy.holds else healthy.reason, healthy.message * ready.holds),
        ("", _MAY_FAIL * (ready.holds and healthy.reason == health.State.FAILED)),
        ("", ready.message * healthy.holds),
        ("", status.said(conditions.SUPPORTED).message),
    ]
    news: list[tuple[str, str]] = []
    for reason, message in said:
        news += [] if any(message in told for _, told in news) or not message else [(reason, message)]
    return news


def service_row(service: Object, clusters: Sequence[JobRow]) -> JobRow:
    status, name = service.status(ServiceStatus), current_cluster(service)
    news, row = news_of(status), bare_row(RAY_SERVICE, service.metadata)
    (reason, message), rest = news[0] if news else ("", ""), [message for _, message in news[1:]]
    ready = status.said(conditions.READY)
    since = ready.last_transition_time.timestamp() if ready.last_transition_time else row.since
    if status.said(conditions.SUSPENDING).holds or status.said(conditions.SUSPENDED).holds:
        return replace(row, state=State.SUSPENDED, since=since, reason=SUSPENDED, message=message)
    if not (cluster := next((each for each in clusters if each.name == name), None)):
        state = State.FAILED if reason == conditions.TIMED_OUT else State.WAITING
        return replace(row, state=state, reason=reason, message=message, remarks=rest)
    if cluster.reason and not (status.said(conditions.STALLED).holds and not cluster.refusal):
        # Its cluster's own wait has the figures.
        rest = [each for each in (message, *rest) if each and each != cluster.message]
        reason, message = cluster.reason, cluster.message
    starts = cluster.state is State.RUNNING and not status.active.name
    return replace(
        cluster,
        **{key: getattr(row, key) for key in ("name", "kind", "uid", "owner")},
        state=State.STARTING if starts else cluster.state,
        reason=reason,
        message=message,
        remarks=[*rest, *cluster.remarks],
        since=since if ready.holds and cluster.state is State.RUNNING else cluster.since,
        stands_for=cluster.uid,
    )
