"""Making reservations, and telling what they come to."""

import time
from collections.abc import Sequence

from msgspec import Struct

from gangline.client.rows import stored_rows
from gangline.controller import Survey
from gangline.kube import Api
from gangline.model.objects import Object, timestamp
from gangline.queues.reservations import RESERVATION, ReservationSpec, reserve, wish_of


class ReservationRow(Struct, frozen=True, rename="camel"):
    name: str
    spec: ReservationSpec
    state: str
    end: str
    nodes: Sequence[str]
    problem: str
    in_the_way: Sequence[str]
    """The jobs that run there now and may not have ended in time, as NAMESPACE/KIND/NAME."""


async def reservations(api: Api, planned: Object | None = None) -> list[ReservationRow]:
    """All, by their start, or only what one that is `planned` would come to."""
    survey, now = await Survey.of(api), time.time()
    scheduler = survey.feed.scheduler
    rooms = {each.name: each for each in scheduler.reservations}
    statuses = dict(survey.feed.reservation_statuses)
    if planned:
        others = [each for name, each in rooms.items() if name != planned.metadata.name]
        rooms[planned.metadata.name], statuses[planned.metadata.uid] = reserve(
            wish_of(planned), scheduler, others
        )
    titles = {row.uid: row.full_title for row in stored_rows(survey.workloads)}
    rows = []
    for each in [planned] if planned else survey.caches[RESERVATION]:
        meta, problem = each.metadata, statuses[each.metadata.uid].problem
        if not (room := rooms.get(meta.name)):
            state = "Invalid" if problem.startswith("spec") else "Over"
            rows.append(ReservationRow(meta.name, each.spec(ReservationSpec), state, "", (), problem, ()))
            continue
        lasting = (
            job for job, grant in scheduler.grants.items() if not grant.ends_by or grant.ends_by > room.start
        )
        in_the_way = sorted(titles.get(job, job) for job in lasting if scheduler.intruding(job, room))
        state, end = "Active" if room.start <= now else "Upcoming", timestamp(room.end)
        rows.append(
            ReservationRow(
                meta.name, each.spec(ReservationSpec), state, end, list(room.nodes), problem, in_the_way
            )
        )
    return sorted(rows, key=lambda each: (each.spec.start, each.name))
