"""How long the dashboard's page and its server take with 5,000 jobs: `python -m benchmarks.dashboard`."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.restart import multiplied, sample, serving
from gangline.client.overview import watched_overview
from gangline.kube import connect
from gangline.web._broadcast import Broadcast
from gangline.web._server import Site
from tests.web.browser import chromium, visiting
from tests.web.generated import crowd, showing

_MEASURE = """async ([text, moved]) => {
  const { draw } = await import("./view.js");
  const median = (step) => Array.from({ length: 11 }, (_, turn) => {
    const began = performance.now();
    step(turn);
    document.body.offsetHeight;
    return Math.round(performance.now() - began);
  }).sort((a, b) => a - b)[5];
  const state = JSON.parse(text);
  return {
    "bytes in a state": text.length,
    "elements": document.querySelectorAll("*").length,
    "ms for a state that changes no node": median(() => draw(JSON.parse(text), "", {})),
    "ms for a state that changes every node": median((n) => draw(JSON.parse(n % 2 ? text : moved), "", {})),
    "ms to apply or clear a filter": median((turn) => draw(state, turn % 2 ? "" : "team-07", {})),
  };
}"""
_STATE = """() => new Promise((done) => {
  const source = new EventSource("state");
  source.onmessage = (event) => { source.close(); done(event.data); };
})"""


async def server(folder):
    async with (
        serving(multiplied(*await sample(), 1250), folder),
        connect(folder / "kubeconfig") as api,
        asyncio.TaskGroup() as tasks,
    ):
        others, began = asyncio.all_tasks(), time.process_time()
        site, times = Site(api, None, await watched_overview(api, tasks, None, lambda: None), Broadcast()), []
        for _ in range(12):
            site.render()
            times.append(-began + (began := time.process_time()))
        print(f"{times[0] * 1000:>9,.0f} ms for the server to read the cluster and work out its first state")
        print(f"{statistics.median(times[1:]) * 1000:>9,.0f} ms for each later state")
        for watch in asyncio.all_tasks() - others:
            watch.cancel()


async def browser():
    async with chromium() as program, showing(crowd(1000, 5000)) as site, visiting(program, site.url) as page:
        text = await page.evaluate(_STATE)
        site.change(crowd(1000, 5000, first=1))
        for name, value in (await page.evaluate(_MEASURE, [text, await page.evaluate(_STATE)])).items():
            print(f"{value:>9,} {name}")


if __name__ == "__main__":
    asyncio.run(browser())
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(server(Path(folder)))
