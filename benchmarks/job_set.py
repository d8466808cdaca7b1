"""How long a JobSet takes until every pod is bound, against two floors with no controller and no policy.

One is the same Jobs and Service, bare. In the other their pods are gated, and this program pins each to a
node as soon as it is made. Run as `python -m benchmarks.job_set [RUNS]`.
"""

import asyncio
import copy
import itertools
import statistics
import sys

from benchmarks.cluster import NODES, Run
from gangline.model.pod_specs import REQUIRED
from gangline.model.resources import JOB, POD, SERVICE
from tests.builders import flavor, manifest, queue
from tests.e2e.harness import Space, installed
from tests.kinds.jobset.sets import LABEL, entry, job_set

JOBS, JOB_SIZE = 10, 100
SETTLING = 4
"""Seconds in which a new control plane checks the policies and publishes the CRDs."""
AT_ONCE = 16
"""As many writes as the controller sends for one job."""


def plain(api_version, kind, stored, gated):
    """A JobSet's child, less what only Gangline needs and what the API server has added."""

    def upstreams(meta):
        return {
            part: {key: value for key, value in meta.get(part, {}).items() if key.startswith(LABEL)}
            for part in ("labels", "annotations")
        }

    spec = copy.deepcopy(stored["spec"])
    if pod := spec.get("template"):
        del spec["selector"]
        pod["metadata"] = upstreams(pod["metadata"])
        pod["spec"]["schedulingGates"] = [{"name": "example.com/gate"}] if gated else []
    return manifest(api_version, kind, stored["metadata"]["name"], spec, **upstreams(stored["metadata"]))


async def lift_gates(space, run, numbers):
    for number in numbers:
        while len(run.made) <= number:
            await asyncio.sleep(0.02)
        node = {"key": "metadata.name", "operator": "In", "values": [f"gpu-{1 + number // 50}"]}
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [node]}]}}}
        pinned = {"spec": {"schedulingGates": [], "affinity": affinity}}
        await space.api.patch(POD, space.name, run.made[number], pinned)


async def measure(children=(), gated=False):
    """With the `children` that Gangline made, it measures a floor."""
    async with installed(NODES, unguarded=bool(children)) as cluster:
        space, pods = await Space(cluster).open(), JOBS * JOB_SIZE
        await space.apply(flavor(), *queue("team", 1600, cpus=12800))
        if not children:
            await cluster.controller.start()
        await asyncio.sleep(SETTLING)
        given = [plain(*each, gated) for each in children]
        given = given or [job_set("set", entry(pods=JOB_SIZE, replicas=JOBS), queue="team")]
        run, numbers = Run(space, None), iter(range(pods))
        watching = asyncio.create_task(run.watch())
        lifting = (lift_gates(space, run, numbers) for _ in range(AT_ONCE * gated))
        seconds = await run.until_bound(pods, itertools.chain(map(space.apply, given), lifting))
        watching.cancel()
        made = [(each, await space.list(each)) for each in (SERVICE, JOB)]
        return seconds, [(kind.api_version, kind.kind, each) for kind, some in made for each in some]


async def main(runs):
    times = []
    for number in range(runs):
        ours, children = await measure()
        bare, gated = [(await measure(children, each))[0] for each in (False, True)]
        times.append((ours, bare, gated))
        print(
            f"run {number + 1}: Gangline {ours:.1f} s, bare {bare:.1f} s, gated {gated:.1f} s",
            file=sys.stderr,
        )
    rows = {
        f"A JobSet of {JOBS * JOB_SIZE} pods, times its bare Jobs": [ours / bare for ours, bare, _ in times],
        "The same, times its gated Jobs": [ours / gated for ours, _, gated in times],
        "The gated Jobs, times the bare ones": [gated / bare for _, bare, gated in times],
    }
    for title, values in rows.items():
        print(f"{title:<52}{statistics.median(values):8.2f}  ({min(values):.2f} to {max(values):.2f})")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 3))
