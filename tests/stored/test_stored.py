"""What any released version has stored must open whole. Never edit a sample to make this pass."""

import json
from pathlib import Path

import msgspec
import pytest

from gangline import GanglineError
from gangline.controller import Survey
from gangline.kinds import CONTEXT, KINDS
from gangline.kube import fill
from gangline.lifecycle.record import RECORD_ANNOTATION, SLOT_ANNOTATION, Record, SlotRef
from gangline.model.actions import Create, Delete, Update
from gangline.model.objects import Meta
from gangline.model.resources import SERVICE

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


def test_every_record_and_ticket_is_read_with_nothing_lost(sample):
    notes = [each["metadata"].get("annotations", {}) for some in sample["objects"].values() for each in some]
    for key, form in ((RECORD_ANNOTATION, Record), (SLOT_ANNOTATION, SlotRef)):
        texts = [each[key] for each in notes if key in each]
        assert texts
        for text in texts:
            assert kept(json.loads(text), json.loads(form.of(Meta(annotations={key: text})).encode()))


async def test_every_job_goes_on_with_no_pod_disturbed_and_no_grant_changed(sample, monkeypatch):
    monkeypatch.setattr("time.time", lambda: sample["now"])
    survey = await Survey.of(api := Stored(sample["objects"]))
    await fill(api, SERVICE, survey.caches[SERVICE])
    holdings = survey.feed.scheduler.grants
    jobs = list(survey.jobs())
    assert len(jobs) == len(survey.workloads)
    for kind, job in jobs:
        decision, held = survey.decide(kind, job), holdings.get(job.metadata.uid)
        assert [each for each in decision.effects if isinstance(each, Create | Update | Delete)] == []
        assert decision.record.holding(job.metadata.uid) == held


def test_a_record_of_a_newer_format_is_refused_and_not_overwritten():
    with pytest.raises(GanglineError, match="written by a newer Gangline"):
        Record.of(Meta(annotations={RECORD_ANNOTATION: '{"version": 999}'}))


def test_a_large_record_is_packed_to_fit_an_annotation_and_reads_back():
    slots = [
        [index, index + 1, f"ip-10-0-{index // 250}-{index % 250}.eu-west-1.compute.internal"]
        for index in range(10_000)
    ]
    record = msgspec.convert({"version": 1, "sets": {"workers": {"slots": slots}}}, Record)
    assert len(text := record.encode()) < 200 * 1024
    assert Record.of(Meta(annotations={RECORD_ANNOTATION: text})) == record
