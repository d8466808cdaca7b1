"""The Job controller, which counts each pod once by taking a finalizer off it."""

import itertools
import time
from collections import Counter

from gangline.model.objects import seconds_of
from gangline.model.resources import JOB, POD
from tests.virtual.objects import (
    finalizers_of,
    has_ended,
    holds,
    is_active,
    is_terminating,
    key_of,
    labels_of,
    now,
    uid_of,
    with_condition,
)
from tests.virtual.replicas import children, least_useful_first, make_pod

TRACKING = "batch.kubernetes.io/job-tracking"

_INDEX = "batch.kubernetes.io/job-completion-index"
_FIRST_BACKOFF, _LONGEST_BACKOFF = 10, 600
_FINAL = {"FailureTarget": "Failed", "SuccessCriteriaMet": "Complete"}


class JobController:
    def __init__(self):
        self._failures = Counter()
        self._paused_until = Counter()

    def sync(self, server, job):
        """Returns the times at which it wants another look."""
        spec = job["spec"]
        if spec.get("managedBy", "kubernetes.io/job-controller") != "kubernetes.io/job-controller":
            return []
        if holds(job, *_FINAL.values()):
            return _expire(server, job)
        status = _suspension(job, self._counted(server, job))
        pods = children(server, POD, job)
        active, terminating = (
            list(filter(is_active, pods)),
            [each for each in pods if is_terminating(each) and not has_ended(each)],
        )
        status = _judged(job, status, active)
        verdict = next((each for each in status.get("conditions", ()) if each["type"] in _FINAL), None)
        if verdict and not active and not terminating:
            status = with_condition(
                status, _FINAL[verdict["type"]], True, verdict["reason"], verdict["message"]
            )
            status |= {"completionTime": now()} if verdict["type"] == "SuccessCriteriaMet" else {}
        status |= {
            "active": len(active),
            "terminating": len(terminating),
            "ready": sum(holds(each, "Ready") for each in active),
        }
        said = {name: value for name, value in status.items() if value or name in ("ready", "terminating")}
        server.set_status(JOB, *key_of(job), said)

        wanted = 0 if verdict or spec["suspend"] else _wanted(spec, status)
        for pod in least_useful_first(active)[: max(0, len(active) - wanted)]:
            if not verdict:  # Such a pod has not failed.
                server.remove_finalizer(POD, pod, TRACKING)
            server.delete(POD, *key_of(pod))
        if not is_terminating(job) and time.time() >= self._paused_until[uid_of(job)]:
            for _ in range(
                wanted - len(active) - len(terminating) * (spec["podReplacementPolicy"] == "Failed")
            ):
                make_pod(server, job, finalizers=[TRACKING], **_next_index(server, job))
        return [self._paused_until[uid_of(job)], _deadline(spec, status) or 0]

    def _counted(self, server, job):
        status, uid = (
            Counter({name: job["status"].get(name, 0) for name in ("succeeded", "failed")}),
            uid_of(job),
        )
        for pod in children(server, POD, job):
            is_over = has_ended(pod) or (
                is_terminating(pod) and job["spec"]["podReplacementPolicy"] != "Failed"
            )
            if is_over and TRACKING in finalizers_of(pod):
                server.remove_finalizer(POD, pod, TRACKING)
                succeeded = pod["status"]["phase"] == "Succeeded"
                status["succeeded" if succeeded else "failed"] += succeeded or not _is_ignored(job, pod)
                self._failures[uid] = 0 if succeeded else self._failures[uid] + 1
                pause = min(_FIRST_BACKOFF * 2 ** (self._failures[uid] - 1), _LONGEST_BACKOFF)
                self._paused_until[uid] = 0 if succeeded else time.time() + pause
        return job["status"] | status


def _next_index(server, job):
    """The metadata of an Indexed Job's next pod. An index counts as done for as long as its pod is there."""
    if job["spec"].get("completionMode") != "Indexed":
        return {}
    pods = (e for e in children(server, POD, job) if is_active(e) or e["status"]["phase"] == "Succeeded")
    taken = {labels_of(each)[_INDEX] for each in pods}
    told = {_INDEX: next(str(index) for index in itertools.count() if str(index) not in taken)}
    return {"labels": told, "annotations": told}


def _restarted_too_often(spec, active):
    statuses = (each for pod in active for each in pod["status"].get("containerStatuses", ()))
    restarts = sum(each["restartCount"] for each in statuses)
    return spec["template"]["spec"].get("restartPolicy") == "OnFailure" and restarts >= max(
        spec["backoffLimit"], 1
    )


def _is_ignored(job, pod):
    rules = job["spec"].get("podFailurePolicy", {}).get("rules", ())
    ignored = (
        each["type"]
        for rule in rules
        if rule["action"] == "Ignore"
        for each in rule.get("onPodConditions", ())
    )
    return holds(pod, *ignored)


def _suspension(job, status):
    if job["spec"]["suspend"]:
        return with_condition(status, "Suspended", True, "JobSuspended", "Job suspended")
    if holds(job, "Suspended"):
        return with_condition(status, "Suspended", False, "JobResumed", "Job resumed") | {"startTime": now()}
    return {"startTime": now()} | status


def _deadline(spec, status):
    if "activeDeadlineSeconds" in spec and not spec["suspend"]:
        return seconds_of(status["startTime"]) + spec["activeDeadlineSeconds"]
    return None


def _judged(job, status, active):
    spec = job["spec"]
    if holds(job, *_FINAL):
        return status
    if status["failed"] > spec["backoffLimit"] or _restarted_too_often(spec, active):
        return with_condition(
            status,
            "FailureTarget",
            True,
            "BackoffLimitExceeded",
            "Job has reached the specified backoff limit",
        )
    if (deadline := _deadline(spec, status)) and time.time() >= deadline:
        return with_condition(
            status, "FailureTarget", True, "DeadlineExceeded", "Job was active longer than specified deadline"
        )
    if status["succeeded"] >= spec.get("completions", 1) and not active:
        return with_condition(
            status,
            "SuccessCriteriaMet",
            True,
            "CompletionsReached",
            "Reached expected number of succeeded pods",
        )
    return status


def _wanted(spec, status):
    if "completions" in spec:
        return max(0, min(spec["parallelism"], spec["completions"] - status["succeeded"]))
    return status["active"] if status["succeeded"] else spec["parallelism"]


def _expire(server, job):
    if "ttlSecondsAfterFinished" not in job["spec"]:
        return []
    [ending] = (each for each in job["status"]["conditions"] if each["type"] in _FINAL.values())
    due = seconds_of(ending["lastTransitionTime"]) + job["spec"]["ttlSecondsAfterFinished"]
    if time.time() >= due:
        server.delete(JOB, *key_of(job), propagation="Foreground")
    return [due]
