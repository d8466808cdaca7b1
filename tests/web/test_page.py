"""The page in Chromium, with more than a test's cluster could hold."""

import asyncio
import time

import aiohttp
import pytest
from aiohttp import web
from msgspec.structs import replace
from playwright.async_api import expect

from gangline.client.queue_rows import QueueRow
from gangline.health.api import Evidence
from gangline.queues.lines import QuotaUse
from gangline.scheduling import Node
from gangline.simulate import POLICIES, Site, read_trace, replay, report
from gangline.simulate import page as report_page
from gangline.web._server import listening
from tests.builders import GPU
from tests.web.browser import chromium, needs_browser, visiting
from tests.web.generated import crowd, showing

pytestmark = needs_browser


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


async def test_a_large_cluster_is_drawn_a_page_at_a_time_and_the_filter_reaches_all_of_it(browser):
    async with showing(crowd(1200, 5000)) as site, visiting(browser, site.url) as page:
        await expect(page.locator("#summary")).to_contain_text("2,400 running · 2,600 waiting")
        await expect(page.locator(".node")).to_have_count(1000)
        await expect(page.locator(".job")).to_have_count(30)
        await page.locator("#nodes").get_by_role("button", name="Next").click()
        await expect(page.locator("#nodes .pager")).to_contain_text("1,200 of 1,200")
        await expect(page.locator(".node")).to_have_count(200)

        await page.get_by_role("searchbox").fill("JOB-2399 running")
        await expect(page.locator(".job b")).to_have_text(["job-2399"])
        await expect(page.locator(".node")).to_have_text(["node-1199"])
        await expect(page.locator(".node .cell.dim")).to_have_count(3)


async def test_the_focus_stays_with_a_job_as_the_line_moves_and_passes_on_when_it_goes(browser):
    async with showing(crowd(0, 5)) as site, visiting(browser, site.url) as page:
        await page.get_by_role("button", name="job-2").focus()
        for first, focused in ((1, "job-2"), (3, "job-4")):
            site.change(crowd(0, 5, first))
            await expect(page.locator("#waiting b").first).to_have_text(f"job-{first}")
            await expect(page.locator(":focus b")).to_have_text(focused)


async def test_the_page_says_when_its_server_has_gone(browser):
    serving = showing(crowd(1, 1))
    site = await serving.__aenter__()
    async with visiting(browser, site.url) as page:
        await serving.__aexit__(None, None, None)
        await expect(page.locator("#link")).to_have_text("Out of date")
        await expect(page.get_by_role("alert")).to_contain_text("does not answer")


async def test_the_page_follows_the_systems_dark_mode(browser):
    async with showing(crowd(1, 1)) as site, visiting(browser, site.url, color_scheme="dark") as page:
        await expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 26)")


async def test_a_phone_need_not_scroll_sideways(browser):
    phone = {"width": 390, "height": 800}
    async with showing(crowd(12, 40)) as site, visiting(browser, site.url, viewport=phone) as page:
        await page.locator("#waiting .job").first.wait_for()
        assert await page.evaluate("document.documentElement.scrollWidth") == phone["width"]
        for view in ("Timeline", "Usage"):
            await page.get_by_role("link", name=view).click()
            assert await page.evaluate("document.documentElement.scrollWidth") == phone["width"]


async def test_the_filter_finds_the_words_that_a_row_shows_and_the_names_that_commands_take(browser):
    async with showing(crowd(1, 3)) as site, visiting(browser, site.url) as page:
        for words, found in {
            "pytorchjob/job-1": ["job-1"],
            "team-02/PyTorchJob/job-2": ["job-2"],
            "where 2 are free": ["job-2"],
            "Queue team-00 · 3 GPUs": ["job-0"],
        }.items():
            await page.get_by_role("searchbox").fill(words)
            await expect(page.locator(".job b")).to_have_text(found)


async def test_no_rounding_hides_an_excess(browser):
    quotas = [
        QuotaUse("any", "cpu", "1040m", "1", "40m", "2"),
        QuotaUse("any", "memory", "1025Mi", "1Gi", "1Mi", "2Gi"),
    ]
    async with (
        showing(replace(crowd(0, 0), queues=[QueueRow("team", quotas)])) as site,
        visiting(browser, site.url) as page,
    ):
        await expect(page.locator(".meter")).to_have_text(
            ["CPU1.04 of 1, 0.04 borrowed", "Memory1.001 GiB of 1 GiB, 1 MiB borrowed"]
        )


async def test_a_quarantined_node_is_marked_and_gives_its_evidence_and_the_legend_covers_every_mark(browser):
    seen = crowd(4, 5)
    nodes, evidence = list(seen.nodes), [Evidence("team/job", "", "FailedFirst", time.time(), "Xid 79")]
    nodes[0] = replace(
        nodes[0], state="Quarantined", quarantined_until="2030-01-01T00:00:00Z", evidence=evidence
    )
    nodes[1] = replace(nodes[1], reserved={GPU: "4"}, gpus=replace(nodes[1].gpus, reserved=4))
    nodes[3] = replace(nodes[3], state="Cordoned", gpus=replace(nodes[3].gpus, others=1))
    async with showing(replace(seen, nodes=nodes)) as site, visiting(browser, site.url) as page:
        await expect(page.locator("#summary")).to_contain_text("1 node quarantined")
        await page.locator(".node.quarantined").click()
        await expect(page.locator("#facts")).to_contain_text("team/job: Xid 79")
        classes = "(all) => all.flatMap((each) => [...each.classList])"
        drawn = {*await page.eval_on_selector_all(".node, .node .cell, .bar i", classes)}
        assert {"held", "kept", "other", "down", "own"} < drawn
        assert drawn - {*await page.eval_on_selector_all("#now .legend i", classes)} == {"node"}


async def test_the_page_comes_back_after_a_proxy_has_answered_502(browser):
    broken, streams = asyncio.Event(), set()

    async def relay(request):
        if broken.is_set():
            raise web.HTTPBadGateway(text="<html>Bad Gateway</html>", content_type="text/html")
        streams.add(asyncio.current_task())
        async with aiohttp.request("GET", site.url + request.path_qs[1:]) as reply:
            response = web.StreamResponse(status=reply.status, headers={"Content-Type": reply.content_type})
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
        return response

    proxy = web.Application()
    proxy.router.add_get("/{path:.*}", relay)
    async with showing(crowd(0, 1)) as site, listening(proxy, 0) as url, visiting(browser, url) as page:
        broken.set()
        for each in streams:
            each.cancel()
        await expect(page.locator("#trouble")).to_contain_text("answers 502")
        site.change(crowd(0, 1, first=7))
        broken.clear()
        await expect(page.locator("#link")).to_have_text("Live", timeout=5000)
        await expect(page.locator(".job b")).to_have_text(["job-7"])


async def test_a_replays_report_marks_the_best_shows_equal_lines_and_fits_a_phone(browser, tmp_path):
    rows = "a,0,7200,4,natural-language", "b,60,3600,8,vision", "c,120,600,4,$x^$"
    (file := tmp_path / "jobs.csv").write_text("\n".join(["name,submitted,duration,gpus,queue", *rows]))
    trace, site = read_trace(file), Site([Node("gpu", {GPU: 8, "pods": 9})])
    histories = [replay(trace.jobs, site, POLICIES[name]) for name in ("gangline", "strict", "best-effort")]
    page = await browser.new_page(viewport={"width": 390, "height": 800})
    await page.set_content(report_page(report("jobs.csv", trace, site, histories, {"--nodes": "nodes.yaml"})))
    await expect(page.locator("dt")).to_have_text(["trace", "--nodes", "gangline", "strict", "best-effort"])
    marked = page.locator("tr", has_text="Mean wait").locator("td")
    assert [await each.locator("mark").count() for each in await marked.all()] == [0, 1, 0, 1]
    await expect(page.locator("tr", has_text="Preemptions").locator("mark")).to_have_count(0)

    lines = page.get_by_role("img", name="GPUs in use").locator("#axes_1 > g > path[style*='fill: none']")
    widths = await lines.evaluate_all(
        "(all) => all.map((each) => parseFloat(getComputedStyle(each).strokeWidth))"
    )
    assert sorted(widths[-3:], reverse=True) == widths[-3:] == list(dict.fromkeys(widths[-3:]))
    broken = """() => [...document.querySelectorAll("td, th, dt, dd, p")].flatMap((cell) => {
      const text = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT).nextNode();
      const pieces = text?.data.matchAll(cell.className === "figure" ? /.+/g : /[\\w.]+/g) ?? [];
      return [...pieces].filter(({ 0: piece, index }) => {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + piece.length);
        return range.getClientRects().length > 1;
      }).map(String);
    })"""
    assert await page.evaluate(broken) == []
    assert await page.evaluate("document.documentElement.scrollWidth") == 390
