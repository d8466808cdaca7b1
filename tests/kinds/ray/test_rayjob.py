"""A RayJob's phases."""

import asyncio
import json
import time

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.lifecycle.world import Settings
from gangline.model.resources import EVENT, JOB, POD
from tests.builders import UNREADY, group, ray_cluster, ray_job, table, template
from tests.kinds.ray.driving import add_room, launch, until
from tests.space import Space
from tests.virtual.cluster import VirtualCluster
from tests.virtual.objects import labels_of

HTTP = {"submissionMode": "HTTPMode"}
SIDECAR = {"submissionMode": "SidecarMode"}
INTERACTIVE = {"submissionMode": "InteractiveMode"}
AGAIN = ["Initializing", "Running", "Retrying", "Initializing", "Running"]


async def started(space, spec=(), **options):
    return await launch(space, ray_job("job", group(), spec=spec), **options)


def verdict(job):
    return job.phase, job.status.get("reason"), job.status["failed"]


async def evict(job, part):
    await job.remove(job.pod(part))


async def borrowing(space, head=None, **spec):
    selecting = {"clusterSelector": {"ray.io/cluster": "ray"}, "rayClusterSpec": None}
    job = await started(space, selecting | spec)
    assert verdict(job) == ("Initializing", "ClusterNotFound", 0)
    await launch(space, ray_cluster("ray", head=head))
    return job


def refuse(space, forbidden):
    space.cluster.server.refusals.append(lambda resource, new: forbidden(resource, new) and "forbidden here")


@table(
    ("said", "expected"),
    {
        "SUCCEEDED": ("SUCCEEDED", ("Complete", None, 0)),
        "STOPPED": ("STOPPED", ("Complete", None, 0)),
        "FAILED": ("FAILED", ("Failed", "AppFailed", 1)),
    },
)
async def test_a_job_takes_rays_verdict_once_its_submitter_has_printed_the_log(space, said, expected):
    job = await started(space)
    await job.ray_says(said, "x" * 9000 + "the end")
    assert (job.phase, job.status["jobStatus"]) == ("Running", said)
    await job.end_submitter()
    assert (verdict(job), job.phases[:-1]) == (expected, ["Initializing", "Running"])
    assert job.status["message"].endswith("the end")
    assert job.status["endTime"]


async def test_a_submitter_that_hangs_delays_the_verdict_only_so_long(space):
    job = await started(space)
    end = time.time()
    await job.ray_says("SUCCEEDED")
    await until(end, 299)
    assert job.phase == "Running"
    await until(end, 300)
    assert (job.phase, job.all(JOB)) == ("Complete", {})


@table(
    ("answer", "succeeded", "seconds", "reason"),
    {
        "it failed, and Ray has no job": ((404, ""), False, 0, "SubmissionFailed"),
        "it failed, and Ray's job runs": ((200, '{"status": "RUNNING"}'), False, 0, "SubmissionFailed"),
        "it failed, and Ray is silent": ((0, "refused"), False, 0, "SubmissionFailed"),
        "it submitted nothing": ((404, ""), True, 0, "AppFailed"),
        "it left early": (
            (200, '{"status": "RUNNING"}'),
            True,
            30,
            "JobDeploymentStatusTransitionGracePeriodExceeded",
        ),
    },
)
async def test_a_submitter_that_ends_before_rays_job_fails_it(space, answer, succeeded, seconds, reason):
    job = await started(space)
    await job.answers(*answer)
    await job.end_submitter(succeeded)
    await asyncio.sleep(seconds)
    assert verdict(job) == ("Failed", reason, 1)
    assert succeeded or "its last words" in job.status["message"]


async def test_a_submitter_job_that_the_server_refuses_fails_the_job_with_the_servers_words(space):
    refuse(space, lambda resource, new: resource == JOB)
    job = await started(space)
    assert verdict(job) == ("Failed", "SubmissionFailed", 1)
    assert "forbidden here" in job.status["message"]


async def test_a_submitter_that_never_gets_a_pod_is_explained_and_given_up(space):
    refuse(space, lambda resource, new: resource == POD and "job-name" in labels_of(new))
    job = await started(space)
    await job.answers(404)
    assert "Job job has made no pod" in job.status["message"]
    await asyncio.sleep(Settings().ready_timeout)
    assert verdict(job) == ("Failed", "SubmissionFailed", 1)


async def test_the_submitter_may_run_where_the_head_may_and_no_shell_of_its_own_reads_the_entrypoint(space):
    like = {"tolerations": [{"operator": "Exists"}], "imagePullSecrets": [{"name": "registry"}]}
    job = await launch(space, ray_job("job", head=template(**like), spec={"entrypoint": "a && b $(C)"}))
    pod = job.pod("submitter")["spec"]
    assert like.items() <= pod.items()
    [container] = pod["containers"]
    [request] = [each["value"] for each in container["env"] if "a && b" in each.get("value", "")]
    assert json.loads(request) == {"entrypoint": "a && b $$(C)", "submission_id": job.status["jobId"]}


async def test_the_controller_submits_only_a_job_that_ray_has_never_had(space):
    job = await started(space, HTTP)
    assert not job.posted
    await job.answers(404)
    assert job.posted == ["/api/jobs/"]
    await job.ray_says("RUNNING")
    await job.answers(404)
    assert (verdict(job), job.posted) == (
        ("Failed", "AppFailed", 1),
        [f"/api/jobs/{job.status['jobId']}/stop"],
    )


async def test_a_request_that_ray_refuses_fails_the_submission_with_rays_last_line(space):
    job = await started(space, HTTP)
    await job.answers(404)
    await job.answers(400, "Traceback:\nValueError: no good\n", method="POST")
    assert verdict(job) == ("Failed", "SubmissionFailed", 1)
    assert job.status["message"] == "Ray refused the job: 400 ValueError: no good"


@table("answer", {"no answer": (0, "timed out"), "an error": (500, "broken"), "no JSON": (200, "<html>")})
async def test_a_dashboard_that_says_nothing_for_five_minutes_fails_the_job_for_good(space, answer):
    space.cluster.dashboard.answer(*answer)
    job = await started(space, {**HTTP, "backoffLimit": 3})
    await until(job.status["jobStatusCheckFailureStartTime"], 296)
    await job.ray_says("RUNNING")
    await job.answers(*answer)
    told = job.status
    await until(since := told["jobStatusCheckFailureStartTime"], 290)
    await job.answers(0, "another error")
    await until(since, 299)
    assert (job.phase, job.status) == ("Running", told)
    await until(since, 300)
    assert verdict(job) == ("Failed", "JobStatusCheckTimeoutExceeded", 1)


async def test_each_retry_has_a_new_cluster_and_id_until_the_limit(space):
    job, attempts = await started(space, {"backoffLimit": 2}), []
    while job.phase == "Running":
        assert list(job.all(RAY_CLUSTER)) == [job.status["rayClusterName"]]
        attempts += [job.status["rayClusterName"], job.status["jobId"]]
        await job.answers(404)
        await job.end_submitter(succeeded=False)
    assert (verdict(job), len(set(attempts))) == (("Failed", "SubmissionFailed", 3), 6)
    assert job.events.count("SubmissionFailed") == 3


async def life_with_a_crash(before_write):
    """On a cluster of its own. Returns the verdict, what was made and what is left, and a count of writes."""
    cluster, made, writes = VirtualCluster(), [], 0

    def crash_once():
        nonlocal writes
        if (writes := writes + 1) == before_write:
            cluster.controller.abort()
            cluster.controller.launch()
            raise asyncio.CancelledError

    await cluster.controller.start()
    cluster.controller.connection.api.before_write = crash_once
    cluster.server.listeners.append(
        lambda resource, old, new: old or resource == EVENT or made.append(resource.kind)
    )
    job = await started(await Space(cluster).open(), {"backoffLimit": 1, "shutdownAfterJobFinishes": True})
    await evict(job, "head")
    for said in ("FAILED", "SUCCEEDED"):
        await job.ray_says(said)
        await job.end_submitter()
    await cluster.controller.kill()
    cluster.check_tracebacks()
    return (verdict(job), sorted(made), job.all(RAY_CLUSTER)), writes


@pytest.mark.usefixtures("virtual_clock")
async def test_a_crash_before_any_write_changes_neither_what_is_made_nor_the_verdict():
    whole, writes = await life_with_a_crash(before_write=None)
    ending, made, clusters = whole
    assert (ending, made.count("RayCluster"), clusters) == (("Complete", None, 1), 3, {})
    for write in range(1, writes + 1):
        assert (await life_with_a_crash(write))[0] == whole, write


async def test_a_deadline_counts_from_the_grant_and_is_not_retried(space):
    job = await started(
        space, {"activeDeadlineSeconds": 60, "preRunningDeadlineSeconds": 10, "backoffLimit": 3}, room=False
    )
    await asyncio.sleep(1000)
    assert (job.phase, job.status.get("startTime"), job.all(RAY_CLUSTER)) == ("Initializing", None, {})
    await add_room(space)
    await space.cluster.settle()
    await until(start := job.status["startTime"], 59)
    assert job.phase == "Running"
    await until(start, 60)
    assert verdict(job) == ("Failed", "DeadlineExceeded", 1)
    assert (job.posted, job.all(JOB)) == ([f"/api/jobs/{job.status['jobId']}/stop"], {})


async def test_a_job_that_nobody_submits_meets_its_deadline_for_starting(space):
    job = await started(space, {**INTERACTIVE, "preRunningDeadlineSeconds": 10})
    await until(job.status["startTime"], 10)
    assert (job.phases, job.status["reason"]) == (
        ["Initializing", "Waiting", "Failed"],
        "PreRunningDeadlineExceeded",
    )


@pytest.mark.parametrize("mode", [{}, HTTP, SIDECAR, INTERACTIVE], ids=str)
async def test_suspending_leaves_nothing_and_resuming_makes_a_new_cluster(space, mode):
    job = await started(space, mode)
    phase, first = job.phase, job.status["rayClusterName"]
    await job.edit(suspend=True)
    assert job.phases[-2:] == ["Suspending", "Suspended"]
    assert [kind for kind, _ in job.objects] == ["RayJob", "Workload"]
    await job.edit(suspend=None)
    assert (job.phase, job.status["failed"]) == (phase, 0)
    assert job.status["rayClusterName"] != first


@pytest.mark.parametrize("mode", [{}, HTTP, SIDECAR], ids=str)
async def test_a_lost_head_starts_the_job_again_at_no_cost(space, mode):
    job = await started(space, mode)
    await evict(job, "head")
    assert (job.phases, job.status["failed"]) == (AGAIN, 0)


async def test_a_job_that_has_succeeded_is_not_run_again_for_losing_its_head(space):
    job = await started(space)
    await job.ray_says("SUCCEEDED")
    await evict(job, "head")
    assert job.phases == ["Initializing", "Running", "Complete"]


async def test_a_lost_worker_is_replaced_and_makes_one_failure_free(space):
    job = await started(space)
    head = job.pod("head")
    await evict(job, "worker")
    assert (job.phase, job.pod("head"), bool(job.pod("worker"))) == ("Running", head, True)
    await job.ray_says("FAILED")
    await job.end_submitter()
    assert (job.phases, job.status["failed"]) == (AGAIN, 0)
    await job.end_submitter()
    assert verdict(job) == ("Failed", "AppFailed", 1)


async def test_a_head_whose_ray_restarts_fails_the_job_and_does_not_submit_it_again(space):
    job = await started(space, HTTP)
    restarted = {"status": {"containerStatuses": [{"name": "main", "restartCount": 1}]}}
    await job.patch(job.pod("head"), restarted, subresource="status")
    await job.answers(404)
    assert verdict(job) == ("Failed", "AppFailed", 1)
    assert "/api/jobs/" not in job.posted


async def test_a_head_with_a_sidecar_is_never_replaced_since_that_would_run_the_job_again(space):
    job = await started(space, SIDECAR)
    head = job.pod("head")["metadata"]["uid"]
    await job.end_container("head", 0, 137)
    await asyncio.sleep(600)
    assert (verdict(job), job.pod("head")["metadata"]["uid"]) == (("Failed", "AppFailed", 1), head)
    assert "exited with code 137" in job.status["message"]


async def test_a_sidecar_that_fails_fails_the_submission(space):
    job = await started(space, SIDECAR)
    await job.answers(404)
    await job.end_container("head", 1, 1)
    assert verdict(job) == ("Failed", "SubmissionFailed", 1)
    assert "its last words" in job.status["message"]


async def test_an_interactive_job_that_starts_again_waits_to_be_submitted_again(space):
    job = await started(space, INTERACTIVE)
    await job.edit(jobId="mine")
    await job.ray_says("RUNNING")
    space.cluster.dashboard.clear()
    await evict(job, "head")
    await job.answers(404)
    await asyncio.sleep(1000)
    assert (job.phase, job.status["failed"]) == ("Waiting", 0)
    assert "has no job mine" in job.status["message"]
    await job.edit(jobId="second")
    await job.ray_says("SUCCEEDED")
    assert (job.phase, job.status["jobId"]) == ("Complete", "second")


async def test_edits_to_the_cluster_do_not_reach_a_running_job_and_a_wrong_one_harms_nothing(space):
    job = await started(space)
    pods = job.all(POD)
    await job.edit(rayClusterSpec={"workerGroupSpecs": [group(replicas=3)]}, backoffLimit=-1)
    assert verdict(job) == ("Running", "ValidationFailed", 0)
    await job.edit(backoffLimit=0)
    await job.ray_says("RUNNING")
    assert (verdict(job), job.all(POD)) == (("Running", None, 0), pods)


async def test_a_job_holds_nothing_and_spends_no_time_while_its_chosen_cluster_is_not_ready(space):
    job = await borrowing(space, template(annotations=UNREADY), activeDeadlineSeconds=10)
    await asyncio.sleep(100)
    assert verdict(job) == ("Initializing", "ClusterNotReady", 0)
    assert not (await space.record(job.created)).held()
    await job.patch(job.pod("head"), {"metadata": {"annotations": dict.fromkeys(UNREADY)}})
    assert (job.phase, job.pod("submitter")["status"]["phase"]) == ("Running", "Running")


async def test_an_interactive_job_says_that_its_chosen_cluster_has_gone(space):
    job = await borrowing(space, **INTERACTIVE)
    await job.remove(job.all(RAY_CLUSTER)["ray"])
    assert verdict(job) == ("Waiting", "ClusterNotFound", 0)


async def test_a_job_fails_when_its_chosen_cluster_is_deleted_but_not_when_that_is_edited_wrongly(space):
    job = await borrowing(space, **HTTP)
    await job.patch(job.all(RAY_CLUSTER)["ray"], {"spec": {"workerGroupSpecs": [group(numOfHosts=0)]}})
    assert job.phase == "Running"
    await job.remove(job.all(RAY_CLUSTER)["ray"])
    assert verdict(job) == ("Failed", "AppFailed", 1)


@table(
    ("code", "seconds"), {"Ray stops it": (200, 0), "Ray has no such job": (404, 0), "Ray is silent": (0, 30)}
)
async def test_deleting_a_job_on_a_chosen_cluster_asks_ray_to_stop_it_and_waits_only_so_long(
    space, code, seconds
):
    job = await borrowing(space, **HTTP)
    of_the_cluster = [each for each in job.objects if not each[1].startswith(("job", "rayjob-"))]
    await job.remove(job.stored)
    assert job.posted == [f"/api/jobs/{job.status['jobId']}/stop"]
    await job.answers(code, method="POST")
    assert bool(job.stored) == bool(seconds)
    await asyncio.sleep(seconds)
    assert (job.objects, job.pod("head")["status"]["phase"]) == (of_the_cluster, "Running")
