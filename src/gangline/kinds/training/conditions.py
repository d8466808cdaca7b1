"""The conditions of Kubeflow's jobs. kubectl shows the last as the job's state, so their order matters."""

from collections.abc import Sequence

from gangline.kinds.training.api import SUCCEEDED, RunPolicy
from gangline.kinds.training.memory import Memory
from gangline.lifecycle import node_faults
from gangline.lifecycle.commands import SUSPENDED
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.model.objects import Manifest, timestamp, to_manifest
from gangline.model.statuses import SUPPORTED, WAITING
from gangline.queues.podgroups import backend_for

_FIRST_FAILURE = "FirstFailure"
_NODE_FAULT = "NodeFault"


class Conditions:
    def __init__(self, job: Job) -> None:
        self._kind, self._now = job.resource.kind, timestamp(job.world.now)
        self.all: list[Manifest] = job.object.status(dict).get("conditions", [])
        self.set("Created", True, f"{self._kind} {job.name} is created.")

    def get(self, name: str) -> Manifest | None:
        return next((each for each in self.all if each.get("type") == name), None)

    def holds(self, name: str) -> bool:
        return (self.get(name) or {}).get("status") == "True"

    def set(self, name: str, holds: bool, message: str, reason: str = "") -> None:
        """A condition that changes moves to the end."""
        old, status = self.get(name) or {}, "True" if holds else "False"
        said = {"type": name, "status": status, "reason": reason or self._kind + name, "message": message}
        if said.items() <= old.items() or (name == "Created" and old):
            return
        since = old.get("lastTransitionTime") if old.get("status") == status else None
        self.drop(name)
        self.all.append({**said, "lastUpdateTime": self._now, "lastTransitionTime": since or self._now})

    def end(self, name: str, message: str, reason: str = "") -> None:
        if self.holds(name):
            self.set(name, False, message, reason)

    def drop(self, name: str) -> None:
        self.all = [each for each in self.all if each.get("type") != name]

    def state_last(self) -> None:
        """Move the condition that is the job's state to the end, past those that only add to it."""
        under_way = self.holds("Running") or self.holds("Restarting")
        asides = (_FIRST_FAILURE, _NODE_FAULT, SUPPORTED, *([WAITING] if under_way else []))
        states = [each for each in self.all if each.get("type") not in asides]
        state = next((each for each in states if each.get("type") == WAITING), states[-1])
        self.all = [*(each for each in self.all if each is not state), state]


def conditions_of(
    job: Job, policy: RunPolicy, gang: Gang, memory: Memory, runs: bool, ignored: Sequence[str] = ()
) -> list[Manifest]:
    """`runs` is the kind's word on its pods, and `ignored` are the fields of its spec that have no effect."""
    conditions = Conditions(job)
    _tell_state(job, policy, gang, memory, runs, conditions)
    if memory.first_failure and not conditions.get(_FIRST_FAILURE):
        conditions.set(_FIRST_FAILURE, True, memory.first_failure, "PodFailed")
    if fault := node_faults.latest(gang.record):
        conditions.set(_NODE_FAULT, True, fault.message, fault.fault)
    if ignored := [*ignored, *_unread_policy(job, policy)]:
        conditions.set(SUPPORTED, False, "; ".join(ignored), "UnsupportedFields")
    else:
        conditions.drop(SUPPORTED)
    conditions.state_last()
    return conditions.all


def _unread_policy(job: Job, policy: RunPolicy) -> list[str]:
    backend = backend_for(job.world.settings.gang_scheduler)
    read: tuple[str, ...]
    if job.root != job.meta.uid:
        read, why = (), "its wrapper decides that"
    elif job.pod_group:
        read, why = backend.reads, f"the PodGroup for {backend.scheduler} has no such field"
    else:
        read, why = (), "it is for another gang scheduler, and none is in use"
    given = to_manifest(policy.scheduling_policy)
    unread = (field for field in given if field not in ("minAvailable", *read))
    return [f"spec.runPolicy.schedulingPolicy.{field}: {why}" for field in unread]


def _tell_state(
    job: Job, policy: RunPolicy, gang: Gang, memory: Memory, runs: bool, conditions: Conditions
) -> None:
    title, wait = f"{job.resource.kind} {job.name}", gang.record.wait
    suspended = policy.suspend and not memory.verdict
    if wait and wait.reason in (SUSPENDED, node_faults.POD_FAILED):
        wait = None  # These have conditions of their own.
    if not wait or suspended or memory.verdict:
        conditions.drop(WAITING)
    if verdict := memory.verdict:
        conditions.drop("Restarting")
        conditions.end("Running", f"{title} has ended.")
        conditions.set(SUCCEEDED if verdict.succeeded else "Failed", True, verdict.message, verdict.reason)
        return
    if suspended:
        conditions.drop("Restarting")
        conditions.end("Running", f"{title} is suspended.", f"{job.resource.kind}Suspended")
        conditions.set("Suspended", True, f"{title} is suspended.")
        return
    conditions.end("Suspended", f"{title} is resumed.", f"{job.resource.kind}Resumed")
    if not gang.granted:
        conditions.drop("Restarting")
        conditions.end("Running", f"{title} has lost its place.")
    elif memory.restarting:
        conditions.drop("Running")
        conditions.set("Restarting", True, memory.restarting)
    elif runs:
        conditions.drop("Restarting")
        conditions.set("Running", True, f"{title} is running.")
    if wait:
        conditions.set(WAITING, True, wait.message, wait.reason)
