import pytest

from gangline.model.last_words import own_error
from gangline.model.terminal import printable
from tests.builders import table
from tests.outputs import LOST_PEER, traceback, under_torchrun

NAN = "ValueError: loss is NaN"


@table(
    ("output", "error"),
    {
        "a traceback": ("step\n" * 99 + traceback(NAN), traceback(NAN)),
        "under torchrun": (under_torchrun("step\n" + traceback(NAN, 1)), traceback(NAN, 1)),
        "of the rank that torchrun blames": (
            under_torchrun(traceback(NAN, 9) + traceback(LOST_PEER, 8), rank=9),
            traceback(NAN, 9),
        ),
        "a missing script": (under_torchrun("python: can't open file\n"), "python: can't open file"),
        "a kill": (under_torchrun("step\n", code=-9), "step\nThe process of rank 1 was killed by signal 9."),
        "only the report's end": (under_torchrun(traceback(NAN))[-2048:], ""),
        "before output that was read late": (
            traceback(NAN) + "step\n" * 999,
            traceback(NAN) + "step\n…\n" + "step\n" * 8,
        ),
        "with output that was read between its lines": (
            traceback(NAN).replace("\n", "\n" + "step\n" * 99, 2),
            traceback(NAN),
        ),
        "with output that was read before its last line": (
            traceback("re.error: bad").replace("re.error", "step 1\n" * 99 + "re.error"),
            traceback("re.error: bad"),
        ),
        "one that was survived": (
            traceback("OSError") + "step\n" * 20 + "FATAL\n" + "tidying\n" * 3,
            traceback("OSError") + "step\n…\n" + "step\n" * 4 + "FATAL\n" + "tidying\n" * 3,
        ),
        "a report's words, over and over": (
            "Root Cause (first observed failure):\n" * 999 + "rank : 1 " * 9999,
            "",
        ),
        "a progress bar": ("1%\r50%\r\x1b[31m99%\x1b[0m\r\n", "99%"),
    },
)
def test_the_programs_own_error_is_found(output, error):
    assert own_error(output) == error.strip()
    assert own_error(error) == error.strip()


def test_a_long_one_keeps_its_exception_and_whole_lines():
    frames = f'  File "{"deep/" * 40}a.py", line 1, in f\n    f()\n' * 500
    error = own_error(f"Traceback (most recent call last):\n{frames}{NAN}{'!' * 9000}\n")
    assert len(error) <= 1500
    assert error.startswith(("  File", "    f()"))
    assert error.splitlines()[-1].startswith(NAN)


@pytest.mark.parametrize(
    "text", ["\x1b[2Ja", "\x1b]0;title\x07a", "\x9b31ma", "a\x1bc", "a\x08", "a\r", "a\u202e"]
)
def test_nothing_that_steers_a_terminal_is_shown(text):
    assert printable(text).isprintable()
    assert printable(text).startswith("a")
