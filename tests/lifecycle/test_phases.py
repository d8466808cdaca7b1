"""The table of transitions."""

import ast
from pathlib import Path

import pytest

import gangline
from gangline.lifecycle import phases
from gangline.lifecycle.phases import TRANSITIONS, Trigger
from gangline.lifecycle.record import Phase, Record, StoredGrant

GRANT = StoredGrant(at=10)


def reachable_from(phase):
    found = {phase}
    while more := {after for (before, _), after in TRANSITIONS.items() if before in found} - found:
        found |= more
    return found


@pytest.mark.parametrize("phase", sorted(set(Phase) - {Phase.FINISHED}))
def test_no_phase_but_the_last_is_a_dead_end(phase):
    assert reachable_from(phase) == set(Phase)


def test_a_finished_job_stays_finished():
    assert reachable_from(Phase.FINISHED) == {Phase.FINISHED}


def test_every_trigger_has_a_transition():
    assert {trigger for _, trigger in TRANSITIONS} == set(Trigger)


def test_a_job_starts_runs_loses_room_and_recovers_in_one_attempt():
    starting = phases.granted(phases.first([]), GRANT)
    running = phases.all_ready(starting)
    recovering = phases.not_ready(running, lacks_room=True, now=20)
    records = starting, running, recovering, phases.all_ready(recovering)
    assert [(each.phase, each.attempt.number, each.attempt.short_since) for each in records] == [
        (Phase.STARTING, 1, None),
        (Phase.RUNNING, 1, None),
        (Phase.RECOVERING, 1, 20),
        (Phase.RUNNING, 1, None),
    ]


def test_a_job_that_loses_room_before_it_is_ready_is_still_starting():
    short = phases.not_ready(phases.granted(phases.first([]), GRANT), lacks_room=True, now=20)
    assert (short.phase, short.attempt.short_since) == (Phase.STARTING, 20)


def test_a_pod_that_is_unready_in_its_own_room_starts_no_recovery():
    running = phases.granted(phases.first([]), GRANT, adopted=True)
    assert (running.phase, phases.not_ready(running, lacks_room=False, now=20)) == (Phase.RUNNING, running)


def test_the_record_has_one_writer():
    def makes_a_record(node):
        name = getattr(node, "func", None) and ast.unparse(node.func)
        return name == Record.__name__ or (name == "replace" and ast.unparse(node.args[0]).endswith("record"))

    writers = {
        file.name
        for file in Path(gangline.__file__).parent.rglob("*.py")
        if any(map(makes_a_record, ast.walk(ast.parse(file.read_text()))))
    }
    assert writers == {"phases.py"}
