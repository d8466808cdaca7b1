"""`gangline run` and `gangline up`, on real Ray."""

import asyncio
import json
import re
import sys
from pathlib import Path

import aiohttp
import pytest
import yaml

from gangline import Cluster
from gangline.client.installing import mutating_policies_in_force
from gangline.kube import connect
from gangline.launch.local import LocalCluster
from gangline.model.objects import Stored
from gangline.model.resources import JOB
from gangline.queues.policy import USER
from tests.builders import default_queue, flavor, group, ray_cluster, ray_job, template
from tests.e2e.harness import PLAIN, command, gangline
from tests.kinds.appwrapper.wrapping import job as batch_job
from tests.kinds.pods.owners import lone_pod

pytestmark = pytest.mark.load_sensitive

ROOT = Path(__file__).parents[2]
SMALL = template(container={"resources": {"limits": {"cpu": "1", "memory": "4Gi"}}})


async def test_a_failing_entrypoint_shows_its_error_and_fails_the_command():
    job = ray_job(
        "job",
        head=SMALL,
        spec={
            "entrypoint": "python -c '1 / 0'",
            "submissionMode": "HTTPMode",
            "shutdownAfterJobFinishes": True,
        },
    )
    code, out, err = await gangline("run", "-", stdin=yaml.safe_dump(job))
    assert code == 1
    assert "ZeroDivisionError" in out
    assert re.search("job: failed: .*ZeroDivisionError", err, re.DOTALL)


@pytest.mark.no_ray
async def test_a_job_that_can_never_fit_ends_the_command_with_the_reason():
    job = ray_job("job", group(gpus=1))
    job["metadata"]["namespace"] = "made-on-the-way"
    code, _, err = await gangline("run", "-", stdin=yaml.safe_dump(job))
    assert code == 1
    assert "job: cannot start: workers: needs 1 pod of 1 nvidia.com/gpu; 0 fit." in err
    assert "3 have no nvidia.com/gpu\n" in err
    assert "--nodes FILE" in err


@pytest.mark.no_ray
async def test_a_job_behind_room_that_is_never_freed_ends_the_command_too(tmp_path):
    (tmp_path / "nodes.yaml").write_text("- {name: gpu, gpus: 1, simulated: true}")
    jobs = yaml.safe_dump_all(ray_cluster(name, group(gpus=1)) for name in "ab")
    code, _, err = await gangline("run", "-", "--nodes", tmp_path / "nodes.yaml", stdin=jobs)
    assert code == 1
    assert err.splitlines()[-2:] == [
        "error: raycluster/b cannot start, since nothing that holds room will end.",
        "raycluster/a: It runs until it is deleted.",
    ]
    assert "--node-autoscaler" not in err


@pytest.mark.no_ray
async def test_without_the_extra_it_says_only_what_to_install():
    code, out, err = await command(PLAIN, "run", ROOT / "examples/first-job.yaml")
    assert (code, out) == (1, "")
    assert err == "error: The sandbox is not installed: run `pip install 'gangline[sandbox]'`.\n"


@pytest.mark.no_ray
async def test_an_unlabelled_job_and_a_pod_beside_a_default_queue_are_followed_and_print(tmp_path):
    (tmp_path / "nodes.yaml").write_text("- {name: gpu, gpus: 2}")
    says = {"gpus": 1, "container": {"command": ["echo", "hello"]}}
    manifests = [batch_job("job", **says), lone_pod("pod", **says), flavor(), *default_queue("team", 1)]
    code, out, err = await gangline(
        "run", "-", "--nodes", tmp_path / "nodes.yaml", stdin=yaml.safe_dump_all(manifests)
    )
    assert (code, sorted(out.splitlines())) == (0, ["job | hello", "pod | hello"]), err


@pytest.mark.no_ray
async def test_the_policies_come_into_force_beside_a_job_that_has_not_waited_for_them(tmp_path):
    words = sys.executable, "-m", "gangline", "run", "--name", "job", "--no-working-dir", "--", "sh", "-c"
    script = "until [ -e done ]; do sleep 0.1; done"
    run = await asyncio.create_subprocess_exec(*words, script, cwd=tmp_path, stderr=asyncio.subprocess.PIPE)
    try:
        await run.stderr.readuntil(b"KUBECONFIG=")
        async with connect(Path((await run.stderr.readline()).decode().strip())) as api:
            await mutating_policies_in_force(api)
            [job] = await api.items(JOB, Stored, "default")
        assert job.metadata.annotations[USER] == "admin"
    finally:
        (tmp_path / "done").touch()
        _, err = await run.communicate()
    assert run.returncode == 0, err


async def test_the_python_example_runs_from_another_folder(tmp_path):
    code, out, err = await command(sys.executable, ROOT / "examples/python_api.py", cwd=tmp_path)
    assert code == 0, err
    assert re.search(r"pi is about 3.1\d+, from 2 nodes", out)


@pytest.mark.no_ray
async def test_a_sandbox_that_stays_can_leave_no_way_round_quota(own_state):
    code, out, err = await gangline("up", "--require-queue")
    assert code == 0, err
    admin = "--kubeconfig", out.strip().removeprefix("export KUBECONFIG=")
    await gangline("submit", "-d", "-", *admin, stdin=json.dumps(ray_cluster("stray", head=SMALL)))
    assert "kueue.x-k8s.io/queue-name" in (await gangline("why", "stray", *admin))[1]


async def test_a_sandbox_that_stays_serves_kubectl_and_rays_dashboard_until_it_is_ended(own_state, tmp_path):
    code, out, err = await gangline("up")
    assert code == 0, err
    kubeconfig, kubectl = (
        out.strip().removeprefix("export KUBECONFIG="),
        re.search(r"kubectl: +(\S+)", err)[1],
    )
    job = ray_job("job", head=SMALL, spec={"entrypoint": "echo hello", "submissionMode": "HTTPMode"})
    code, out, err = await gangline("submit", "-", "--kubeconfig", kubeconfig, stdin=json.dumps(job))
    assert (code, "hello" in out.splitlines()) == (0, True), err
    assert "job: Its cluster stays, and keeps its room, since it has no shutdownAfterJobFinishes" in err
    greedy = ray_cluster("greedy", group(replicas=3, pod=template(cpu="7500m")), head=template(cpu="100m"))
    await gangline("submit", "-d", "-", "--kubeconfig", kubeconfig, stdin=json.dumps(greedy))
    told = [(await gangline("why", name, "--kubeconfig", kubeconfig))[1] for name in ("job", "greedy")]
    assert "`gangline cancel job` frees it." in told[0]
    assert "Jobs that have ended keep room until they are cancelled: rayjob/job." in told[1]
    listed = await command(
        kubectl, "--kubeconfig", kubeconfig, "--cache-dir", tmp_path / "cache", "get", "rayjobs"
    )
    assert listed[1].splitlines()[1].split()[:3] == ["job", "SUCCEEDED", "Complete"]

    words = (sys.executable, "-m", "gangline", "forward", "job", "--port", "0")
    forward = await asyncio.create_subprocess_exec(*words, stdout=asyncio.subprocess.PIPE)
    try:
        async with aiohttp.ClientSession((await forward.stdout.readline()).decode().strip()) as web:
            assert await (await web.get("/api/gcs_healthz")).text() == "success"
            assert (await web.get("/api/jobs/")).status == 401
    finally:
        forward.terminate()
        await forward.wait()
    assert [(await gangline("down"))[2] for _ in range(2)] == [
        "The sandbox has ended.\n",
        "No sandbox is up.\n",
    ]


async def test_a_local_clusters_controller_that_dies_says_so(monkeypatch, caplog):
    async def crash(self):
        raise ZeroDivisionError

    monkeypatch.setattr(LocalCluster, "run_controller", crash)
    await asyncio.to_thread(lambda: Cluster.local().close())
    assert "The sandbox's controller has stopped" in caplog.text
    assert "ZeroDivisionError" in caplog.text
