"""What is left of a RayJob after it has ended, and when."""

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import JOB, POD
from tests.builders import group, ray_job, table
from tests.kinds.ray.driving import launch, until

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
TWICE = [
    {"policy": "DeleteCluster", "condition": {"jobStatus": "FAILED", "ttlSeconds": 10}},
    {"policy": "DeleteCluster", "condition": {"jobDeploymentStatus": "Failed", "ttlSeconds": 1000}},
]


async def ended(space, spec, verdict):
    job = await launch(space, ray_job("job", group(), spec=spec))
    await job.ray_says(verdict)
    await job.end_submitter(succeeded=verdict != "RUNNING")
    return job


def left(job):
    types = [each["metadata"]["labels"].get("ray.io/node-type") for each in job.all(POD).values()]
    objects = ["job"] * (bool(job.stored)) + ["cluster"] * len(job.all(RAY_CLUSTER))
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
        "one policy twice": ({"deletionStrategy": {"deletionRules": TWICE}}, "FAILED", [ALL, JOB_ALONE]),
        "one policy twice, the sooner last": (
            {"deletionStrategy": {"deletionRules": TWICE[::-1]}},
            "FAILED",
            [ALL, JOB_ALONE],
        ),
        "no rule for a stopped job": (RULES, "STOPPED", [ALL, ALL, ALL]),
    },
)
async def test_what_is_left_follows_the_policy(space, spec, verdict, every_ten_seconds):
    job = await ended(space, spec, verdict)
    end = job.status["endTime"]
    for tens, expected in enumerate(every_ten_seconds):
        if tens:
            await until(end, 10 * tens)
        assert left(job) == expected
        await until(end, 10 * tens + 9)
        assert left(job) == expected


async def test_shutting_down_gives_back_all_room_and_keeps_the_submitter_for_its_log(space):
    job = await ended(space, SHUTDOWN, "SUCCEEDED")
    await until(job.status["endTime"], 10)
    owners = [each["metadata"]["ownerReferences"][0]["kind"] for each in job.all(POD).values()]
    assert (list(job.all(JOB)), owners) == (["job"], ["Job"])
    assert not (await space.record(job.created)).held()


async def test_a_cluster_outlasts_a_job_without_a_submitter_long_enough_to_read_the_log(space):
    job = await launch(
        space, ray_job("job", group(), spec={"submissionMode": "HTTPMode", "shutdownAfterJobFinishes": True})
    )
    await job.ray_says("SUCCEEDED")
    assert (job.phase, left(job)) == ("Complete", ALL)
    await until(job.status["endTime"], 5)
    assert left(job) == JOB_ALONE


async def test_a_finished_jobs_cluster_that_loses_its_grant_is_removed(space):
    job = await ended(space, {}, "SUCCEEDED")
    await job.patch(await space.workload(job.created), {"spec": {"active": False}})
    assert (job.phase, left(job)) == ("Complete", JOB_ALONE)


async def test_a_wrong_edit_to_a_finished_job_is_told_and_keeps_the_verdict(space):
    job = await ended(space, {}, "SUCCEEDED")
    await job.edit(ttlSecondsAfterFinished=1)
    assert (job.phase, job.events[-1], left(job)) == ("Complete", "ValidationFailed", ALL)
    await job.edit(shutdownAfterJobFinishes=True)
    assert left(job) == JOB_ALONE
