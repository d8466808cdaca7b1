from datetime import UTC, datetime

from gangline.model.objects import read
from gangline.model.pods import Pod
from gangline.model.sharing import shared_mapping


def pod(name, second, *conditions):
    since = f"2026-01-01T00:00:{second:02}Z"
    metadata = {
        "name": name,
        "labels": {"job": "one", "index": name},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Job", "name": "one", "uid": "u"}],
    }
    said = [{"type": each, "status": status, "lastTransitionTime": since} for each, status in conditions]
    return read({"metadata": metadata, "status": {"conditions": said}}, Pod)


def test_the_pods_of_a_job_hold_what_they_have_in_common_once():
    first, second = pod("a", 1, ("Ready", "True")), pod("b", 2, ("Ready", "True"))
    assert first.metadata.owner_references is second.metadata.owner_references
    assert first.metadata.labels["job"] is second.metadata.labels["job"]
    assert first.status.conditions is second.status.conditions
    assert (first.metadata.labels["index"], second.metadata.labels["index"]) == ("a", "b")


def test_a_condition_keeps_its_time_where_a_decision_needs_it():
    troubled = pod("a", 7, ("PodScheduled", "False"), ("DisruptionTarget", "True"))
    times = [each.last_transition_time for each in troubled.status.conditions]
    assert times == [datetime(2026, 1, 1, 0, 0, 7, tzinfo=UTC)] * 2


def test_a_shared_mapping_keeps_its_order_and_its_values_types():
    given = [{"b": 1, "a": 2}, {"b": 1.0, "a": 2}, {"b": True, "a": 2}, {"a": 2, "b": 1}, {}]
    assert [repr(shared_mapping(each)) for each in given] == list(map(repr, given))
