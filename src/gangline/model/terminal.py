"""Text that others wrote, made safe to show."""

import re

_ESCAPE_SEQUENCE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without colours and the like, and with any other character that steers a terminal spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _ESCAPE_SEQUENCE.sub("", text))


def as_shown(line: str) -> str:
    """As `printable`, with only the last state of a progress bar."""
    return printable(line.rstrip("\r").rpartition("\r")[2])


def shortened(line: str, longest: int) -> str:
    """A line that is cut says so."""
    return line if len(line) <= longest else line[: longest - 1] + "…"
