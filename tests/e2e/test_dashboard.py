"""`gangline dashboard` in real Chromium, on the real control plane."""

import asyncio
import contextlib
import re
import sys

import aiohttp
import pytest
from playwright.async_api import expect

from gangline.kube import ApiError
from gangline.model.resources import NODE
from gangline.queues.policy import USER
from gangline.sandbox import NodeSpec, node_manifests
from tests.builders import flavor, priorities, queue
from tests.faults.proxy import proxy_for
from tests.kinds.training.jobs import training
from tests.web.browser import chromium, needs_browser, visiting

pytestmark = [pytest.mark.load_sensitive, pytest.mark.no_ray]

HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def job(name, gpus, workers=1, pod=(), spec=(), **metadata):
    options = {"pod": {"gpus": gpus, **dict(pod)}, "metadata": metadata, **dict(spec)}
    return training("PyTorchJob", name, Worker=workers, **options)


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


@contextlib.asynccontextmanager
async def dashboard(kubeconfig, *flags):
    """Its URL. It must stop quietly."""
    words = ("-m", "gangline", "dashboard", "--port", "0", "--kubeconfig", str(kubeconfig), *flags)
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, *words, stdout=pipe, stderr=pipe)
    try:
        said = (await process.stdout.readline()).decode()
        assert said, await process.stderr.read()
        yield re.search(r"http://127\.0\.0\.1:\d+/", said)[0]
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        complaints = (await process.communicate())[1].decode()
        print(complaints)
    assert (process.returncode, complaints) == (143, "")


@pytest.fixture
async def page(space, browser):
    async with (
        dashboard(space.cluster.box.kubeconfig, "-n", space.name) as url,
        visiting(browser, url) as page,
    ):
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

    await press("Tab", "Tab", "ArrowDown")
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
async def test_a_failure_is_shown_with_its_attempt_and_markup_in_it_stays_text(space, page):
    await space.nodes(gpus=1)
    [pod] = await space.running(await space.apply(job("doomed", 1, spec={"restart": "Never"})), 1)
    await space.end_pod(pod, 3, message=HOSTILE)
    await expect(page.locator("#rest .why")).to_contain_text(HOSTILE)
    await page.locator("#rest .job").click()
    await expect(page.locator(".failure")).to_contain_text(HOSTILE)
    await expect(page.locator("#attempts")).to_contain_text("Attempt 1Failed")
    await expect(page.locator("#frame img, #frame script")).to_have_count(0)
    await expect(page).to_have_title("Gangline")


@needs_browser
async def test_the_log_is_the_end_of_what_a_real_process_prints(space, page):
    await space.api.create(NODE, *node_manifests(NodeSpec("real")))
    try:
        script = f"import time; print(*range(1000), {HOSTILE!r}, sep='\\n', flush=True); time.sleep(600)"
        talker = await space.apply(job("talker", 0, pod={"container": {"command": ["python", "-c", script]}}))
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
    finally:
        await space.api.request("DELETE", NODE.path(name="real"))


@needs_browser
async def test_a_user_of_one_namespace_sees_it_live_and_is_told_what_is_missing(space, browser):
    await space.nodes(gpus=4)
    await space.apply(flavor(), *queue("team", 2))
    other = await space.neighbor()
    await other.running(await other.apply(job("secret", 1)), 1)
    async with dashboard(await space.user("view")) as url, visiting(browser, url) as page:
        await expect(page.locator("#limits")).to_contain_text("without nodes")
        await expect(page.locator("#summary")).to_contain_text(space.name)
        await expect(page.locator("#nodes")).to_be_hidden()
        await space.running(await space.apply(job("mine", 2, queue="team")), 1)
        await space.apply(job("next", 1, queue="team", annotations={USER: "researcher"}))
        await expect(page.locator(".job b")).to_have_text(["next", "mine"])
        await expect(page.locator(".queue")).to_contain_text("GPU2 of 2")
        await expect(page.locator("#waiting .mark")).to_have_text(["1"])
        await page.locator("#filter").fill("researcher")
        await expect(page.locator(".job")).to_have_text([re.compile("next.*researcher")])
        await page.locator("#waiting .job").click()
        await expect(page.locator("#facts")).to_contain_text("These figures are from")


async def test_a_user_with_no_rights_is_told_so_in_one_line(space):
    code, _, complaint = await space.gangline("dashboard", "--port", "0", kubeconfig=await space.user())
    assert (code, complaint.count("\n")) == (1, 1)
    assert "Ask an administrator" in complaint


async def test_the_state_is_kept_from_a_request_that_names_another_host(space):
    async with dashboard(space.cluster.box.kubeconfig) as url, aiohttp.ClientSession(url) as session:
        async with session.get("/state", headers={"Host": "site.example"}) as reply:
            assert reply.status == 403
        async with session.get("/state") as reply:
            assert await reply.content.readexactly(7) == b"data: {"


@needs_browser
@pytest.mark.flags("--patience", "1")
async def test_room_that_is_held_for_a_waiting_job_is_marked_until_it_starts(space, page):
    await space.nodes(gpus=4)
    small = await space.apply(job("small", 1))
    await space.running(small, 1)
    await space.apply(job("big", 4))
    await expect(page.locator("#waiting .tag")).to_have_text("room held")
    await expect(page.locator(".node .free.held")).to_have_count(3)
    await expect(page.locator('.node .held[title="small"]')).to_have_count(1)
    await space.delete(small)
    await expect(page.locator('.cell[title="big"]')).to_have_count(4)
    await expect(page.locator(".node .held")).to_have_count(0)


@needs_browser
async def test_the_page_says_while_the_cluster_does_not_answer(space, browser, tmp_path):
    async def refuse(request, body):
        raise ApiError(403, "The cluster has shut its door.")

    async with (
        proxy_for(space.cluster.box.kubeconfig, tmp_path) as proxy,
        dashboard(proxy.kubeconfig) as url,
        visiting(browser, url) as page,
    ):
        proxy.intercept = refuse
        await expect(page.locator("#link")).to_have_text("Out of date")
        await expect(page.locator("#trouble")).to_contain_text("shut its door")
        proxy.intercept = None
        await expect(page.locator("#link")).to_have_text("Live")
