"""History, reservations and rules about time must open whole too. Never edit a sample to make this pass."""

import json
from pathlib import Path

import pytest
from msgspec.structs import astuple

from gangline.client.history import as_details, past_jobs
from gangline.client.usage import use_since
from gangline.model.objects import Object, read, to_manifest
from gangline.queues.policy import QUEUE_POLICY, PolicySpec, time_rules
from gangline.queues.reservations import RESERVATION, ReservationStatus, wish_of

SAMPLES = sorted(Path(__file__).with_name("history").glob("*.json"))
assert SAMPLES


@pytest.mark.parametrize("file", SAMPLES, ids=lambda each: each.stem)
async def test_a_failed_jobs_record_its_use_and_a_reservation_are_read_as_they_were_stored(space, file):
    sample = json.loads(file.read_text())
    for each in (each for objects in sample.values() for each in objects):
        metadata = {key: each["metadata"].get(key) or {} for key in ("name", "labels")}
        await space.apply(each | {"metadata": metadata})

    [record] = await past_jobs(space.api, space.name, name="train", user="researcher")
    assert json.loads(json.dumps(to_manifest(record.spec))) == sample["jobrecords.gangline.dev"][0]["spec"]
    assert "no such shard" in as_details(record).first_failure
    used = await use_since(space.api, space.name, 0, ["queue", "user"])
    assert [(each.group, each.gpu_hours) for each in used] == [
        ({"queue": "team", "user": "researcher"}, pytest.approx(2, abs=0.01))
    ]
    [reservation] = await space.api.items(RESERVATION, Object)
    wish, status = wish_of(reservation), sample[str(RESERVATION)][0]["status"]
    assert (wish.end - wish.start, wish.queues, wish.resources) == (86400, {"team"}, {"nvidia.com/gpu": 1})
    assert to_manifest(read(status, ReservationStatus)) == status
    [policy] = await space.api.items(QUEUE_POLICY, Object)
    assert astuple(time_rules(policy.spec(PolicySpec))) == (4 * 3600, 2 * 86400, 900, 7 * 86400, 3600)
