"""A page in real Chromium."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import sys
from types import SimpleNamespace

import pytest
from playwright.async_api import async_playwright, expect

_NAMES = (os.environ.get("GANGLINE_BROWSER", "chromium"), "chromium-browser", "google-chrome")
_PROGRAM = next(filter(None, map(shutil.which, _NAMES)), None)
_OFFLINE = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_PATIENCE_MS = 60_000

needs_browser = pytest.mark.skipif(
    not _PROGRAM, reason="chromium is not on PATH; install it, or name a browser in GANGLINE_BROWSER"
)
expect.set_options(timeout=_PATIENCE_MS)


@contextlib.asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=_PROGRAM, args=_OFFLINE)


@contextlib.asynccontextmanager
async def visiting(browser, url, **options):
    """The test fails if the page throws, breaks its own policy or asks another server for anything."""
    faults = []
    async with await browser.new_context(
        **{"viewport": {"width": 1400, "height": 900}, **options}
    ) as context:
        page = await context.new_page()
        page.set_default_timeout(_PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        await page.goto(url)
        await expect(page.locator("#link")).to_have_text("Live")
        yield page
    assert not faults


@contextlib.asynccontextmanager
async def dashboard(kubeconfig, *flags):
    """Its `url` and `process`. It must stop quietly."""
    words = ("-m", "gangline", "dashboard", "--port", "0", "--kubeconfig", str(kubeconfig), *flags)
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, *words, stdout=pipe, stderr=pipe)
    try:
        said = (await process.stdout.readline()).decode()
        assert said, await process.stderr.read()
        yield SimpleNamespace(url=re.search(r"http://127\.0\.0\.1:\d+/", said)[0], process=process)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.send_signal(signal.SIGCONT)
            process.terminate()
        complaints = (await process.communicate())[1].decode()
        print(complaints)
    assert (process.returncode, re.sub("Cannot (watch|look for new CRDs).*\n", "", complaints)) == (143, "")
