"""Time and history on the real control plane, through the command line, and with a real Prometheus."""

import contextlib
import csv
import json

import pytest
from aiohttp import web

from gangline.history.api import JOB_RECORD, USAGE
from gangline.kube import ApiError, connect
from gangline.web._server import listening
from tests.builders import queue
from tests.e2e.harness import gangline
from tests.e2e.replaying import quick, replayed
from tests.programs import prometheus
from tests.space import eventually
from tests.stories import test_history as history
from tests.stories import test_time as stories
from tests.stories.test_batch_jobs import queued
from tests.stories.test_time import HOUR, limited, team


@replayed(
    quick(history.test_a_deleted_job_is_remembered_with_its_tries_nodes_and_first_failure),
    history.test_an_earlier_success_of_the_same_name_does_not_stand_for_a_cancelled_predecessor,
    stories.test_a_limit_above_the_queues_waits_and_says_so_and_a_lower_one_passes_its_default,
    stories.test_maintenance_drains_its_nodes_evicts_what_is_left_at_no_cost_and_gives_them_back,
    stories.test_a_short_job_backfills_and_the_oldest_is_told_its_latest_start,
)
async def test_story(story, space):
    await story(space)


async def test_a_tenant_is_told_when_and_reads_only_its_own_past_and_an_administrator_plans(space):
    async def says(*words, code=0, kubeconfig=None):
        result = await gangline(words[0], "--kubeconfig", kubeconfig or tenant, *words[1:])
        assert result[0] == code, result
        return result[1] + result[2]

    await team(space, 2)
    tenant, administrator, other = (
        await space.user("edit"),
        await space.administrator(),
        await space.neighbor(),
    )
    await other.apply(queue("team", 2)[1])
    await other.running(theirs := await other.apply(limited("secret", HOUR)), 1)
    await space.running(mine := await space.apply(history.by("=cmd|calc", limited("mine", HOUR))), 1)

    command = (
        "--no-working-dir",
        "--image=any",
        "--queue=team",
        "--cpus=1",
        "--memory=1Gi",
        "--gpus=2",
        "--",
        "true",
    )
    said = await says("submit", "--test-only", *command)
    assert "would be expected to start at" in said
    assert "job/mine, 1 other job that you cannot see" in said
    assert len(await space.pods()) == 1

    window = "--start=10m", "--duration=1h", f"--node-selector=pool={space.name}"
    said = await says("reserve", "upgrade", *window, "--check", kubeconfig=administrator)
    assert f"{other.name}/job/secret" in said
    assert "There is no reservation" in await says("reserve", kubeconfig=administrator)
    assert "No node has" in await says(
        "reserve", "x", *window[:2], "-l", "a=b", code=1, kubeconfig=administrator
    )
    await says("reserve", "upgrade", *window, kubeconfig=administrator)
    assert "Upcoming" in await says("reserve", "upgrade", kubeconfig=administrator)
    await says("reserve", "upgrade", "--cancel", kubeconfig=administrator)

    await other.delete(theirs)
    await space.delete(mine)
    await history.recorded(other, "secret")
    await history.recorded(space, "mine")
    assert [each["name"] for each in json.loads(await says("history", "-o", "json"))["jobs"]] == ["mine"]
    assert "mine was cancelled" in await says("why", "mine")
    assert "Mean wait" in await says("simulate", "--history=1h", "--policy=easy", kubeconfig=administrator)
    async with connect(tenant) as api:
        with pytest.raises(ApiError, match="forbidden"):
            await api.request("DELETE", JOB_RECORD.path(space.name))

    await eventually(lambda: space.list(USAGE))
    [row] = csv.DictReader((await says("usage", "--by", "namespace,user", "-o", "csv")).splitlines()[:2])
    assert (row["namespace"], row["user"][:1] != "=", float(row["gpu_hours"]) > 0) == (space.name, True, True)


@contextlib.asynccontextmanager
async def measuring(folder, use):
    """A real Prometheus scrapes a stand-in for dcgm-exporter. `use` has the busiest GPU of each pod."""

    async def metrics(request):
        lines = (
            f'DCGM_FI_DEV_GPU_UTIL{{gpu="{gpu}",namespace="{namespace}",pod="{pod}"}} {value * gpu}\n'
            for (namespace, pod), value in use.items()
            for gpu in (0, 1)
        )
        return web.Response(text="".join(lines))

    exporter = web.Application()
    exporter.router.add_get("/metrics", metrics)
    async with listening(exporter, 0) as url:
        # The exporter's own pod gives these labels, so that Prometheus renames those of the jobs' pods.
        target = {"targets": [url.split("/")[2]], "labels": {"namespace": "gpu-operator", "pod": "dcgm"}}
        async with prometheus(folder, target) as address:
            yield address


async def test_of_a_busy_an_unmeasured_and_an_idle_job_only_the_idle_one_gives_way(space, tmp_path):
    use = {}
    async with measuring(tmp_path, use) as url:
        await space.cluster.controller.start(f"--prometheus={url}")
        await team(space, 3, {"idleTimeout": "2s"})
        jobs = {name: await space.apply(queued(name)) for name in ("idle", "busy", "unmeasured")}
        for name, value in (("idle", 0), ("busy", 40)):
            [pod] = await space.running(jobs[name], 1)
            use[space.name, pod["metadata"]["name"]] = value
        await space.running(await space.apply(queued("needy")), 1)
    await space.waits(jobs["idle"], "Its GPUs were idle")
    warned = [
        name for name, job in jobs.items() for each in await space.events(job) if each["reason"] == "Idle"
    ]
    assert warned == ["idle"]
