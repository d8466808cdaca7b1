"""When a node is quarantined: three different jobs in a row have failed on it, and done well elsewhere.

A broken script fails on every node, so that what it leaves is never confirmed.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.health.api import Evidence, HealthStatus
from gangline.lifecycle.phases import FAULTS_REMEMBERED
from gangline.lifecycle.record import Fault, NodeFault
from gangline.model.objects import seconds_of, timestamp
from gangline.model.pods import Pod
from gangline.model.quantities import gpu_count

JOBS_IN_A_ROW = 3
_EVIDENCE_KEPT = 8
_DAY = 24 * 3600
_SHORTEST = 900
_PROOF_OF_A_START = 60
_PROOF_OF_A_RUN = 600
"""Seconds, and no less than twice what the pod had run before it failed."""


class Run(Struct, frozen=True, gc=False):
    """A job whose pods are all well, or that has succeeded."""

    uid: str
    program: str
    since: float
    """Its grant, or its last fault."""
    steady_since: float
    """When the last of its containers was started, or started again."""
    nodes: frozenset[str]
    gpu_nodes: frozenset[str]
    succeeded: bool


def run_of(uid: str, program: str, since: float, pods: Iterable[Pod], succeeded: bool) -> Run | None:
    """By the pods themselves, since a job stays `Running` while one crashes or its growth is rejected."""
    live = [pod for pod in pods if pod.spec.node_name and pod.status.phase != "Failed"]
    if not succeeded and not all(pod.ready or pod.ended for pod in live):
        return None
    states = (each.state.running for pod in live for each in pod.status.container_statuses)
    starts = (each.started_at.timestamp() for each in states if each and each.started_at)
    started = [(pod.spec.node_name, gpu_count(pod.requests)) for pod in live if pod.started]
    nodes = frozenset(node for node, _ in started), frozenset(node for node, gpus in started if gpus)
    return Run(uid, program, since, max([since, *starts]), *nodes, succeeded)


def evidence_in(faults: Iterable[NodeFault], job: str, uid: str) -> Iterator[tuple[str, Evidence]]:
    """Each piece with its node."""
    for each in faults:
        if each.fault in (Fault.REJECTED, Fault.FAILED_FIRST):
            details = each.program, each.gpus, each.ran
            yield each.node, Evidence(job, uid, each.fault.value, each.at, each.message, *details)


def accused(status: HealthStatus, new: Evidence, now: float) -> HealthStatus:
    """With this evidence. Each job counts once, and what is not confirmed never pushes out what is."""
    known = any(each.uid == new.uid and (each.confirmed or each.at >= new.at) for each in status.evidence)
    if known or status.quarantined_until or new.at <= max(status.since, now - _DAY):
        return status
    evidence = [*(each for each in status.evidence if each.uid != new.uid), new]
    kept = sorted(evidence, key=lambda each: (each.confirmed, each.at))[-_EVIDENCE_KEPT:]
    return replace(status, evidence=tuple(sorted(kept, key=lambda each: each.at)))


def without_excused(status: HealthStatus, faults: Mapping[str, Sequence[NodeFault]]) -> HealthStatus:
    """Without what a job has since put down to another node's death. `faults` are each present job's."""

    def stands(each: Evidence) -> bool:
        its = faults.get(each.uid)
        return (
            its is None
            or len(its) >= FAULTS_REMEMBERED
            or any((fault.at, fault.fault) == (each.at, each.fault) for fault in its)
        )

    return (
        status
        if status.quarantined_until
        else replace(status, evidence=tuple(filter(stands, status.evidence)))
    )


def weighed(status: HealthStatus, node: str, run: Run, now: float) -> HealthStatus:
    """A good run on the node clears the evidence before it. One elsewhere confirms that of its program."""
    if status.quarantined_until:
        return status
    evidence, since = [], status.since
    for each in status.evidence:
        rejected = each.fault == Fault.REJECTED
        proof = _PROOF_OF_A_START if rejected else max(_PROOF_OF_A_RUN, 2 * each.ran)
        proven = run.succeeded or now >= run.steady_since + proof
        nodes = run.gpu_nodes if each.gpus else run.nodes
        alike = run.uid == each.uid or (bool(run.program) and run.program == each.program)
        if node in nodes and proven and run.since >= each.at:
            since = max(since, each.at)
            continue
        # A run that began before the failed one may be of the script as it was before it broke.
        elsewhere = nodes and node not in nodes and run.since >= each.at - each.ran
        evidence.append(
            replace(each, confirmed=True) if elsewhere and alike and (proven or rejected) else each
        )
    return replace(status, evidence=tuple(evidence), since=since)


def judged(status: HealthStatus, released: int, may_begin: bool, now: float) -> HealthStatus:
    """With its quarantine begun or ended, if that is due."""
    if until := status.quarantined_until:
        over = now >= seconds_of(until) or released >= status.quarantines
        return replace(status, evidence=(), since=now, quarantined_until="") if over else status
    status = replace(status, evidence=tuple(each for each in status.evidence if each.at > now - _DAY))
    if not may_begin or sum(each.confirmed for each in status.evidence) < JOBS_IN_A_ROW:
        return status
    again = status.last_seconds and now < status.last_began + status.last_seconds + _DAY
    seconds = min(2 * status.last_seconds, _DAY) if again else _SHORTEST
    return replace(
        status,
        evidence=tuple(each for each in status.evidence if each.confirmed),
        quarantines=max(status.quarantines, released) + 1,
        quarantined_until=timestamp(now + seconds),
        last_began=now,
        last_seconds=seconds,
    )


def most_at_once(nodes: int) -> int:
    """Whatever misleads these rules, most of the cluster stays in use."""
    return max(1, nodes // 10)
