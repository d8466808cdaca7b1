"""What any released version has stored must open whole. Never edit a sample to make this pass."""

import base64
import json
import zlib
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from gangline import GanglineError
from gangline.controller import Survey
from gangline.kinds import CONTEXT, KINDS
from gangline.kube import fill
from gangline.lifecycle.record import RECORD_ANNOTATION, VERSION, Phase, Record
from gangline.lifecycle.slots import SLOT_ANNOTATION, SlotRef, StoredSlot
from gangline.model.actions import Create, Delete, Update
from gangline.model.objects import Meta
from gangline.model.resources import CONFIG_MAP, SERVICE

SAMPLES = sorted(Path(__file__).parent.glob("*.json"))
assert SAMPLES


class Stored:
    """Lists a sample's objects, as the API server once did."""

    def __init__(self, objects):
        self.objects = objects

    async def served(self, api_version):
        known = {*CONTEXT, *(each for kind in KINDS for each in (kind.resource, *kind.watches))}
        return [each for each in known if each.api_version == api_version]

    async def pages(self, resource, namespace, query):
        yield [msgspec.json.encode(each) for each in self.objects.get(str(resource), ())], "999999"


def kept(old, new):
    if isinstance(old, dict):
        return all(key in new and kept(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) <= len(new) and all(map(kept, old, new))
    return old == new


@pytest.fixture(params=SAMPLES, ids=lambda file: file.stem)
def sample(request):
    return json.loads(request.param.read_text())


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves(each)
        ]
    return [value]


def stored_texts(sample, key):
    notes = [each["metadata"].get("annotations", {}) for some in sample["objects"].values() for each in some]
    texts = [each[key] for each in notes if key in each]
    assert texts
    return [(json.loads(text), Meta(annotations={key: text})) for text in texts]


def test_every_slot_reference_is_read_with_nothing_lost(sample):
    for old, meta in stored_texts(sample, SLOT_ANNOTATION):
        assert kept(old, json.loads(SlotRef.of(meta).encode()))


def test_every_record_is_read_with_nothing_lost(sample):
    for old, meta in stored_texts(sample, RECORD_ANNOTATION):
        record = Record.of(meta)
        new = json.loads(record.encode())
        assert Record.of(Meta(annotations={RECORD_ANNOTATION: record.encode()})) == record
        if old["version"] == VERSION:
            assert kept(old, new)
            continue
        # Format 1's values all move to other places, but for these.
        assert (old.pop("whole", False), "outcome" in old) == (record.started, record.phase is Phase.FINISHED)
        del old["version"]
        old.get("claim", {}).pop("ask", None)
        for last_grants in (
            () if "granted" in old else ("queue", "local_queue", "priority", "created", "seen")
        ):
            old.pop(last_grants, None)
        assert Counter(filter(None, leaves(old))) <= Counter(leaves(new))


async def test_every_job_goes_on_with_no_pod_disturbed_and_no_grant_changed(sample, monkeypatch):
    monkeypatch.setattr("time.time", lambda: sample["now"])
    survey = await Survey.of(api := Stored(sample["objects"]))
    for resource in (SERVICE, CONFIG_MAP):
        await fill(api, resource, survey.caches[resource])
    grants = survey.feed.scheduler.grants
    jobs = list(survey.jobs())
    with_records = 0
    for kind, job in jobs:
        decision, held = survey.decide(kind, job), grants.get(job.metadata.uid)
        assert [each for each in decision.effects if isinstance(each, Create | Update | Delete)] == []
        assert decision.store is None
        # A pod under its owner's grant has no record.
        identity = job.metadata.uid, job.metadata.namespace
        assert (decision.record and decision.record.for_scheduler(*identity)) == held
        with_records += decision.record is not None
    assert with_records == len(survey.workloads)


def test_a_record_of_a_newer_format_is_refused_and_not_overwritten():
    with pytest.raises(GanglineError, match="written by a newer Gangline"):
        Record.of(Meta(annotations={RECORD_ANNOTATION: '{"version": 999}'}))


def test_a_large_record_is_packed_to_fit_an_annotation_and_reads_back():
    slots = [
        [index, index + 1, True, f"ip-10-0-{index // 250}-{index % 250}.eu-west-1.compute.internal"]
        for index in range(10_000)
    ]
    record = msgspec.convert(
        {"version": 2, "phase": "Running", "grant": {"at": 1, "assignments": {"workers": {"slots": slots}}}},
        Record,
    )
    assert len(text := record.encode()) < 200 * 1024
    assert Record.of(Meta(annotations={RECORD_ANNOTATION: text})) == record


@pytest.mark.parametrize(
    ("fields", "phase"),
    [
        ({}, Phase.PENDING),
        ({"wait": {"reason": "JobSuspended", "message": ""}}, Phase.INACTIVE),
        ({"granted": 5}, Phase.STARTING),
        ({"granted": 5, "broken": 6}, Phase.STARTING),
        ({"granted": 5, "whole": True}, Phase.RUNNING),
        ({"granted": 5, "whole": True, "broken": 6}, Phase.RECOVERING),
        ({"granted": 5, "whole": True, "outcome": {"succeeded": True, "message": ""}}, Phase.FINISHED),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_record_of_format_1_gets_the_phase_that_its_fields_implied(fields, phase, packed):
    text = json.dumps({"version": 1, **fields})
    if packed:
        text = json.dumps({"version": 1, "packed": base64.b64encode(zlib.compress(text.encode())).decode()})
    assert Record.of(Meta(annotations={RECORD_ANNOTATION: text})).phase is phase


def test_format_1s_slots_keep_apart_no_room_and_room_on_no_chosen_node():
    slots = [[0, 7, "a"], [1, 8, ""], [2, 0, None, 3, 99.5], [3, 9], [4, 6, None, 0, 0, True]]
    text = json.dumps({"version": 1, "granted": 5, "sets": {"workers": {"slots": slots}}})
    assert list(Record.of(Meta(annotations={RECORD_ANNOTATION: text})).slots()) == [
        StoredSlot(0, 7, True, "a"),
        StoredSlot(1, 8, True),
        StoredSlot(2, failures=3, not_before=99.5),
        StoredSlot(3, 9),
        StoredSlot(4, 6, done=True),
    ]
