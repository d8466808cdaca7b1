"""Upstream's own training manifests, on our CRDs."""

import re

import yaml

from tests.builders import REFERENCE, flavor, needs_reference, queue
from tests.kinds.training.jobs import FRAMEWORKS
from tests.space import eventually_passes
from tests.stories.samples import lost
from tests.stories.storage import bound

pytestmark = needs_reference


def samples():
    for pattern in ("training/*", "kai/*", "kueue/jobs-sample-*"):
        for file in sorted(REFERENCE.glob(f"manifests/{pattern}")):
            documents = filter(None, yaml.safe_load_all(file.read_bytes()))
            yield from ((file.stem, each) for each in documents if each["kind"] in FRAMEWORKS)


async def test_every_sample_loses_no_field_and_is_granted_its_pods(space):
    await space.nodes(cpus=500, memory="4Ti", gpus=100)
    await space.apply(flavor(), *queue("user-queue", 100))
    for name in sorted(set(re.findall(r"'claimName': '([^']+)'", str(list(samples()))))):
        await bound(space, name)
    jobs = {}
    for number, (file, sample) in enumerate(samples()):
        sample["metadata"]["name"] = f"sample-{number}"
        jobs[file] = await space.apply(sample)
        assert lost(sample["spec"], jobs[file]["spec"]) == [], file
    assert {each["kind"] for each in jobs.values()} == set(FRAMEWORKS)

    async def all_made():
        for file, job in jobs.items():
            types = job["spec"][FRAMEWORKS[job["kind"]][0]].values()
            wanted = sum(each.get("replicas", 1) for each in types)
            assert len(await space.pods(job)) == wanted, (file, (await space.get(job)).get("status"))

    await eventually_passes(all_made, 120)
