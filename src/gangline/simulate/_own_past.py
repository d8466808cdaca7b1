"""A cluster's own history as a trace, and its present nodes and queues as a site."""

from collections import Counter

from msgspec.structs import replace

from gangline.client.history import past_jobs
from gangline.controller import Survey
from gangline.history.api import JobRecord
from gangline.kube import Api, ApiError
from gangline.model.errors import GanglineError
from gangline.model.objects import seconds_of, timestamp
from gangline.model.quantities import PODS, amounts
from gangline.model.selectors import Toleration, equal_to
from gangline.scheduling import Constraints, PodSet, Shape
from gangline.simulate._jobs import Job, Trace
from gangline.simulate._site import Site

_NOTES = (
    "Only jobs that have run and ended are replayed.",
    "They keep their node selectors and tolerate every taint, and have no other rules of placement.",
)
_ANYWHERE = (Toleration(operator="Exists"),)


async def own_past(api: Api, since: float) -> tuple[Trace, Site]:
    try:
        state = (await Survey.of(api)).feed.scheduler.state()
    except ApiError as error:
        raise (
            GanglineError("--history needs the role gangline-administrator.") if error.code == 403 else error
        ) from None
    if not (jobs := list(filter(None, map(_job, await past_jobs(api, "", since))))):
        raise GanglineError(f"No job has run and ended since {timestamp(since)}.")
    # Pods that are no job's, as DaemonSets' are, are taken always to have been there.
    room = {name: Counter(node.allocatable) for name, node in state.nodes.items()}
    for pod in (
        each for each in state.pods.values() if not (each.slot or each.placeholder or each.terminating)
    ):
        room.get(pod.charge.node, Counter()).subtract(pod.charge.requests)
    nodes = [replace(node, allocatable=dict(+room[name])) for name, node in state.nodes.items()]
    return Trace(jobs, _NOTES), Site(nodes, state.queues, namespaces=state.namespaces)


def _job(record: JobRecord) -> Job | None:
    past = record.spec
    pod_sets = tuple(
        PodSet(
            each.name,
            Shape(
                {**amounts(each.requests), PODS: 1},
                Constraints(equal_to(each.node_selector), tolerations=_ANYWHERE),
            ),
            each.count,
        )
        for each in past.pod_sets
        if each.count
    )
    if not pod_sets or not past.tries:
        return None
    # The replay has its own policy, and so its own preemptions.
    lost = sum(
        seconds_of(e.ended) - seconds_of(e.started) for e in past.tries[:-1] if e.outcome == "Preempted"
    )
    terms = past.cluster_queue, record.metadata.namespace, past.priority, past.time_limit, past.user
    submitted, duration = seconds_of(past.eligible or past.submitted), max(past.seconds - lost, 0)
    return Job(past.name, submitted, duration, pod_sets, *terms, in_no_queue=not past.cluster_queue)
