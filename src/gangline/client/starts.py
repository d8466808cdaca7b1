"""When jobs will start: reading the controller's forecasts, and asking it about jobs not yet submitted."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.client.files import Document
from gangline.client.locating import listed
from gangline.client.questions import ask_controller
from gangline.client.rows import JobRow, Start, State, stored_rows
from gangline.client.services import is_settled
from gangline.client.users import with_user
from gangline.kinds import kind_of
from gangline.kinds.ray.api import RAY_SERVICE
from gangline.kinds.ray.pods import spec_hash
from gangline.kinds.ray.serving.api import ServiceSpec
from gangline.kube import Api
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest, Object, read
from gangline.queues.api import WORKLOAD
from gangline.queues.forecasts import FORECAST, MOST_ASKED, OF_WAITING_JOBS, ForecastStatus, short
from gangline.scheduling import Estimate, Unknown

_ANSWER_SECONDS = 120
_WHY_UNKNOWN = {
    Unknown.NO_GROUND: "jobs in its way have no time limit, and too few like them have ended to guess from",
    Unknown.TOO_FAR: "it is too far back in a long line",
    None: "the controller has not worked it out yet, so ask again in a few seconds",
}


class Trial(Struct, frozen=True, rename="camel"):
    """A job that has not been submitted."""

    namespace: str
    name: str
    kind: str
    start: Start | None
    obstacle: str = ""
    """Why it would not start at all."""


def with_starts(
    rows: Iterable[JobRow], visible: Iterable[JobRow], forecasts: Iterable[Object]
) -> Iterator[JobRow]:
    ours = (each for each in forecasts if each.metadata.name == OF_WAITING_JOBS)
    statuses = {each.metadata.namespace: each.status(ForecastStatus) for each in ours}
    titles = _titles(visible) if statuses else {}
    for row in rows:
        if row.state is not State.WAITING or not row.refusal or row.refusal.never:
            yield row
            continue
        status = statuses.get(row.namespace, ForecastStatus())
        unknown = status.unknown if row.since <= status.as_of else None
        yield replace(row, start=_start(status.estimates.get(short(row.uid), Estimate()), unknown, titles))


def _titles(rows: Iterable[JobRow]) -> dict[str, str]:
    return {short(each.uid): each.full_title for each in rows}


def _start(estimate: Estimate, unknown: Unknown | None, titles: Mapping[str, str]) -> Start:
    known = [titles[each] for each in estimate.waits_for if each in titles]
    why_not = "" if estimate.expected else _WHY_UNKNOWN[unknown]
    return Start(estimate.expected, estimate.latest, known, len(estimate.waits_for) - len(known), why_not)


async def try_out(api: Api, documents: Sequence[Document], user: str) -> list[Trial]:
    """The jobs among documents that have been checked. Those of one namespace are tried together."""
    by_namespace: dict[str, list[Manifest]] = {}
    for each in documents:
        if kind := kind_of(each.manifest["apiVersion"], each.manifest["kind"]):
            by_namespace.setdefault(each.namespace, []).append(with_user(each.manifest, kind.resource, user))
    if not 0 < sum(map(len, by_namespace.values())) <= MOST_ASKED:
        raise GanglineError(f"--test-only takes from 1 to {MOST_ASKED} jobs.")
    answers = [await _ask(api, namespace, jobs) for namespace, jobs in by_namespace.items()]
    waits = any(each.waits_for for status in answers for each in status.estimates.values())
    workloads = await listed(api, WORKLOAD, "") if waits else []
    titles, trials = _titles(stored_rows(each.object for each in workloads)), []
    for (namespace, jobs), status in zip(by_namespace.items(), answers, strict=True):
        for place, job in enumerate(jobs):
            obstacle = status.obstacles.get(str(place), "")
            start = _start(status.estimates.get(str(place), Estimate()), status.unknown, titles)
            if str(place) in status.successors:
                start = Start(unknown="it would join the line only once its predecessors have ended")
            if await _changes_in_place(api, namespace, job):
                start, obstacle = Start(time.time()), ""
            trials.append(
                Trial(namespace, job["metadata"]["name"], job["kind"], None if obstacle else start, obstacle)
            )
    return trials


async def _changes_in_place(api: Api, namespace: str, job: Manifest) -> bool:
    """Whether it is an edit to a service that takes no new cluster."""
    if job["kind"] != RAY_SERVICE.kind:
        return False
    if not (stored := await api.get(RAY_SERVICE, namespace, job["metadata"]["name"], Object)):
        return False
    old, new = stored.spec(ServiceSpec), read(job["spec"], ServiceSpec, "spec")
    return is_settled(stored) and spec_hash(old.ray_cluster_config) == spec_hash(new.ray_cluster_config)


async def _ask(api: Api, namespace: str, jobs: list[Manifest]) -> ForecastStatus:
    question = {"metadata": {"generateName": "test-only-", "namespace": namespace}, "spec": {"jobs": jobs}}
    return await ask_controller(
        api, FORECAST, question, ForecastStatus, lambda s: s.as_of, seconds=_ANSWER_SECONDS, every=0.2
    )
