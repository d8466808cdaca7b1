"""`gangline dashboard` in real Chromium, on the real control plane."""

import contextlib
import json
import re
import signal
import time

import aiohttp
import pytest
from playwright.async_api import expect

from gangline.history.api import DAY, DAY_LABEL, USAGE, day_of
from gangline.kube import ApiError
from gangline.model.resources import NODE, ROLE_BINDING
from gangline.queues.policy import USER
from gangline.sandbox import NodeSpec, node_manifests
from tests.builders import (
    GPU,
    default_queue,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    ray_job,
    reservation,
    role_binding,
)
from tests.e2e.harness import free_port
from tests.faults.proxy import proxy_for
from tests.kinds.appwrapper import wrapping
from tests.kinds.ray.services import ray_cron_job, ray_service
from tests.kinds.training.jobs import elastic, pytorch, training
from tests.outputs import traceback
from tests.programs import nginx
from tests.space import eventually
from tests.stories.test_history import recorded
from tests.stories.test_time import HOUR, limited, team
from tests.web.browser import chromium, dashboard, needs_browser, visiting

pytestmark = [pytest.mark.load_sensitive, pytest.mark.no_ray]

SOON, AT_ONCE = {"timeout": 15_000}, {"timeout": 5_000}
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def job(name, gpus, workers=1, pod=(), spec=(), **metadata):
    options = {"pod": {"gpus": gpus, **dict(pod)}, "metadata": metadata, **dict(spec)}
    return training("PyTorchJob", name, Worker=workers, **options)


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def server(space):
    async with dashboard(space.cluster.box.kubeconfig, "-n", space.name) as server:
        yield server


@pytest.fixture
async def page(server, browser):
    async with visiting(browser, server.url) as page:
        yield page


@needs_browser
async def test_quota_the_line_and_the_map_follow_the_cluster(space, page):
    await space.nodes(2, gpus=4)
    queues = [*queue("team", 4, cohortName="all"), *queue("lender", 2, cohortName="all")]
    await space.apply(flavor(), *queues, *priorities(high=10))
    first = await space.apply(job("first", 3, workers=2, queue="team"))
    await expect(page.locator(".queue", has_text="team")).to_contain_text("6 of 4, 2 borrowed")
    await expect(page.locator('.cell[title="first"]')).to_have_count(6)
    await expect(page.locator(".node .cell.free")).to_have_count(2)
    await page.locator(".node").first.click()
    await expect(page.locator("#residents .size")).to_have_text("3 of its 6 GPUs")

    await space.apply(job("early", 4, queue="team"), job("urgent", 4, queue="team", priority="high"))
    await expect(page.locator("#waiting b")).to_have_text(["urgent", "early"])
    await expect(page.locator("#waiting .mark")).to_have_text(["1", "2"])
    await expect(page.locator("#waiting .why").first).to_contain_text("4 nvidia.com/gpu")

    await space.delete(first)
    await expect(page.locator("#running b")).to_have_text(["urgent"])
    await expect(page.locator("#waiting .mark")).to_have_text(["1"])
    await expect(page.locator("#waiting .why")).to_contain_text("which has 2 left")
    await expect(page.locator(".queue", has_text="team")).to_contain_text("GPU4 of 4CPU")
    await expect(page.locator('.cell[title="urgent"]')).to_have_count(4)


@needs_browser
async def test_the_keyboard_reaches_jobs_nodes_and_the_filter(space, page):
    [node] = await space.nodes(gpus=2)
    for name in ("alpha", "beta"):
        await space.running(await space.apply(job(name, 1)), 1)
    await expect(page.locator("#running .name")).to_have_text(["alpha", "beta"])

    async def press(*keys):
        for key in keys:
            await page.keyboard.press(key)

    await press(*["Tab"] * 6, "ArrowDown")
    await expect(page.locator(":focus b")).to_have_text("beta")
    await expect(page.locator(":focus")).to_have_css("outline-style", "solid")
    await press("Enter")
    await expect(page.locator("#title:focus")).to_have_text("beta")
    await expect(page.locator("#pods .entry")).to_have_text([re.compile(f"beta-worker-0Ready.*{node}")])
    await press("Escape")
    await expect(page.locator("#panel")).to_be_hidden()
    await expect(page.locator(":focus b")).to_have_text("beta")

    await press("Tab", "Enter")
    await expect(page.locator("#title:focus")).to_have_text(node)
    await expect(page.locator("#residents .job")).to_have_count(2)
    await press("Escape", "/", *"alpha")
    await expect(page.locator("#running b")).to_have_text(["alpha"])
    await press("Escape")
    await expect(page.locator("#running b")).to_have_count(2)


@needs_browser
async def test_a_job_that_failed_three_times_shows_each_and_the_end_of_its_error_as_text(space, page):
    await space.nodes(gpus=1)
    doomed = await space.apply(job("doomed", 1, spec={"restart": "OnFailure", "run": {"backoffLimit": 2}}))
    error, failed = traceback(f"ValueError: {HOSTILE}").replace("step()", "step()" * 100), set()

    async def another():
        [pod] = await space.running(doomed, 1)
        return pod["metadata"]["uid"] not in failed and pod

    for _ in range(3):
        failed.add((pod := await eventually(another))["metadata"]["uid"])
        await space.end_pod(pod, 3, message=error)
    await expect(page.locator("#rest .why")).to_have_text(re.compile(f"ValueError: {re.escape(HOSTILE)}$"))
    await page.locator("#rest .job").click()
    await expect(page.locator(".failure")).to_contain_text(HOSTILE)
    told = json.loads((await space.gangline("status", "doomed", "-o", "json"))[1])["attempts"]
    began = await page.evaluate("(all) => all.map((e) => new Date(e.granted * 1000).toLocaleString())", told)
    rows = [re.compile(f"Attempt {number + 1}Failed{re.escape(began[number])}") for number in (2, 1, 0)]
    await expect(page.locator("#attempts .entry")).to_have_text(rows)
    await expect(page.locator("#frame img, #frame script")).to_have_count(0)
    await expect(page).to_have_title("Gangline")

    await space.delete(doomed)
    await page.get_by_role("link", name="History").click()
    for words, names in (
        ("valueerror doomed", ["doomed"]),
        ("keyerror", []),
        ("pytorchjob/doomed", ["doomed"]),
    ):
        await page.get_by_role("searchbox").fill(words)
        await expect(page.locator("#ended .job b")).to_have_text(names)
    await page.locator("#ended .job").click()
    await expect(page.locator("#attempts .entry")).to_have_text(rows)


@contextlib.asynccontextmanager
async def real_node(space):
    await space.api.create(NODE, *node_manifests(NodeSpec("real")))
    try:
        yield
    finally:
        await space.api.request("DELETE", NODE.path(name="real"))


def running(script):
    return {"container": {"command": ["python", "-uc", f"import os, sys, time\n{script}"]}}


@needs_browser
async def test_the_log_is_that_of_the_worker_that_failed(space, page):
    script = "print('rank', rank := os.environ['RANK']); time.sleep(600 if rank == '0' else 1); sys.exit(1)"
    async with real_node(space):
        await space.apply(pytorch("two", 1, pod=running(script), restart="Never"))
        await page.locator("#rest .job").click()
        await expect(page.locator("#log")).to_have_text("rank 1")


@needs_browser
async def test_a_server_that_hangs_is_told_of_and_then_the_panel_and_log_go_on(space, server, page):
    async with real_node(space):
        script = "for n in range(600): print('rank', os.environ['RANK'], 'step', n); time.sleep(1)"
        await space.apply(pytorch("two", 1, pod=running(script)))
        await page.locator("#running .job").click()
        await expect(page.locator("#log")).to_contain_text("rank 0 step 0")
        await page.get_by_label("Pod", exact=True).select_option("two-worker-0")
        await expect(page.locator("#log")).to_contain_text("rank 1 step 0")

        server.process.send_signal(signal.SIGSTOP)
        await expect(page.locator("#link")).to_have_text("Out of date", **SOON)
        await expect(page.locator("#trouble")).to_contain_text("server does not answer")
        log, attempts = [await page.locator(each).text_content() for each in ("#log", "#attempts")]
        server.process.send_signal(signal.SIGCONT)
        await expect(page.locator("#link")).to_have_text("Live", **AT_ONCE)
        await expect(page.locator("#log")).not_to_have_text(log, **AT_ONCE)
        await expect(page.locator("#attempts")).not_to_have_text(attempts, **AT_ONCE)
        await expect(page.locator("#log")).to_contain_text("rank 1 step 0")


@needs_browser
async def test_the_log_is_the_end_of_what_a_real_process_prints(space, page):
    async with real_node(space):
        script = f"print(*range(1000), {HOSTILE!r}, sep='\\n'); time.sleep(600)"
        talker = await space.apply(job("talker", 0, pod=running(script)))
        await page.locator("#running .job").click()
        await expect(page.locator("#log")).to_contain_text(HOSTILE)
        assert (await page.locator("#log").text_content()).split("\n") == [
            *map(str, range(801, 1000)),
            HOSTILE,
        ]
        await space.delete(talker)
        await expect(page.locator("#facts")).to_contain_text("This is from its history.")
        await page.reload()
        await expect(page.locator("#subtitle")).to_contain_text("Cancelled")
        await page.goto(f"{page.url.partition('#')[0]}#job/0000")
        await expect(page.locator("#title")).to_have_text("No such job")


@needs_browser
async def test_a_viewer_of_one_namespace_sees_its_queue_its_line_and_why_and_is_told_what_is_missing(
    space, browser
):
    await space.nodes(gpus=4)
    await space.apply(flavor(), *default_queue("team", 2), *priorities(high=9))
    other = await space.neighbor()
    await other.running(await other.apply(job("secret", 1)), 1)
    viewer = await space.user("gangline-viewer")
    async with dashboard(viewer) as server, visiting(browser, server.url) as page:
        await expect(page.locator("#limits")).to_contain_text("without nodes")
        await expect(page.locator("#summary")).to_contain_text(space.name)
        await expect(page.locator("#nodes")).to_be_hidden()
        await space.running(await space.apply(job("mine", 2)), 1)
        await space.apply(job("next", 1, annotations={USER: "researcher"}), job("urgent", 1, priority="high"))
        await expect(page.locator(".job b")).to_have_text(["urgent", "next", "mine"])
        await expect(page.locator("#waiting .mark")).to_have_text(["1", "2"])
        await expect(page.locator(".about")).to_contain_text(["Queue team"] * 3)
        await expect(page.locator(".queue")).to_contain_text("team1 running · 2 waitingGPU2 of 2")
        await page.locator("#filter").fill("researcher")
        await page.locator("#waiting .job").click()
        await expect(page.locator("#facts")).to_contain_text("2nd in queue team")
        await expect(page.locator("#facts")).to_contain_text("Needs more quota than ClusterQueue team")
        await expect(page.locator("#pods")).to_contain_text("You may not list its pods. Ask an administrator")
        await expect(page.locator("#silent")).to_contain_text("You may not read its log")


@needs_browser
async def test_the_page_says_when_no_controller_answers_and_when_it_may_not_watch(space, browser):
    await space.nodes(gpus=1)
    async with dashboard(await space.user("view")) as server, visiting(browser, server.url) as page:
        await space.cluster.controller.kill()
        await space.apply(job("unheard", 1))
        await expect(page.locator("#trouble")).to_contain_text("No controller has answered", **SOON)
        await expect(page.locator("#link")).to_have_text("Out of date")
        await space.cluster.controller.start()
        await expect(page.locator("#link")).to_have_text("Live")
        await space.api.request("DELETE", ROLE_BINDING.path(space.name))
        await expect(page.locator("#trouble")).to_contain_text("Ask an administrator for that right", **SOON)


@needs_browser
async def test_a_queue_that_admits_nothing_says_why(space, page):
    await space.apply(flavor(), *queue("halted", 1, stopPolicy="Hold"), *queue("misspelt", {"a100": 1}))
    await expect(page.locator(".queue.closed .inactive")).to_contain_text(
        ["admits nothing. ClusterQueue halted is stopped", "ResourceFlavor a100, which does not exist"]
    )


@needs_browser
async def test_the_panels_of_a_ray_job_a_wrapper_and_an_elastic_job(space, page):
    await space.nodes(gpus=3, cpus=32)
    await space.running(
        await space.apply(ray_job("ray", group(gpus=1), spec={"submissionMode": "InteractiveMode"})), 2
    )
    await space.running(await space.apply(wrapping.newer("wrapper", wrapping.pytorch_job("inner"))), 2)
    await space.apply(elastic("elastic", least=1, workers=4, pod={"gpus": 1}))
    for name, kind, pods, said in (
        ("ray", "RayJob", ["head", "workers"], "has run for"),
        ("wrapper", "AppWrapper", ["inner-master-0", "inner-worker-0"], "with 2 pods"),
        ("elastic", "PyTorchJob", ["elastic-worker-0", "elastic-worker-1"], "nvidia.com/gpu"),
    ):
        await page.locator("#running .job", has=page.get_by_text(name, exact=True)).click()
        await expect(page.locator("#subtitle")).to_have_text(f"{kind} · {space.name} · Running")
        await expect(page.locator("#facts")).to_contain_text(said)
        await expect(page.locator("#pods .entry")).to_contain_text(pods)
        await expect(page.locator("#attempts .entry")).to_contain_text(["so far"])
        await expect(page.get_by_label("Pod", exact=True).locator("option")).to_have_count(3)


@needs_browser
async def test_the_timeline_has_limits_planned_starts_and_reservations_and_usage_its_days(space, page):
    await team(space, 1)
    await space.running(await space.apply(limited("now", HOUR)), 1)
    await space.apply(
        limited("next", HOUR), reservation("firmware", time.time() + 2.5 * HOUR, 1200, {"pool": space.name})
    )
    await expect(page.locator("#waiting .start")).to_contain_text("Expected to start")
    await page.get_by_role("link", name="Timeline").click()
    await expect(page.locator(".span b")).to_have_text(["firmware", "now", "next"])
    edges = "(all) => all.flatMap(({ style }) => [style.left, style.width].map(parseFloat))"
    # The axis runs from an hour ago to three hours ahead.
    expected = [87.5, 100 / 12, 25, 25, 50, 25]
    assert await page.eval_on_selector_all(".track .cell", edges) == pytest.approx(expected, abs=1.5)

    for back, user in (1, "early"), (2, "late"), (9, "early"):
        day, row = (
            day_of(time.time() - back * DAY),
            {"resource": GPU, "hours": {"3": 2 * HOUR}, "queue": "a", "user": user},
        )
        await space.apply(manifest(USAGE.api_version, USAGE.kind, day, {"rows": [row]}, {DAY_LABEL: day}))
    await page.get_by_role("link", name="Usage").click()
    await expect(page.locator("#shares .entry").first).to_have_text("a6 GPU-hours")
    await expect(page.locator(".day[title$=': 2 GPU-hours']")).to_have_count(3)
    await page.get_by_label("Sum by").select_option("user")
    await expect(page.locator("#shares .entry")).to_contain_text(["early4 GPU-hours", "late2 GPU-hours"])


@needs_browser
async def test_behind_a_real_login_proxy_each_sees_only_what_kubernetes_allows_them(space, browser, tmp_path):
    other, port = await space.neighbor(), free_port()
    people = {"first": ["elsewhere"], "second": ["unused", "seconds"], "intruder": ["system:masters"]}
    await space.apply(role_binding("RoleBinding", "view", "User", "oidc:first"))
    await other.apply(role_binding("RoleBinding", "view", "Group", "seconds"))
    await space.apply(
        role_binding("ClusterRoleBinding", "gangline-dashboard", "ServiceAccount", "page", space.name)
    )
    account = await space.cluster.kubeconfig_of(space.name, "page")
    flags = "--user-header=X-Forwarded-Email", "--groups-header=X-Forwarded-Groups", "--user-prefix=oidc:"
    async with (
        real_node(space),
        dashboard(account, *flags) as server,
        nginx(tmp_path, port, server.url, people) as url,
    ):
        jobs = {}
        for where, name in (space, "apple"), (other, "banana"):
            await where.waits(gone := await where.apply(job(f"old-{name}", 9)), "would not fit")
            await where.delete(gone)
            await recorded(where, f"old-{name}")
            script = f"print('{name} output'); time.sleep(600)"
            jobs[name] = (await where.apply(job(name, 0, pod=running(script))))["metadata"]["uid"]
            jobs[f"old-{name}"] = gone["metadata"]["uid"]

        async def asked(user, path):
            forged = {"X-Forwarded-Email": "second", "X-Forwarded-Groups": "seconds"}
            async with aiohttp.request(
                "GET", url.replace("//", f"//{user}:{user}@") + path, headers=forged
            ) as reply:
                return (await (reply.content.readline() if path == "state" else reply.read())).decode()

        for user, own in ("first", "apple"), ("second", "banana"):
            async with visiting(browser, url, http_credentials={"username": user, "password": user}) as page:
                await expect(page.locator("#user")).to_have_text(f"oidc:{user}")
                await expect(page.locator(".job b")).to_have_text([own])
                await page.locator(".job").click()
                await expect(page.locator("#log")).to_have_text(f"{own} output")
        paths = ["state", "history", "usage"]
        paths += (
            path for uid in jobs.values() for path in (f"jobs/{uid}", f"jobs/{uid}/log", f"history/{uid}")
        )
        for user, known in ("first", {"apple"}), ("second", {"banana"}), ("intruder", set()):
            answers = "".join([await asked(user, path) for path in paths])
            for form in ("{} output", "old-{}", "{}"):
                assert {name for name in ("apple", "banana") if form.format(name) in answers} == known
        async with aiohttp.request("GET", f"{server.url}state") as reply:
            assert reply.status == 401

        async with visiting(
            browser, url, http_credentials={"username": "first", "password": "first"}
        ) as page:
            await space.api.request("DELETE", ROLE_BINDING.path(space.name))
            await expect(page.locator("#limits")).to_contain_text("No namespace")
            await expect(page.locator(".job")).to_have_count(0)


async def test_a_user_with_no_rights_is_told_so_in_one_line(space):
    code, _, complaint = await space.gangline("dashboard", "--port", "0", kubeconfig=await space.user())
    assert (code, complaint.count("\n")) == (1, 1)
    assert "Ask an administrator" in complaint


async def test_the_state_is_kept_from_a_request_that_names_another_host(space):
    async with (
        dashboard(space.cluster.box.kubeconfig) as server,
        aiohttp.ClientSession(server.url) as session,
    ):
        async with session.get("/state", headers={"Host": "site.example"}) as reply:
            assert reply.status == 403
        async with session.get("/state") as reply:
            assert await reply.content.readexactly(7) == b"data: {"


@needs_browser
@pytest.mark.flags("--patience", "1")
async def test_room_that_is_held_for_a_waiting_job_is_marked_until_it_starts(space, page):
    [node] = await space.nodes(gpus=4)
    small = await space.apply(job("small", 1))
    await space.running(small, 1)
    await space.apply(job("big", 4))
    await expect(page.locator("#waiting .tag")).to_have_text("room held")
    await expect(page.locator(".node .free.held")).to_have_count(3)
    await expect(page.locator('.node .held[title="small"]')).to_have_count(1)
    await page.locator(".node").click()
    await expect(page.locator("#facts")).to_contain_text(f"0 of 4 GPUs free · 4 held for {space.name}/big")
    await expect(page.locator("#title")).to_have_text(node)
    await space.delete(small)
    await expect(page.locator('.cell[title="big"]')).to_have_count(4)
    await expect(page.locator(".node .held")).to_have_count(0)


@needs_browser
async def test_the_page_says_while_the_cluster_does_not_answer(space, browser, tmp_path):
    async def refuse(request, body):
        raise ApiError(403, "The cluster has shut its door.")

    async def cut_off(request, body):
        request.transport.abort()

    async with (
        proxy_for(space.cluster.box.kubeconfig, tmp_path) as proxy,
        dashboard(proxy.kubeconfig) as server,
        visiting(browser, server.url) as page,
    ):
        proxy.intercept = refuse
        await expect(page.locator("#link")).to_have_text("Out of date")
        await expect(page.locator("#trouble")).to_contain_text("shut its door")
        proxy.intercept = None
        await expect(page.locator("#link")).to_have_text("Live")
        for each in proxy.answering:  # The watches are cut off in mid-answer.
            each.cancel()
        proxy.intercept = cut_off
        await expect(page.locator("#trouble")).to_contain_text(
            "the connection was cut. Check your connection"
        )


@needs_browser
async def test_a_service_and_a_schedule_each_have_a_row_and_a_panel(space, page):
    await space.nodes(gpus=1)
    await space.apply(ray_service(), ray_cron_job(schedule="@yearly"))
    await page.locator("#running .job", has_text="RayService").click()
    await expect(page.locator("#running .job")).to_have_count(1)
    await expect(page.get_by_text("svc has been starting for")).to_be_visible()
    await expect(page.get_by_text(re.compile(r"svc-\w{5}-head-\w{5}")).first).to_be_attached()
    await page.keyboard.press("Escape")
    await page.locator("#rest .job", has_text="Its next job is due").click()
    await expect(page.get_by_text("nightly makes its jobs on a schedule")).to_be_visible()
