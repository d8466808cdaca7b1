"""RayJobs with clusters of their own."""

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import JOB, SERVICE
from tests.builders import group, ray_job
from tests.e2e.real_ray.driving import HEAD, SLOW, WORKERS, abrupt, log_of, patient, reaches, small, written
from tests.space import eventually_passes, names

pytestmark = patient


async def test_a_sidecar_submits_once_the_workers_have_joined_and_deletion_rules_then_take_their_turns(space):
    count = 'import ray; ray.init(); print("nodes:", len(ray.nodes()))'
    entrypoint = f"python -c '{count}' && echo in $(echo $RAY_NODE_TYPE_NAME)"
    spec = {"entrypoint": entrypoint, "submissionMode": "SidecarMode"}

    def rules(**ttls):
        each = [
            {"policy": policy, "condition": {"jobStatus": "SUCCEEDED", "ttlSeconds": ttl}}
            for policy, ttl in ttls.items()
        ]
        return {"deletionStrategy": {"deletionRules": each}}

    job = await space.apply(
        small(ray_job("beside", group(), spec=spec | rules(DeleteWorkers=0, DeleteSelf=9000)))
    )
    assert (await reaches(space, job, "Complete"))["jobStatus"] == "SUCCEEDED"
    [head] = await space.pods(job, HEAD)
    assert {"nodes: 2", "in headgroup"} <= set((await log_of(space, head, "ray-job-submitter")).splitlines())
    assert not await space.list(JOB)

    await space.running(job, 0, WORKERS, SLOW)
    assert names(await space.pods(job)) == names([head])
    await space.patch(job, {"spec": rules(DeleteWorkers=0, DeleteSelf=1)})
    await space.gone(job)
    await space.running(job, 0)


async def test_only_failures_cost_a_retry_and_the_last_error_outlasts_the_cluster(space, folder):
    entrypoint = (
        "hostname >> heads; if [ ! -e begun ]; then echo true > begun; sleep infinity; fi; "
        "seq 3000; python -c 'raise KeyError(\"the point\")'"
    )
    spec = {
        "entrypoint": entrypoint,
        "backoffLimit": 1,
        "shutdownAfterJobFinishes": True,
        "ttlSecondsAfterFinished": 2,
    }
    job = await space.apply(small(ray_job("unlucky", head=abrupt(), spec=spec)))
    await written(folder / "begun")
    await space.evict((await space.pods(job, HEAD))[0])
    await space.status(job, lambda status: status["failed"] == 1, SLOW)
    await reaches(space, job, "Failed")

    async def cleaned_up():
        assert not [*await space.list(RAY_CLUSTER), *await space.list(SERVICE), *await space.pods(job, HEAD)]

    await eventually_passes(cleaned_up, SLOW)
    status = (await space.get(job))["status"]
    assert (status["jobStatus"], status["reason"], status["failed"]) == ("FAILED", "AppFailed", 2)
    assert "KeyError: 'the point'" in status["message"]
    heads = (folder / "heads").read_text().split()
    assert len(heads) == len(set(heads)) == 3
    assert "KeyError: 'the point'" in await log_of(space, (await space.pods(job))[-1], "ray-job-submitter")
    assert [each["reason"] for each in await space.events(job)].count("AppFailed") == 2
