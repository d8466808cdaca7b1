"""The program that runs in pods, as a process of this machine."""

import os
import signal
import subprocess
import sys

import pytest

from gangline.launch import in_pod

SAVES = """
import os, signal, sys, time
def save(*_):
    time.sleep(0.3)
    os.write(1, b"saved\\n")  # The signal may have come in the middle of the print below.
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
print("ready", flush=True)
time.sleep(60)
"""


def start(stem, *command):
    variables = {
        "GANGLINE_SLOT": '{"attempt": 2, "restarts": 1}',
        "GANGLINE_RANK": "1",
        "GANGLINE_UID": "0123456789",
    }
    words = sys.executable, "-P", in_pod.__file__, "run", stem, *command
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=os.environ | variables)


def test_each_run_has_a_log_of_its_own_and_its_own_exit_code(tmp_path):
    for script, code in (("echo out; echo err >&2; exit 3", 3), ("kill -9 $$", 137)):
        with start("logs/job", "sh", "-c", script) as process:
            assert (process.communicate()[0], process.returncode) == ("out\nerr\n" * (code == 3), code)
    kept = {each.name: each.read_text() for each in (tmp_path / "logs/job.01234567").iterdir()}
    assert kept == {"attempt-3.rank-1.log": "out\nerr\n", "attempt-4.rank-1.log": ""}


@pytest.mark.parametrize("script", ['"$0" -c "$1"; true', 'exec "$0" -c "$1"'])
def test_a_program_that_is_told_to_stop_may_save_even_under_a_script_and_has_not_succeeded(script):
    with start("logs/job", "sh", "-c", script, sys.executable, SAVES) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)
        assert (process.communicate(timeout=30)[0], process.returncode) == ("saved\n", 143)
