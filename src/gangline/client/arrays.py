"""An array as one job: its row, and the type of its tasks."""

import time
from collections.abc import Sequence

from gangline.client.applied import Applied
from gangline.client.rows import JobRow, State
from gangline.kinds import kind_of
from gangline.kinds.array.api import JOB_ARRAY, ArraySpec, ArrayStatus
from gangline.model.objects import Object
from gangline.model.quantities import amounts, quantities, total
from gangline.model.resources import Resource
from gangline.queues.api import QUEUE_LABEL
from gangline.queues.policy import USER


def task_type(array: Applied) -> Resource | None:
    template = array.object.spec(ArraySpec).template
    kind = kind_of(str(template.get("apiVersion")), str(template.get("kind")))
    return kind.resource if kind else None


def tally(status: ArrayStatus) -> str:
    return ", ".join(f"{count} {state}" for state, count in status.counts.items() if count) or "no task"


def array_row(array: Object, tasks: Sequence[JobRow] = ()) -> JobRow:
    """`tasks` tell what it holds, and where it stands in line."""
    meta, status = array.metadata, array.status(ArrayStatus)
    holding = [each for each in tasks if each.state in (State.RUNNING, State.STARTING)]
    counted = holding or [each for each in tasks if each.state is State.WAITING][:1]
    failed = f" Those that failed: {status.failed[:200]}." if status.failed else ""
    return JobRow(
        *(meta.namespace, meta.name, JOB_ARRAY.kind, meta.uid, State(status.state or State.WAITING)),
        queue=tasks[0].queue if tasks else meta.labels.get(QUEUE_LABEL, ""),
        priority=max((each.priority for each in tasks), default=0),
        attempt=0,
        since=meta.created or time.time(),
        pods=sum(each.pods for each in counted),
        resources=quantities(total(amounts(each.resources) for each in counted)),
        place=min(filter(None, (each.place for each in tasks)), default=None),
        reason=status.reason,
        message=f"Of its {status.tasks} tasks: {tally(status)}.{failed} {status.message}".strip(),
        cluster_queue=next(filter(None, (each.cluster_queue for each in tasks)), ""),
        user=meta.annotations.get(USER, ""),
        first_failure=status.first_failure,
        tasks=status.counts,
    )
