"""What is left of a RayJob after it has ended, and when."""

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import JOB, POD
from tests.builders import group, ray_job
from tests.kinds.ray.stage import Stage, table

ALL, HEAD, JOB_ALONE, NOTHING = "job cluster head worker", "job cluster head", "job", ""
SHUTDOWN = {"shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 10}
PAIR = {
    "deletionStrategy": {"onSuccess": {"policy": "DeleteSelf"}, "onFailure": {"policy": "DeleteWorkers"}},
    "ttlSecondsAfterFinished": 10,
}
RULES = {
    "deletionStrategy": {
        "deletionRules": [
            {"policy": "DeleteSelf", "condition": {"jobStatus": "SUCCEEDED", "ttlSeconds": 20}},
            {"policy": "DeleteWorkers", "condition": {"jobStatus": "SUCCEEDED"}},
            {"policy": "DeleteCluster", "condition": {"jobStatus": "SUCCEEDED", "ttlSeconds": 10}},
            {"policy": "DeleteWorkers", "condition": {"jobStatus": "FAILED", "ttlSeconds": 10}},
            {"policy": "DeleteCluster", "condition": {"jobDeploymentStatus": "Failed", "ttlSeconds": 20}},
        ]
    }
}


def ended(spec, verdict):
    stage = Stage(ray_job("job", group(), spec=spec))
    stage.ray_says(verdict)
    stage.end_submitter(succeeded=verdict != "RUNNING")
    return stage


def left(stage):
    types = [each["metadata"]["labels"].get("ray.io/node-type") for each in stage.all(POD).values()]
    objects = ["job"] * (stage.key in stage.objects) + ["cluster"] * len(stage.all(RAY_CLUSTER))
    return " ".join([*objects, *filter(None, types)])


@table(
    ("spec", "verdict", "every_ten_seconds"),
    {
        "nothing said": ({}, "SUCCEEDED", [ALL, ALL, ALL]),
        "shutdown": (SHUTDOWN, "SUCCEEDED", [ALL, JOB_ALONE, JOB_ALONE]),
        "shutdown after a failure": (SHUTDOWN, "FAILED", [ALL, JOB_ALONE, JOB_ALONE]),
        "onSuccess": (PAIR, "SUCCEEDED", [ALL, NOTHING, NOTHING]),
        "onFailure": (PAIR, "FAILED", [ALL, HEAD, HEAD]),
        "onFailure when only the submitter failed": (PAIR, "RUNNING", [ALL, HEAD, HEAD]),
        "rules in their turns": (RULES, "SUCCEEDED", [HEAD, JOB_ALONE, NOTHING]),
        "rules of both conditions": (RULES, "FAILED", [ALL, HEAD, JOB_ALONE]),
        "rules when only the submitter failed": (RULES, "RUNNING", [ALL, ALL, JOB_ALONE]),
        "no rule for a stopped job": (RULES, "STOPPED", [ALL, ALL, ALL]),
    },
)
def test_what_is_left_follows_the_policy(spec, verdict, every_ten_seconds):
    stage = ended(spec, verdict)
    for expected in every_ten_seconds:
        assert left(stage) == expected
        stage.wait(9)
        assert left(stage) == expected
        stage.wait(1)


def test_shutting_down_gives_back_all_room_and_keeps_the_submitter_for_its_log():
    stage = ended(SHUTDOWN, "SUCCEEDED")
    stage.wait(10)
    assert (list(stage.all(JOB)), list(stage.all(POD))) == (["job"], ["job-submitter"])
    assert not stage.scheduler.grants


def test_a_cluster_outlasts_a_job_without_a_submitter_long_enough_to_read_the_log():
    stage = Stage(
        ray_job("job", group(), spec={"submissionMode": "HTTPMode", "shutdownAfterJobFinishes": True})
    )
    stage.ray_says("SUCCEEDED")
    assert (stage.phase, left(stage)) == ("Complete", ALL)
    stage.wait(5)
    assert left(stage) == JOB_ALONE


def test_a_finished_jobs_cluster_that_loses_its_grant_is_removed():
    stage = ended({}, "SUCCEEDED")
    [workload] = [key for key in stage.objects if key[0].kind == "Workload"]
    stage.change(workload, {"spec": {"active": False}})
    assert (stage.phase, left(stage)) == ("Complete", JOB_ALONE)


def test_a_wrong_edit_to_a_finished_job_is_told_and_keeps_the_verdict():
    stage = ended({}, "SUCCEEDED")
    stage.edit(ttlSecondsAfterFinished=1)
    assert (stage.phase, stage.events[-1], left(stage)) == ("Complete", "ValidationFailed", ALL)
    stage.edit(shutdownAfterJobFinishes=True)
    stage.wait(1)
    assert left(stage) == JOB_ALONE
