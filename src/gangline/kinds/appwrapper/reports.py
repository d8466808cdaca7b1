"""A wrapper's state, in each dialect's own words."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from gangline.kinds.appwrapper import health
from gangline.kinds.appwrapper.api import MCAD
from gangline.kinds.appwrapper.phases import WrapperStep
from gangline.kinds.appwrapper.state import Phase, State
from gangline.lifecycle.job import Job
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Manifest
from gangline.model.quantities import CPU, MEMORY, gpu_count, times, total
from gangline.model.statuses import NewCondition, stamped, unsupported, with_condition, without_empty

HEADLINES = ("state", "phase", "message", "conditions")

_HISTORY = 16
_INT32 = 2**31 - 1
_OLDER_WORDS = {
    Phase.QUEUED: ("Pending", "Queueing", "AwaitingHeadOfLine"),
    Phase.DEPLOYING: ("Running", "Dispatched", "AppWrapperRunnable"),
    Phase.RESETTING: ("Running", "Dispatched", "AppWrapperRunnable"),
    Phase.RUNNING: ("Running", "Running", "PodsRunning"),
    Phase.HOLDING: ("RunningHoldCompletion", "RunningHoldCompletion", "SomeItemsCompleted"),
    Phase.SUCCEEDED: ("Completed", "Completed", "PodsCompleted"),
    Phase.FAILED: ("Failed", "Failed", "ItemCreationFailure."),
}
"""MCAD's `state`, its `queuejobstate`, and the reason of its last condition."""


def observed(step: WrapperStep) -> Manifest:
    return _older(step) if step.wrapper.older else _newer(step)


def rejected(job: Job, older: bool, error: Invalid) -> Manifest:
    """One that has been deployed keeps its state, and its pods."""
    old = job.object.status(dict)
    if older and old.get("canrun"):
        return {**old, "message": str(error)}
    if older:
        said = {"state": "Failed", "queuejobstate": "Failed", "message": str(error)}
        return {**said, "conditions": _history(job, "Failed", INVALID, str(error))}
    phase = old["phase"] if old.get("phase") in ("Resuming", "Running", "Resetting") else "Failed"
    return with_condition(old, job.world.now, ("Unhealthy", True, INVALID, str(error))) | {"phase": phase}


def terminating(job: Job) -> Manifest:
    status = job.object.status(dict)
    return {**status, "phase": "Terminating"} if "phase" in status else status


def stored_end(job: Job) -> State | None:
    """The status has it too, so that a wrapper never runs again because its Workload was deleted."""
    status = job.object.status(dict)
    word, last = status.get("state") or status.get("phase"), (status.get("conditions") or [{}])[-1]
    if word in ("Completed", "Succeeded", "Failed", "Deleted") and last.get("reason") != INVALID:
        phase = Phase.SUCCEEDED if word in ("Completed", "Succeeded") else Phase.FAILED
        reason = health.OUT_OF_REQUEUINGS if word == "Deleted" else last.get("reason", "")
        return State(phase, job.world.now, reason, status.get("message") or last.get("message", ""))
    return None


def _older(step: WrapperStep) -> Manifest:
    wrapper, gang, state = step.wrapper, step.gang, step.state
    wait, ended = gang.record.wait, state.phase in (Phase.SUCCEEDED, Phase.FAILED)
    word, stage, reason = _OLDER_WORDS[state.phase]
    message, phases = state.message, Counter(pod.status.phase for pod in gang.pods)
    if state.phase is Phase.QUEUED and (state.reason or wait):
        stage, reason = "Backoff", state.reason or "AppWrapperNotRunnable."
    elif state.phase is Phase.RUNNING:
        message = step.account()
        stage, reason = (stage, reason) if health.count_up(gang.pods) else _OLDER_WORDS[Phase.DEPLOYING][1:]
    elif state.phase is Phase.FAILED and state.reason != "CreateFailed":
        word, reason = "Deleted" if state.reason == health.OUT_OF_REQUEUINGS else word, state.reason
    if wait and not ended and wait.message != message:
        message = f"{message} {wait.message}" if gang.granted else wait.message
    if refused := step.refused():
        message += f" The API server refused: {refused}"
    if ignored := step.ignored_fields():
        message += f" Not supported: {'; '.join(ignored)}."
    waits = state.phase is Phase.QUEUED and not wrapper.spec.suspend
    counted = [each.demand for key, each in gang.pod_sets.items() if waits or key in gang.record.assignments]
    held = total(times(each.shape.requests, each.count) for each in counted)
    admitted = gang.granted and not ended
    status: Manifest = {
        "state": word,
        "queuejobstate": stage,
        "message": message.strip(),
        "conditions": _history(wrapper.job, stage, reason, message.strip()),
        "canrun": admitted,
        "isdispatched": admitted,
        "systempriority": wrapper.spec.priority,
        "controllerfirsttimestamp": _micro(wrapper.job.meta.created),
        **{field: phases[field.title()] for field in ("pending", "running", "Succeeded", "failed")},
    }
    if wrapper.job.resource.group != MCAD.group:  # The older group's own CRD would drop these.
        status |= {
            "controllerfirstdispatchtimestamp": state.deployed and _micro(state.deployed),
            "numberOfRequeueings": state.retries,
            "requeueingTimeInSeconds": wrapper.policy.min_available
            and int(min(wrapper.policy.patience(state.retries), _INT32)),
            "totalcpu": min(held.get(CPU, 0), _INT32),
            "totalmemory": min(held.get(MEMORY, 0), _INT32),
            "totalgpu": gpu_count(held),
        }
    return without_empty(status)


def _history(job: Job, stage: str, reason: str, message: str) -> list[Manifest]:
    """MCAD's conditions are a log, to which this is added unless it is the last entry already."""
    history, now = job.object.status(dict).get("conditions") or [], _micro(job.world.now)
    said = {"type": stage, "status": "True", "reason": reason, "message": message}
    if history and said.items() <= {"message": "", **history[-1]}.items():
        return list(history)
    entry = {**said, "lastUpdateMicroTime": now, "lastTransitionMicroTime": now}
    if history and (history[-1].get("type"), history[-1].get("reason")) == (stage, reason):
        entry["lastTransitionMicroTime"] = history.pop().get("lastTransitionMicroTime", now)
    return [*history, entry][-_HISTORY:]


def _micro(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _newer(step: WrapperStep) -> Manifest:
    job, state = step.wrapper.job, step.state
    deployed = bool(step.objects or step.gang.pods)
    words = {Phase.QUEUED: "Suspending" if deployed else "Suspended", Phase.DEPLOYING: "Resuming"}
    phase = words.get(state.phase, state.phase.value)
    components = [
        {
            "name": part.item.name,
            "kind": part.item.resource.kind,
            "apiVersion": part.item.resource.api_version,
            "podSets": [
                {"path": "template" + spec.path.removeprefix(part.item.path), "replicas": spec.count}
                for spec in part.pod_sets()
            ],
        }
        for part in step.parts
    ]
    conditions = stamped(job.object.status(dict), job.world.now, _conditions(step, phase, deployed))
    retries = {"resettingCount": state.retries} if state.retries else {}
    return {"phase": phase, "conditions": conditions, "componentStatus": components, **retries}


def _conditions(step: WrapperStep, phase: str, deployed: bool) -> Iterator[NewCondition]:
    gang, state, wait = step.gang, step.state, step.gang.record.wait
    reason, message = (wait.reason, wait.message) if wait else (phase, "")
    yield "QuotaReserved", gang.granted or bool(gang.leftovers()), reason, message
    yield "ResourcesDeployed", deployed, phase, step.refused()
    running = state.phase is Phase.RUNNING and health.count_up(gang.pods) >= health.expected(gang)
    yield "PodsReady", running, "SufficientPodsReady" if running else phase, ""
    if any(each.metadata.terminating for each in (*gang.pods, *(made for _, made in step.objects))):
        yield "DeletingResources", state.phase is not Phase.RUNNING, phase, ""
    yield from unsupported(step.ignored_fields())
    if state.phase in (Phase.RESETTING, Phase.FAILED):
        yield "Unhealthy", True, state.reason or phase, state.message
    else:
        yield "Unhealthy", False, phase, ""
