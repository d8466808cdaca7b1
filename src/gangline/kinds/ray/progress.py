"""Following a submitted job: what Ray's dashboard and the submitter say, and what that comes to."""

from collections.abc import Generator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.builtin.table import TABLE, Ending
from gangline.kinds.ray import submission
from gangline.kinds.ray.api import RAY_CLUSTER, JobStatus, Mode, Phase
from gangline.kinds.ray.attempt import Memory, RayAttempt
from gangline.kinds.timers import passed
from gangline.lifecycle.commands import Command, Evict, LogsAt, Remember, Step
from gangline.lifecycle.gang import Gang
from gangline.model.actions import ConfirmAbsent, Create, Effect, PodResponse
from gangline.model.objects import Object, seconds_of, timestamp
from gangline.model.pods import Pod
from gangline.model.resources import JOB
from gangline.model.terminal import printable

ENDED = ("SUCCEEDED", "FAILED", "STOPPED")

# How many seconds the job is given in each of these cases.
_AFTER_THE_SUBMITTER = 30
_AFTER_THE_JOB = 300
_WITHOUT_AN_ANSWER = 300
_ON_A_DEAD_NODE = 30
_SILENCE = "Cannot learn the job's state from Ray's dashboard"

_Step = Generator[Command | Effect, None, JobStatus]


class Failure(Exception):
    """The attempt has failed. A `final` failure is not retried."""

    def __init__(
        self, reason: str, message: str, status: JobStatus | None = None, final: bool = False
    ) -> None:
        self.reason = reason
        self.message = message
        self.status = status
        self.final = final


class _RaysView(Struct):
    status: str
    message: str | None = None
    start_time: float | None = None
    end_time: float | None = None


def follow(attempt: RayAttempt, gang: Gang, status: JobStatus) -> _Step:
    """The next status of a running job. Raises `Failure` if it has failed."""
    yield from _same_head(attempt, gang)
    submitter = submitters_ending(attempt) if attempt.submitter else sidecar_ending(attempt)
    submitted = submitter or status.job_status or gang.record.attempt.adopted
    delay = "" if submitted else (yield from _submitters_delay(attempt))
    # An answer from before the submitter ended would be out of date.
    request = attempt.dashboard_request(occasion="submitted" if submitter else "")
    if request is None:
        return (yield from _unanswered(attempt, status, "the head is not running", submitter))
    if attempt.spec.submission_mode in (Mode.HTTP, Mode.INTERACTIVE):
        yield LogsAt(attempt.dashboard_request("/logs"))
    yield request
    match attempt.job.world.response(request):
        case None:
            return status
        case PodResponse(404):
            status = yield from _unknown_to_ray(attempt, status, submitter)
            return replace(status, message=delay or status.message)
        case PodResponse(200, body) if view := _read(body):
            return (yield from _judge(attempt, status, view, submitter))
        case PodResponse(code, body):
            if (head := attempt.head) and gang.on_dead_node(head):
                return (yield from _head_lost(attempt, status, head))
            return (yield from _unanswered(attempt, status, _said(code, body), submitter))


def completed(status: JobStatus, now: float) -> JobStatus:
    return replace(status, phase=Phase.COMPLETE, succeeded=status.succeeded + 1, end_time=timestamp(now))


def submitters_ending(attempt: RayAttempt) -> Ending | None:
    """Kubernetes' Job controller takes a second to say that a pod has succeeded."""
    if ending := attempt.submitter and TABLE[JOB].ending(attempt.submitter):
        return ending
    succeeded = any(pod.status.phase == "Succeeded" for pod in attempt.submitter_pods()[-1:])
    return Ending(True, "", None) if succeeded and attempt.stored.job_status else None


def sidecar_ending(attempt: RayAttempt) -> Ending | None:
    if attempt.spec.submission_mode is Mode.SIDECAR and attempt.head:
        if ended := attempt.head.container(submission.CONTAINER).state.terminated:
            return Ending(
                not ended.exit_code, ended.message or f"exit code {ended.exit_code}", ended.finished_at
            )
    return None


def _same_head(attempt: RayAttempt, gang: Gang) -> Step:
    if not attempt.cluster:
        address = RAY_CLUSTER, attempt.job.meta.namespace, attempt.stored.ray_cluster_name
        if attempt.selects_cluster and attempt.job.world.get(*address, Object):
            return  # Its spec has been made invalid, and may be corrected.
        yield ConfirmAbsent(*address)
        raise Failure("AppFailed", f"RayCluster {attempt.stored.ray_cluster_name} is gone.")
    if (memory := gang.state(Memory) or Memory()).head is None:
        yield Remember(replace(memory, head=attempt.head_identity))
    elif attempt.head and attempt.head_identity != memory.head and not attempt.cluster.fault_tolerant:
        raise Failure(
            "AppFailed", "The head was restarted while the job ran, and Ray's memory of it is lost."
        )


def _submitters_delay(attempt: RayAttempt) -> Generator[Effect, None, str]:
    """Why the submitter does not run. A cluster is not kept for ever for one that never will."""
    if attempt.spec.submission_mode is not Mode.SUBMITTER:
        return ""
    world, pods = attempt.job.world, attempt.submitter_pods()
    for each in world.rejections:
        if isinstance(each.action, Create) and each.action.resource == JOB:
            raise Failure("SubmissionFailed", f"The API server refused the submitter Job: {each.message}")
    if not attempt.submitter or any(pod.running for pod in pods):
        return ""
    why = pods[-1].account() if pods else f"Job {attempt.job.name} has made no pod, and its Events say why"
    since = max([attempt.submitter.metadata.created, *(pod.metadata.created for pod in pods)])
    if (yield from passed(world.now, since + world.settings.ready_timeout)):
        raise Failure("SubmissionFailed", f"The submitter did not start: {why}.")
    return f"Waiting for the submitter: {why}."


def _judge(attempt: RayAttempt, status: JobStatus, view: _RaysView, submitter: Ending | None) -> _Step:
    now = attempt.job.world.now
    times = {"startTime": view.start_time, "endTime": view.end_time}
    status = replace(
        status,
        job_status=view.status,
        reason="",
        message=printable((view.message or "")[-8000:])[-4000:],
        ray_job_info={name: timestamp(millis / 1000) for name, millis in times.items() if millis},
        job_status_check_failure_start_time="",
    )
    if view.status not in ENDED:
        if submitter and not submitter.succeeded:
            raise Failure("SubmissionFailed", _submitter_trouble(attempt, submitter), status)
        ended = submitter and submitter.at
        if ended and (yield from passed(now, ended.timestamp() + _AFTER_THE_SUBMITTER)):
            message = f"The submitter ended, and Ray's job is still {view.status}."
            raise Failure("JobDeploymentStatusTransitionGracePeriodExceeded", message, status)
        return status
    # The submitter may still be printing the log.
    if not submitter and attempt.spec.submission_mode in (Mode.SUBMITTER, Mode.SIDECAR):
        if not (yield from passed(now, (view.end_time or 0) / 1000 + _AFTER_THE_JOB)):
            return status
    if view.status == "FAILED":
        raise Failure("AppFailed", status.message, status)
    return completed(status, now)


def _unknown_to_ray(attempt: RayAttempt, status: JobStatus, submitter: Ending | None) -> _Step:
    if submitter and not submitter.succeeded:
        raise Failure("SubmissionFailed", _submitter_trouble(attempt, submitter))
    if submitter or status.job_status:
        raise Failure("AppFailed", f"Ray has no job {status.job_id}.")
    if attempt.spec.submission_mode is Mode.INTERACTIVE:
        return (yield from _unanswered(attempt, status, f"Ray has no job {status.job_id}"))
    if attempt.spec.submission_mode is Mode.HTTP:
        if post := attempt.dashboard_request(body=submission.request(attempt.spec, status.job_id)):
            yield post
            answer = attempt.job.world.response(post)
            if answer and answer.code != 200 and b"already exists" not in answer.body:
                if answer.code == 400:
                    raise Failure(
                        "SubmissionFailed", f"Ray refused the job: {_said(answer.code, answer.body)}"
                    )
                return (yield from _unanswered(attempt, status, _said(answer.code, answer.body)))
    return replace(status, reason="", message="", job_status_check_failure_start_time="")


def _unanswered(attempt: RayAttempt, status: JobStatus, why: str, submitter: Ending | None = None) -> _Step:
    if submitter and not submitter.succeeded:
        raise Failure("SubmissionFailed", _submitter_trouble(attempt, submitter))
    now = attempt.job.world.now
    since = status.job_status_check_failure_start_time or timestamp(now)
    message = f"{_SILENCE}: {why}"
    if (yield from passed(now, seconds_of(since) + _WITHOUT_AN_ANSWER)):
        raise Failure("JobStatusCheckTimeoutExceeded", message, final=True)
    # The first error stands, since a network's errors differ with every try.
    told = status.message.startswith(_SILENCE)
    return replace(
        status, message=status.message if told else message, job_status_check_failure_start_time=since
    )


def _head_lost(attempt: RayAttempt, status: JobStatus, head: Pod) -> _Step:
    """A head that is silent on a node that is not ready. One that answers has only lost its kubelet."""
    now, since = attempt.job.world.now, status.job_status_check_failure_start_time
    message = f"Its head, pod {head.name}, is silent on node {head.spec.node_name}, which is not ready."
    if attempt.selects_cluster:  # Its own job replaces that head, once Kubernetes has evicted it.
        return replace(status, message=message, job_status_check_failure_start_time="")
    since = since or timestamp(now)
    if (yield from passed(now, seconds_of(since) + _ON_A_DEAD_NODE)):
        yield Evict("HeadLost", message)
    return replace(status, message=message, job_status_check_failure_start_time=since)


def _submitter_trouble(attempt: RayAttempt, ending: Ending) -> str:
    pods = attempt.submitter_pods()
    return f"The submitter failed: {pods[-1].account() if pods else ending.message}"


def _read(body: bytes) -> _RaysView | None:
    try:
        return msgspec.json.decode(body, type=_RaysView)
    except msgspec.DecodeError:
        return None


def _said(code: int, body: bytes) -> str:
    """The last line, which is where a traceback has its point."""
    last = body.decode(errors="replace").strip().rpartition("\n")[2][:500]
    return f"{code} {last}" if code else last
