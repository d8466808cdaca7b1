"""A RayJob's phases."""

import json

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import JOB, POD
from tests.builders import cluster_spec, group, ray_job, template
from tests.kinds.ray.stage import JOBS_POD, ROOMY, Stage, table

HTTP = {"submissionMode": "HTTPMode"}
SIDECAR = {"submissionMode": "SidecarMode"}
INTERACTIVE = {"submissionMode": "InteractiveMode"}
AGAIN = ["Initializing", "Running", "Retrying", "Initializing", "Running"]


def started(spec=(), **options):
    return Stage(ray_job("job", group(), spec=spec), **options)


def verdict(stage):
    return stage.phase, stage.status.get("reason"), stage.status["failed"]


def evict(stage, part):
    stage.remove(POD, stage.pod(part)["metadata"]["name"])


def posted(stage):
    return [each.path for each in stage.questions if each.method == "POST"]


def borrowing(state="ready", **spec):
    stage = Stage(
        ray_job("job", spec={"clusterSelector": {"ray.io/cluster": "ray"}, "rayClusterSpec": None, **spec})
    )
    assert verdict(stage) == ("Initializing", "ClusterNotFound", 0)
    stage.add(RAY_CLUSTER, {"metadata": {"name": "ray"}, "spec": cluster_spec(), "status": {"state": state}})
    uid = stage.all(RAY_CLUSTER)["ray"]["metadata"]["uid"]
    labels = {
        "ray.io/cluster": "ray",
        "ray.io/node-type": "head",
        "ray.io/group": "headgroup",
        "gangline.dev/job-uid": uid,
    }
    owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "ray", "uid": uid, "controller": True}
    stage.add(
        POD, {**template(), "metadata": {"name": "ray-head", "labels": labels, "ownerReferences": [owner]}}
    )
    stage.settle()
    return stage


@table(
    ("said", "expected"),
    {
        "SUCCEEDED": ("SUCCEEDED", ("Complete", None, 0)),
        "STOPPED": ("STOPPED", ("Complete", None, 0)),
        "FAILED": ("FAILED", ("Failed", "AppFailed", 1)),
    },
)
def test_a_job_takes_rays_verdict_once_its_submitter_has_printed_the_log(said, expected):
    stage = started()
    stage.ray_says(said, "x" * 9000 + "the end")
    assert (stage.phase, stage.status["jobStatus"]) == ("Running", said)
    stage.end_submitter()
    assert (verdict(stage), stage.phases[:-1]) == (expected, ["Initializing", "Running"])
    assert stage.status["message"].endswith("the end")
    assert stage.status["endTime"]


def test_a_submitter_that_hangs_delays_the_verdict_only_so_long():
    stage = started()
    stage.ray_says("SUCCEEDED")
    stage.wait(299)
    assert stage.phase == "Running"
    stage.wait(1)
    assert (stage.phase, stage.all(JOB)) == ("Complete", {})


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
def test_a_submitter_that_ends_before_rays_job_fails_it(answer, succeeded, seconds, reason):
    stage = started()
    stage.answers(*answer)
    stage.end_submitter(succeeded)
    stage.wait(seconds)
    assert verdict(stage) == ("Failed", reason, 1)
    assert succeeded or "its last words" in stage.status["message"]


def test_a_submitter_job_that_the_server_refuses_fails_the_job_with_the_servers_words():
    stage = started(refusing=[JOB])
    assert verdict(stage) == ("Failed", "SubmissionFailed", 1)
    assert "forbidden here" in stage.status["message"]


def test_a_submitter_that_never_gets_a_pod_is_explained_and_given_up():
    stage = started(refusing=[JOBS_POD])
    stage.answers(404)
    assert "Job job has made no pod" in stage.status["message"]
    stage.wait(stage.settings.ready_timeout)
    assert verdict(stage) == ("Failed", "SubmissionFailed", 1)


def test_the_submitter_may_run_where_the_head_may_and_no_shell_of_its_own_reads_the_entrypoint():
    like = {"tolerations": [{"operator": "Exists"}], "imagePullSecrets": [{"name": "registry"}]}
    stage = Stage(ray_job("job", head=template(**like), spec={"entrypoint": "a && b $(C)"}))
    pod = stage.pod("submitter")["spec"]
    assert like.items() <= pod.items()
    [container] = pod["containers"]
    [request] = [each["value"] for each in container["env"] if "a && b" in each.get("value", "")]
    assert json.loads(request) == {"entrypoint": "a && b $$(C)", "submission_id": stage.status["jobId"]}


def test_the_controller_submits_only_a_job_that_ray_has_never_had():
    stage = started(HTTP)
    assert not posted(stage)
    stage.answers(404)
    assert posted(stage) == ["/api/jobs/"]
    stage.ray_says("RUNNING")
    stage.answers(404)
    assert (verdict(stage), posted(stage)) == (
        ("Failed", "AppFailed", 1),
        [f"/api/jobs/{stage.status['jobId']}/stop"],
    )


def test_a_request_that_ray_refuses_fails_the_submission_with_rays_last_line():
    stage = started(HTTP)
    stage.answers(404)
    stage.answers(400, "Traceback:\nValueError: no good\n", method="POST")
    assert verdict(stage) == ("Failed", "SubmissionFailed", 1)
    assert stage.status["message"] == "Ray refused the job: 400 ValueError: no good"


@table("answer", {"no answer": (0, "timed out"), "an error": (500, "broken"), "no JSON": (200, "<html>")})
def test_a_dashboard_that_says_nothing_for_five_minutes_fails_the_job_for_good(answer):
    stage = started({**HTTP, "backoffLimit": 3})
    stage.answers(*answer)
    stage.wait(299)
    stage.ray_says("RUNNING")
    stage.answers(*answer)
    told = stage.status
    stage.wait(299)
    stage.answers(0, "another error")
    assert (stage.phase, stage.status) == ("Running", told)
    stage.wait(1)
    assert verdict(stage) == ("Failed", "JobStatusCheckTimeoutExceeded", 1)


def test_each_retry_has_a_new_cluster_and_id_until_the_limit():
    stage, attempts = started({"backoffLimit": 2}), []
    while stage.phase == "Running":
        assert list(stage.all(RAY_CLUSTER)) == [stage.status["rayClusterName"]]
        attempts += [stage.status["rayClusterName"], stage.status["jobId"]]
        stage.answers(404)
        stage.end_submitter(succeeded=False)
    assert (verdict(stage), len(set(attempts))) == (("Failed", "SubmissionFailed", 3), 6)
    assert stage.events.count("SubmissionFailed") == 3


def test_a_crash_before_any_write_changes_neither_what_is_made_nor_the_verdict():
    def life(crash_at):
        stage = started({"backoffLimit": 1, "shutdownAfterJobFinishes": True}, crash_at=crash_at)
        evict(stage, "head")
        for said in ("FAILED", "SUCCEEDED"):
            stage.ray_says(said)
            stage.end_submitter()
        return stage

    whole = life(None)
    assert (verdict(whole), whole.made.count("RayCluster")) == (("Complete", None, 1), 3)
    for write in range(1, whole.writes + 1):
        cut = life(write)
        assert (verdict(cut), sorted(cut.made), cut.all(RAY_CLUSTER)) == (
            verdict(whole),
            sorted(whole.made),
            {},
        ), write


def test_a_deadline_counts_from_the_grant_and_is_not_retried():
    stage = started(
        {"activeDeadlineSeconds": 60, "preRunningDeadlineSeconds": 10, "backoffLimit": 3}, room=False
    )
    stage.wait(1000)
    assert (stage.phase, stage.status.get("startTime"), stage.all(RAY_CLUSTER)) == ("Initializing", None, {})
    stage.scheduler.set_node(ROOMY.name, ROOMY)
    stage.settle()
    stage.wait(59)
    assert stage.phase == "Running"
    stage.wait(1)
    assert verdict(stage) == ("Failed", "DeadlineExceeded", 1)
    assert (posted(stage), stage.all(JOB)) == ([f"/api/jobs/{stage.status['jobId']}/stop"], {})


def test_a_job_that_nobody_submits_meets_its_deadline_for_starting():
    stage = started({**INTERACTIVE, "preRunningDeadlineSeconds": 10})
    stage.wait(10)
    assert (stage.phases, stage.status["reason"]) == (
        ["Initializing", "Waiting", "Failed"],
        "PreRunningDeadlineExceeded",
    )


@pytest.mark.parametrize("mode", [{}, HTTP, SIDECAR, INTERACTIVE], ids=str)
def test_suspending_leaves_nothing_and_resuming_makes_a_new_cluster(mode):
    stage = started(mode)
    phase, first = stage.phase, stage.status["rayClusterName"]
    stage.edit(suspend=True)
    assert stage.phases[-2:] == ["Suspending", "Suspended"]
    assert [resource.kind for resource, _ in stage.objects] == ["RayJob", "Workload"]
    stage.edit(suspend=None)
    assert (stage.phase, stage.status["failed"]) == (phase, 0)
    assert stage.status["rayClusterName"] != first


@pytest.mark.parametrize("mode", [{}, HTTP, SIDECAR], ids=str)
def test_a_lost_head_starts_the_job_again_at_no_cost(mode):
    stage = started(mode)
    evict(stage, "head")
    assert (stage.phases, stage.status["failed"]) == (AGAIN, 0)


def test_a_job_that_has_succeeded_is_not_run_again_for_losing_its_head():
    stage = started()
    stage.ray_says("SUCCEEDED")
    evict(stage, "head")
    assert stage.phases == ["Initializing", "Running", "Complete"]


def test_a_lost_worker_is_replaced_and_makes_one_failure_free():
    stage = started()
    head = stage.pod("head")
    evict(stage, "worker")
    assert (stage.phase, stage.pod("head"), bool(stage.pod("worker"))) == ("Running", head, True)
    stage.ray_says("FAILED")
    stage.end_submitter()
    assert (stage.phases, stage.status["failed"]) == (AGAIN, 0)
    stage.end_submitter()
    assert verdict(stage) == ("Failed", "AppFailed", 1)


def test_a_head_whose_ray_restarts_fails_the_job_and_does_not_submit_it_again():
    stage = started(HTTP)
    restarted = {"status": {"containerStatuses": [{"name": "main", "restartCount": 1}]}}
    stage.change((POD, stage.pod("head")["metadata"]["name"]), restarted)
    stage.answers(404)
    assert verdict(stage) == ("Failed", "AppFailed", 1)
    assert "/api/jobs/" not in posted(stage)


def test_a_head_with_a_sidecar_is_never_replaced_since_that_would_run_the_job_again():
    stage = started(SIDECAR)
    head = stage.pod("head")["metadata"]["uid"]
    stage.end_container("head", 0, 137)
    stage.wait(600)
    assert (verdict(stage), stage.pod("head")["metadata"]["uid"]) == (("Failed", "AppFailed", 1), head)
    assert "exited with code 137" in stage.status["message"]


def test_a_sidecar_that_fails_fails_the_submission():
    stage = started(SIDECAR)
    stage.answers(404)
    stage.end_container("head", 1, 1)
    assert verdict(stage) == ("Failed", "SubmissionFailed", 1)
    assert "its last words" in stage.status["message"]


def test_an_interactive_job_that_starts_again_waits_to_be_submitted_again():
    stage = started(INTERACTIVE)
    stage.edit(jobId="mine")
    stage.ray_says("RUNNING")
    stage.dashboard.clear()
    evict(stage, "head")
    stage.answers(404)
    stage.wait(1000)
    assert (stage.phase, stage.status["failed"]) == ("Waiting", 0)
    assert "has no job mine" in stage.status["message"]
    stage.edit(jobId="second")
    stage.ray_says("SUCCEEDED")
    assert (stage.phase, stage.status["jobId"]) == ("Complete", "second")


def test_edits_to_the_cluster_do_not_reach_a_running_job_and_a_wrong_one_harms_nothing():
    stage = started()
    pods = stage.all(POD)
    stage.edit(rayClusterSpec={"workerGroupSpecs": [group(replicas=3)]}, backoffLimit=-1)
    assert verdict(stage) == ("Running", "ValidationFailed", 0)
    stage.edit(backoffLimit=0)
    stage.ray_says("RUNNING")
    assert (verdict(stage), stage.all(POD)) == (("Running", None, 0), pods)


def test_a_job_holds_nothing_and_spends_no_time_while_its_chosen_cluster_is_not_ready():
    stage = borrowing(state="", activeDeadlineSeconds=10)
    stage.wait(100)
    assert (verdict(stage), stage.scheduler.grants) == (("Initializing", "ClusterNotReady", 0), {})
    stage.change((RAY_CLUSTER, "ray"), {"status": {"state": "ready"}})
    assert (stage.phase, stage.pod("submitter")["status"]["phase"]) == ("Running", "Running")


def test_an_interactive_job_says_that_its_chosen_cluster_has_gone():
    stage = borrowing(**INTERACTIVE)
    stage.remove(RAY_CLUSTER, "ray")
    assert verdict(stage) == ("Waiting", "ClusterNotFound", 0)


def test_a_job_fails_when_its_chosen_cluster_is_deleted_but_not_when_that_is_edited_wrongly():
    stage = borrowing(**HTTP)
    stage.change((RAY_CLUSTER, "ray"), {"spec": {"workerGroupSpecs": [group(numOfHosts=0)]}})
    assert stage.phase == "Running"
    stage.remove(RAY_CLUSTER, "ray")
    assert verdict(stage) == ("Failed", "AppFailed", 1)


@table(
    ("code", "seconds"), {"Ray stops it": (200, 0), "Ray has no such job": (404, 0), "Ray is silent": (0, 30)}
)
def test_deleting_a_job_on_a_chosen_cluster_asks_ray_to_stop_it_and_waits_only_so_long(code, seconds):
    stage = borrowing(**HTTP)
    stage.remove(*stage.key)
    assert posted(stage) == [f"/api/jobs/{stage.status['jobId']}/stop"]
    stage.answers(code, method="POST")
    assert (stage.key in stage.objects) == bool(seconds)
    stage.wait(seconds)
    assert [name for _, name in stage.objects] == ["ray", "ray-head"]
