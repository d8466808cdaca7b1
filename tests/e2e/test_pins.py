"""Over random zones, volumes and spread, the real kube-scheduler binds every pod that Gangline pins."""

import asyncio
import json
import random
from collections import Counter

import pytest

from gangline.model.resources import POD, VOLUME_CLAIM
from tests.kinds.training.jobs import pytorch
from tests.space import eventually
from tests.stories import storage
from tests.stories.nodes import node_of
from tests.stories.storage import RWO, RWOP, RWX, ZONE

HOST = "kubernetes.io/hostname"


async def provision(space, where):
    """As a CSI driver does: a volume in the zone of the node that kube-scheduler has chosen."""
    made = set()
    while True:
        for claim in await space.list(VOLUME_CLAIM):
            meta, spec = claim["metadata"], claim["spec"]
            node = meta.get("annotations", {}).get("volume.kubernetes.io/selected-node")
            if node and meta["uid"] not in made:
                made.add(meta["uid"])
                its = {"claimRef": {key: meta[key] for key in ("namespace", "name", "uid")}}
                its["storageClassName"] = spec["storageClassName"]
                await space.apply(storage.volume(meta["uid"], spec["accessModes"][0], [where[node]], **its))
        await asyncio.sleep(0.1)


async def random_claims(space, dice, zones):
    modes = {}
    for name in ("one", "two", "three"):
        modes[name], some = (
            dice.choice((RWO, RWO, RWX, RWX, RWOP)),
            dice.sample(zones, dice.randint(1, len(zones))),
        )
        if dice.random() < 0.6:
            await storage.bound(space, name, modes[name], dice.choice((some, ())))
        else:
            its = f"{space.name}-{name}"
            await space.apply(storage.storage_class(its, some), storage.claim(name, modes[name], its))
    return modes


def random_job(dice, name):
    pod = {"gpus": 1, **storage.mounting(*dice.sample(("one", "two", "three"), dice.choice((0, 0, 1, 1, 2))))}
    policies = dict.fromkeys(("nodeAffinityPolicy", "nodeTaintsPolicy"), ("Honor", "Ignore"))
    pod["topologySpreadConstraints"] = [
        storage.spread(key, dice.randint(1, 2), name, **{k: dice.choice(v) for k, v in policies.items()})
        | dice.choice(({}, {}, {}, {"minDomains": 3}))
        for key in dice.sample((ZONE, HOST), dice.choice((0, 1, 1, 2)))
    ]
    return pytorch(name, dice.choice((0, 0, 1, 2, 4)), pod=pod)


def check_spread(pods, where):
    for rule in pods[0]["spec"].get("topologySpreadConstraints", ()):
        domains = where if rule["topologyKey"] == ZONE else {each: each for each in where}
        counts = Counter(domains[node_of(each)] for each in pods)
        if not any(each["spec"].get("nodeSelector") for each in pods):  # That would narrow the domains.
            assert max(counts.values()) - min(counts[each] for each in domains.values()) <= rule["maxSkew"]


@pytest.mark.parametrize("seed", range(12))
async def test_kube_scheduler_binds_every_pod_that_is_pinned(space, seed):
    dice, where = random.Random(seed), {}
    zones = ["a", "b", "c"][: dice.randint(2, 3)]
    for zone in zones:
        where |= await storage.zones(space, zone, count=dice.randint(1, 2), gpus=dice.randint(2, 5))
    modes = await random_claims(space, dice, zones)
    provisioner, started = asyncio.create_task(provision(space, where)), []
    try:
        for number in range(6):
            job = await space.apply(random_job(dice, f"job{number}"))

            async def answered(job=job):
                record = await space.record(job)
                return (
                    record.started or (record.wait and (not record.grant or record.wait.reason))
                ) and record

            record, pods = await eventually(answered), await space.pods(job)
            assert not (record.wait and record.wait.reason.startswith("Claim"))
            if record.grant and all(map(storage.is_pinned, pods)):
                started.append(pods := await space.running(job, len(list(record.slots())), seconds=25))
                assert (await space.record(job)).node_faults == (), json.dumps(pods)
                check_spread(pods, where)
            elif not record.started:
                await space.delete(job)
    finally:
        provisioner.cancel()
    assert started
    bound = [each for each in await space.list(POD) if storage.is_pinned(each)]
    for name, mode in modes.items():
        nodes = [node_of(each) for each in bound if name in str(each["spec"]["volumes"]).split("'")]
        assert {RWO: len(set(nodes)), RWOP: len(nodes), RWX: 0}[mode] <= 1
