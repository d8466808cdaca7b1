"""The quick run. Each is a process of its own, since a seed replays only under fixed hashes."""

import subprocess
import sys
from pathlib import Path

import pytest


def simulate(*words):
    command = [sys.executable, "-m", "tests.faults", *map(str, words)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def without(safeguard, focus):
    return simulate(200, "--without", safeguard, *focus.split())


def test_histories_of_faults_keep_the_promise():
    run = simulate(80)
    assert "80 histories kept the promise" in run.stdout, run.stdout + run.stderr
    faults = "crash", "drop", "lag", "lost_reply", "outage", "refusal", "lose_node", "delete_workload"
    faults += "kill_node", "spoil_node", "escape", "edit_service"
    assert [each for each in (*faults, "adoption", "election") if f" {each}," not in run.stdout] == []


def test_a_crash_after_any_write_keeps_the_promise():
    run = simulate(1, "--cut-everywhere")
    assert run.returncode == 0, run.stdout + run.stderr
    assert " restart," in run.stdout


@pytest.mark.long
def test_a_failure_prints_the_command_that_replays_it_step_for_step():
    failure, replay = without(
        "releasing", "--kinds ray --moves submit delete_job --faults lag slow crash"
    ).stdout.splitlines()[:2]
    first, again = (simulate(*replay.partition("tests.faults")[2].split()).stdout for _ in range(2))
    assert failure in first
    assert first == again


# Each is narrowed to what exposes it in about one history in five, so that no test rests on a lucky seed.
@pytest.mark.parametrize(
    ("safeguard", "focus", "broken"),
    [
        ("grant-first", "--kinds torch --moves submit --faults", "no grant"),
        ("preconditions", "--kinds scaling ray --moves scale delete_pod --faults late", "runs twice"),
        ("terminating-pods", "--kinds ray torch --moves submit delete_job --faults", "exceeded"),
        ("verdict-in-status", "--kinds torch --moves finish_pods delete_workload --faults", "runs twice"),
        ("timeouts", "--kinds ray --moves submit drain_node --faults", "partial"),
    ],
)
@pytest.mark.long
def test_removing_a_safeguard_is_caught(safeguard, focus, broken):
    run = without(safeguard, focus)
    assert run.stdout.startswith(broken), run.stdout + run.stderr
    assert "and 1 broke it" in run.stdout
    replay = run.stdout.splitlines()[1].partition("tests.faults")[2].replace(f"--without {safeguard}", "")
    assert simulate(*replay.split()).returncode == 0, "it is broken with the safeguard too"
