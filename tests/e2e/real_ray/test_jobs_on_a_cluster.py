"""RayJobs that share one running cluster, through `clusterSelector`."""

import base64
import json
from functools import partial

import pytest
from msgspec import Raw

from gangline.client.details import parts
from gangline.controller import Survey
from gangline.kube import ApiError, pods
from gangline.lifecycle.job import Job
from gangline.model.resources import POD, SECRET
from gangline.web._tail import tail
from tests.builders import ray_cluster, template
from tests.e2e.harness import space_in
from tests.e2e.real_ray.driving import HEAD, SLOW, job_on, log_of, patient, reaches, ready, small, written
from tests.space import eventually_passes, uids

pytestmark = patient


@pytest.fixture(scope="module")
async def space(cluster):
    async with space_in(cluster) as space:
        yield space


@pytest.fixture(scope="module")
async def ray(space):
    manifest = small(ray_cluster("shared"))
    manifest["spec"]["headGroupSpec"]["rayStartParams"] |= {
        "num-cpus": "1",
        "num-gpus": "1",
        "resources": """'{"licence": 1}'""",
    }
    ray = await space.apply(manifest)
    await ready(space, ray)
    return ray


@pytest.fixture(scope="module")
async def dashboard(space, ray):
    """Calls Ray's job API as its user would, with the token from the cluster's Secret."""
    [head] = await space.pods(ray, HEAD)
    secret = await space.api.get(SECRET, space.name, "shared", dict)
    own = base64.b64decode(secret["data"]["auth_token"]).decode()

    async def call(path, body=None, token=own):
        url = POD.path(space.name, f"{head['metadata']['name']}:8265", "proxy") + "/api/jobs/" + path
        headers = {"Content-Type": "application/json"} | (
            {"x-ray-authorization": f"Bearer {token}"} if token else {}
        )
        sent = body and Raw(json.dumps(body).encode())
        async with space.api.open("POST" if body else "GET", url, sent, headers=headers) as reply:
            return json.loads(await reply.read())

    return call


async def stopped(dashboard, job_id):
    async def is_stopped():
        assert (await dashboard(job_id))["status"] == "STOPPED"

    await eventually_passes(is_stopped, SLOW)


async def test_a_cluster_that_says_nothing_of_authentication_demands_its_token(dashboard):
    assert isinstance(await dashboard(""), list)
    with pytest.raises(ApiError) as refusal:
        await dashboard("", token=None)
    assert refusal.value.code == 401


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
async def test_the_whole_entrypoint_runs_on_the_cluster_with_its_runtime_environment(
    space, ray, dashboard, mode
):
    entrypoint = (
        """echo "first  $GREETING" && echo 'it'"'"'s $HOME $$'; """
        "echo on $(hostname), $(echo $RAY_NODE_TYPE_NAME)"
    )
    fields = {
        "submissionMode": mode,
        "runtimeEnvYAML": "env_vars:\n  GREETING: hello $(RAY_DASHBOARD_ADDRESS)\n",
        "metadata": {"owner": "o'brien"},
        "entrypointNumCpus": 0.5,
        "entrypointResources": '{"licence": 1}',
        "shutdownAfterJobFinishes": True,
    }
    job = await space.apply(job_on(ray, mode.lower(), entrypoint, **fields))
    status = await reaches(space, job, "Complete")

    assert (status["jobStatus"], status["succeeded"], status["failed"]) == ("SUCCEEDED", 1, 0)
    assert status["dashboardURL"] == f"shared-head-svc.{space.name}.svc.cluster.local:8265"
    assert status["rayJobInfo"].keys() == {"startTime", "endTime"}
    seen = await dashboard(status["jobId"])
    assert (seen["entrypoint"], seen["metadata"]) == (entrypoint, {"owner": "o'brien"})
    [head] = await space.pods(ray, HEAD)
    # Line by line, since Ray's own may come between them.
    lines = {
        "first  hello $(RAY_DASHBOARD_ADDRESS)",
        "it's $HOME $$",
        f"on {head['metadata']['name']}, headgroup",
    }
    assert lines <= set((await dashboard(status["jobId"] + "/logs"))["logs"].splitlines())
    logs = [await log_of(space, each, "ray-job-submitter") for each in await space.pods(job)]
    assert [lines <= set(each.splitlines()) for each in logs] == ([True] if mode == "K8sJobMode" else [])
    _, own = await parts(space.api, space.name, job["metadata"]["uid"])
    assert lines <= set((await tail(space.api, await space.record(job), own, "", may_ask_ray=True)).lines)


@pytest.mark.parametrize("first_lines", [3, 40_000], ids=["polled to its end", "polled and then streamed"])
async def test_the_submitter_prints_each_line_of_the_log_once(space, ray, folder, first_lines):
    name = f"count-to-{first_lines}"
    entrypoint = f"seq {first_lines}; until [ -e {name} ]; do sleep 0.1; done; echo {first_lines + 1}"
    job = await space.apply(job_on(ray, name, entrypoint, submissionMode="K8sJobMode"))
    [submitter] = await space.running(job, 1, seconds=SLOW)

    async def has_printed(last):
        lines = (await log_of(space, submitter, "ray-job-submitter")).splitlines()
        assert [int(each) for each in lines if each.isdecimal()] == list(range(1, last + 1))

    await eventually_passes(partial(has_printed, first_lines), SLOW)
    (folder / name).touch()
    await reaches(space, job, "Complete")
    await has_printed(first_lines + 1)


async def test_a_submitter_of_the_users_own_is_told_the_address_the_id_and_the_token(space, ray):
    flags = "--address http://$RAY_DASHBOARD_ADDRESS --submission-id $RAY_JOB_SUBMISSION_ID"
    submit = f"ray job submit {flags} -- echo mine"
    own = template(container={"command": ["bash", "-c", submit]})
    job = await space.apply(
        job_on(ray, "own", "", submissionMode="K8sJobMode", submitterPodTemplate=own, jobId="chosen")
    )
    assert (await reaches(space, job, "Complete"))["jobId"] == "chosen"
    assert "\nmine\n" in await log_of(space, (await space.pods(job))[0], "main")


async def test_an_interactive_job_waits_for_its_id_and_then_follows_it(space, ray, dashboard):
    job = await space.apply(job_on(ray, "interactive", "", submissionMode="InteractiveMode"))
    assert "jobId" not in await reaches(space, job, "Waiting")
    await dashboard("", {"entrypoint": "echo by hand", "submission_id": "by-hand"})
    await space.patch(job, {"spec": {"jobId": "by-hand"}})
    status = await reaches(space, job, "Complete")
    assert (status["jobId"], status["jobStatus"]) == ("by-hand", "SUCCEEDED")


@pytest.mark.parametrize(("mode", "reason"), [("K8sJobMode", "SubmissionFailed"), ("HTTPMode", "AppFailed")])
async def test_a_runtime_environment_that_ray_refuses_fails_the_job_with_rays_words(space, ray, mode, reason):
    fields = {
        "submissionMode": mode,
        "runtimeEnvYAML": "env_vars: {COUNT: 1}",
        "submitterConfig": {"backoffLimit": 0},
    }
    status = await reaches(
        space, await space.apply(job_on(ray, f"refused-{mode.lower()}", "true", **fields)), "Failed"
    )
    assert status["reason"] == reason
    assert "env_vars" in status["message"]


async def test_deleting_a_job_stops_it_and_leaves_the_cluster(space, ray, dashboard, folder):
    head = await space.pods(ray)
    job = await space.apply(job_on(ray, "endless", "echo true > endless && sleep infinity"))
    await written(folder / "endless")
    status = await reaches(space, job, "Running")
    await space.delete(job)
    await space.gone(job, SLOW)
    await stopped(dashboard, status["jobId"])
    assert uids(await space.pods(ray)) == uids(head)


async def test_a_job_that_passes_its_deadline_is_stopped(space, ray, dashboard, folder):
    job = await space.apply(job_on(ray, "late", "echo true > late && sleep infinity"))
    await written(folder / "late")
    await space.patch(job, {"spec": {"activeDeadlineSeconds": 1}})
    status = await reaches(space, job, "Failed")
    assert status["reason"] == "DeadlineExceeded"
    await stopped(dashboard, status["jobId"])


async def test_a_dashboard_that_hangs_delays_no_other_job(space, ray, folder):
    head = template(
        container={"command": ["python", "silent.py"], "readinessProbe": {"exec": {"command": ["true"]}}}
    )
    silent = await space.apply(
        ray_cluster("silent", head=head, annotations={"ray.io/overwrite-container-cmd": "true"})
    )
    stuck = [await space.apply(job_on(silent, f"stuck-{number}", "true")) for number in range(40)]

    async def all_are_asking():
        assert await written(folder / "silent") == len(stuck)

    await eventually_passes(all_are_asking, SLOW)
    await reaches(space, await space.apply(job_on(ray, "free", "true")), "Complete")
    status = await space.status(stuck[0], lambda status: status["jobStatusCheckFailureStartTime"], SLOW)
    assert "Cannot learn the job's state from Ray's dashboard" in status["message"]


async def test_ray_itself_says_whether_its_gpus_are_in_use(space, ray, dashboard):
    async def says(wanted):
        survey = await Survey.of(space.api)
        [(kind, job)] = [each for each in survey.jobs() if each[1].metadata.name == "shared"]
        request = kind.activity_request(Job.of(kind.resource, job, survey.world()))

        async def answered():
            response = await pods.put(space.api, request, await pods.credentials(space.api, request), 2**20)
            assert kind.uses_gpus(response.body) is wanted, response.body

        await eventually_passes(answered)

    await says(False)
    await dashboard("", {"submission_id": "holds-a-gpu", "entrypoint": "sleep 600", "entrypoint_num_gpus": 1})
    await says(True)
    await dashboard("holds-a-gpu/stop", {"now": True})
