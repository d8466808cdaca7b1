"""How long the dashboard's page and its server take with 5,000 jobs: `python -m benchmarks.dashboard`."""

import asyncio
import itertools
import json
import re
import time

import aiohttp

from benchmarks.cluster import cpu_seconds, mebibytes
from tests.builders import flavor, group, queue, ray_cluster, role_binding
from tests.e2e.harness import Space, installed
from tests.web.browser import chromium, dashboard, visiting
from tests.web.generated import crowd, showing

TEAMS, JOBS, VIEWERS, ADMINISTRATORS, SECONDS = 20, 5000, 100, 20, 60

_MEASURE = """async ([text, moved]) => {
  const { draw } = await import("./view.js");
  const median = (step) => Array.from({ length: 11 }, (_, turn) => {
    const began = performance.now();
    step(turn);
    document.body.offsetHeight;
    return Math.round(performance.now() - began);
  }).sort((a, b) => a - b)[5];
  const [state, now] = [JSON.parse(text), { view: "now" }];
  return {
    "bytes in a state": text.length,
    "elements": document.querySelectorAll("*").length,
    "ms for a state that changes no node": median(() => draw(JSON.parse(text), "", now)),
    "ms for a state that changes every node": median((n) => draw(JSON.parse(n % 2 ? text : moved), "", now)),
    "ms to apply or clear a filter": median((turn) => draw(state, turn % 2 ? "" : "team-07", now)),
  };
}"""
_STATE = """() => new Promise((done) => {
  const source = new EventSource("state");
  source.onmessage = (event) => { source.close(); done(event.data); };
})"""


async def view(url, user, seen):
    """Follows the state, and keeps a job's panel open."""
    async with aiohttp.ClientSession(
        url, headers={"User": user}, read_bufsize=2**23, raise_for_status=True
    ) as session:

        async def poll(path):
            while True:
                await (await session.get(path)).read()
                await asyncio.sleep(2)

        async with (
            session.get("/state", timeout=aiohttp.ClientTimeout()) as reply,
            asyncio.TaskGroup() as tasks,
        ):
            async for line in reply.content:
                if line.startswith(b'data: {"namespaces"'):
                    if user not in seen:
                        uid = json.loads(line[6:])["jobs"][0]["uid"]
                        for path in (f"/jobs/{uid}", f"/jobs/{uid}/log"):
                            tasks.create_task(poll(path))
                    seen[user] = seen.get(user, 0) + 1


async def watches(cluster):
    metrics = (await cluster.api.request("GET", "/metrics")).decode()
    return sum(
        map(int, re.findall(r'^apiserver_longrunning_requests{.*verb="WATCH".*} (\d+)$', metrics, re.M))
    )


async def server():
    async with installed() as cluster:
        teams, users = (
            [await Space(cluster).open() for _ in range(TEAMS)],
            [f"user-{n}" for n in range(VIEWERS)],
        )
        await teams[0].nodes(200, gpus=8)
        await teams[0].apply(flavor())
        for each in teams:
            await each.apply(*queue(each.name, 10))
        for number, user in enumerate(users):
            role = (
                ("ClusterRoleBinding", "gangline-administrator")
                if number < ADMINISTRATORS
                else ("RoleBinding", "view")
            )
            await teams[number % TEAMS].apply(role_binding(*role, "User", user))
        await cluster.controller.start()
        turns = enumerate(itertools.cycle(teams))

        async def submit():
            number, team = next(turns)
            await team.apply(ray_cluster(f"job-{number}", group(gpus=1), queue=team.name))

        for _ in range(JOBS):
            await submit()
        await cluster.falls_quiet(600)
        async with (
            dashboard(cluster.box.kubeconfig, "--user-header=User") as site,
            asyncio.TaskGroup() as tasks,
        ):
            before, seen, pid = await watches(cluster), {}, site.process.pid
            viewers = [tasks.create_task(view(site.url, user, seen)) for user in users]
            while len(seen) < VIEWERS:
                await asyncio.sleep(1)
            began, cpu, states = time.monotonic(), cpu_seconds(pid), seen[users[0]]
            while time.monotonic() < began + SECONDS:
                await asyncio.gather(submit(), asyncio.sleep(0.5))
            print(f"{(cpu_seconds(pid) - cpu) / (time.monotonic() - began):>9.0%} of a core")
            print(f"{SECONDS / (seen[users[0]] - states):>9.1f} s between an administrator's states")
            print(f"{await watches(cluster) - before:>9} more watches\n{mebibytes(pid):>9.0f} MiB")
            for each in viewers:
                each.cancel()


async def browser():
    async with chromium() as program, showing(crowd(1000, 5000)) as site, visiting(program, site.url) as page:
        text = await page.evaluate(_STATE)
        site.change(crowd(1000, 5000, first=1))
        for name, value in (await page.evaluate(_MEASURE, [text, await page.evaluate(_STATE)])).items():
            print(f"{value:>9,} {name}")


if __name__ == "__main__":
    asyncio.run(browser())
    asyncio.run(server())
