"""The page in Chromium, with more than a test's cluster could hold."""

import pytest
from playwright.async_api import expect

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
