"""`spec.runPolicy`, which the training jobs and MPIJob share."""

import contextlib
from collections.abc import Iterator

from gangline.kinds.training.api import SUCCEEDED, RunPolicy, Spec
from gangline.kinds.training.conditions import Conditions
from gangline.kinds.verdicts import stored_verdict
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.model.actions import Effect
from gangline.model.errors import INVALID, Invalid, require, under
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.quantities import amounts, quantities
from gangline.model.statuses import WAITING
from gangline.queues.checks import MULTIKUEUE
from gangline.queues.podgroups import GroupPolicy

_CLEAN_POLICIES = ("None", "Running", "All")


class KubeflowJob(JobKind):
    suspend_field = ("runPolicy", "suspend")

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        if not stored_verdict(job, SUCCEEDED):
            conditions = Conditions(job)
            conditions.set(WAITING, True, str(error), INVALID)
            conditions.state_last()
            yield from job.report(
                {"replicaStatuses": {}, **job.object.status(dict), "conditions": conditions.all}
            )

    def serves(self, job: Object) -> bool:
        return (job.spec(dict).get("runPolicy") or {}).get("managedBy") != MULTIKUEUE

    def deadline(self, job: Job) -> int | None:
        return job.object.spec(Spec).run_policy.active_deadline_seconds

    def pod_group(self, job: Object) -> GroupPolicy:
        with contextlib.suppress(Invalid):  # `pod_sets` finds the same fault, and it is reported from there.
            given = job.spec(Spec).run_policy.scheduling_policy
            return GroupPolicy(
                job.metadata.name,
                given.min_available,
                quantities(amounts(given.min_resources or {})),  # A PodGroup takes 500m, but not 0.5.
                given.queue,
                given.priority_class,
                given.schedule_timeout_seconds,
            )
        return GroupPolicy(job.metadata.name)


def check_policy(policy: RunPolicy, operator: str) -> None:
    problem = f"must be one of {', '.join(_CLEAN_POLICIES)}"
    require(policy.clean_pod_policy in _CLEAN_POLICIES, "spec.runPolicy.cleanPodPolicy", problem)
    problem = f"must be {operator} or {MULTIKUEUE}"
    require(policy.managed_by in ("", operator, MULTIKUEUE), "spec.runPolicy.managedBy", problem)
    with under("spec.runPolicy.schedulingPolicy.minResources"):
        amounts(policy.scheduling_policy.min_resources or {})
    figures = {
        "ttlSecondsAfterFinished": policy.ttl_seconds_after_finished,
        "activeDeadlineSeconds": policy.active_deadline_seconds,
        "backoffLimit": policy.backoff_limit,
        "schedulingPolicy.minAvailable": policy.scheduling_policy.min_available,
        "schedulingPolicy.scheduleTimeoutSeconds": policy.scheduling_policy.schedule_timeout_seconds,
    }
    for field, value in figures.items():
        require((value or 0) >= 0, f"spec.runPolicy.{field}", "must not be negative")


def exited_pods(job: Job) -> list[Pod]:
    """Those that stay for their logs when the job's room is released, unless its cleanPodPolicy is `All`."""
    return [pod for pod in job.pods(job.children) if pod.exited and not pod.metadata.terminating]
