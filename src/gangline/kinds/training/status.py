"""A training job's status."""

from typing import Any

from gangline.kinds.training import pods
from gangline.kinds.training.conditions import conditions_of
from gangline.kinds.training.framework import Framework
from gangline.kinds.training.memory import Memory
from gangline.lifecycle.gang import Gang, Slot
from gangline.model.objects import Manifest, timestamp
from gangline.model.pod_failures import failure_of
from gangline.model.statuses import without_empty


def observed(run: Framework[Any], gang: Gang, memory: Memory, started: str) -> Manifest:
    policy, verdict = run.spec.run_policy, memory.verdict
    conditions = conditions_of(run.job, policy, gang, memory, _runs(run, gang), run.ignored_fields())
    replicas = memory.last_counts or counts(run, gang, memory)
    status = {
        "conditions": conditions,
        "replicaStatuses": {
            name: {
                **replicas.get(name, {}),
                **({"selector": pods.association(run, name).selector} if run.scalable else {}),
            }
            for name in run.replicas
        },
        "startTime": started,
        "completionTime": verdict and timestamp(verdict.at),
    }
    return without_empty(status)


def counts(run: Framework[Any], gang: Gang, memory: Memory) -> dict[str, dict[str, int]]:
    succeeded = bool(memory.verdict and memory.verdict.succeeded)
    return {name: _counts(run, gang, name, succeeded) for name in run.replicas}


def _runs(run: Framework[Any], gang: Gang) -> bool:
    """Whether its leading pod does, and has every peer that it needs."""

    def running(slots: list[Slot]) -> list[bool]:
        return [slot.done or bool(slot.pod and slot.pod.running) for slot in slots]

    whole = all(sum(running(gang.slots(spec.name))) >= spec.min_count for spec in gang.specs())
    return whole and any(each.pod and each.pod.running for each in gang.slots(run.lead.lower()))


def _counts(run: Framework[Any], gang: Gang, replica_type: str, succeeded: bool) -> dict[str, int]:
    slots = gang.slots(replica_type.lower())
    unfinished = [each.pod for each in slots if each.pod and not each.done]
    failed = {pod.name for pod in unfinished if not pod.disrupted and failure_of(pod, run.container)}
    active = sum(pod.running and pod.name not in failed for pod in unfinished)
    figures = {
        "active": 0 if succeeded else active,
        "succeeded": sum(each.done for each in slots) + active * succeeded,
        "failed": len(failed),
    }
    return without_empty(figures)
