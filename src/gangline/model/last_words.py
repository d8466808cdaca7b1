"""Finding a program's own error at the end of its output. The controller runs it, so it stays linear."""

import re
from itertools import dropwhile

from gangline.model.terminal import as_shown, shortened

_MOST_LINES = 14
_LONGEST_LINE = 300
_LONGEST = 1500

_TRACEBACK = re.compile(r"(\[rank\d+\]: )?Traceback \(most recent call last\):")
_INDENTED = re.compile(r"(\[rank\d+\]: )? ")
_EXCEPTION = re.compile(r"(\[rank\d+\]: )?([A-Z]\w*|[\w.<>]+\.\w+)(:|$)")
_TORCHRUNS_FRAME = re.compile(r'  File ".*torch/distributed/run\.py"')
_TORCHRUNS_REPORT = re.compile(r"ChildFailedError|^Root Cause \(first observed failure\)", re.MULTILINE)
_TORCHRUNS_LOG = re.compile(r"[EWI]\d{4} [\d:.]+ \d+ \S*torch/distributed/(elastic/|run\.py)")
_REPORTED = re.compile(r" +(rank|exitcode) +: (-?\d{1,9}) ")
_DECORATION = re.compile(r"(\[rank\d+\]:)?[\s^~]*$|\[rank\d+\]:\[W\d{3,4} ")
_LOST_A_PEER = re.compile(
    r"Connection (closed|reset) by peer|DistNetworkError|RendezvousConnectionError|ncclRemoteError"
    r"|remote process exited|Failed to recv, got 0 bytes"
)


def own_error(output: str) -> str:
    """The last traceback, or else the last lines. Always whole lines, and none that `torchrun` has added."""
    lines = [as_shown(line)[: 2 * _LONGEST_LINE].rstrip() for line in output.split("\n")]
    ending = []
    if _TORCHRUNS_REPORT.search(output):
        rank, code = _root_cause(lines)
        ending = [f"The process of rank {rank} was killed by signal {code[1:]}."] * code.startswith("-")
        # Several processes of one pod print at once.
        before = _before_torchruns_report(lines)
        lines = [each for each in before if each.startswith(f"[rank{rank}]: ")] or before
    lines = [each for each in lines if not (_DECORATION.match(each) or _TORCHRUNS_LOG.match(each))]
    lines = [*(_last_traceback(lines) or lines[-_MOST_LINES:]), *ending]
    lines = [shortened(each, _LONGEST_LINE) for each in lines]
    while len("\n".join(lines)) > _LONGEST:
        del lines[0]
    return "\n".join(lines)


def blames_a_peer(error: str) -> bool:
    """Whether this is what a rank says when another has failed first."""
    return bool(_LOST_A_PEER.search(error))


def _before_torchruns_report(lines: list[str]) -> list[str]:
    frames = [number for number, line in enumerate(lines) if _TORCHRUNS_FRAME.match(line)]
    starts = [number for number, line in enumerate(lines[: max(frames, default=0)]) if _TRACEBACK.match(line)]
    return lines[: max(starts, default=0)]


def _root_cause(lines: list[str]) -> tuple[str, str]:
    """The rank and the exit code that end the report."""
    headings = [number for number, line in enumerate(lines) if line.startswith("Root Cause")]
    facts = filter(
        None, (_REPORTED.match(f"{line} ") for line in lines[max(headings, default=len(lines)) :][:8])
    )
    said = {each[1]: each[2] for each in facts}
    return said.get("rank", ""), said.get("exitcode", "")


def _last_traceback(lines: list[str]) -> list[str]:
    start = max((number for number, line in enumerate(lines) if _TRACEBACK.match(line)), default=None)
    if start is None:
        return []
    # A runtime reads standard output and standard error from two pipes, in no fixed order. So earlier
    # output may stand among a traceback's lines, or after them.
    if not (unindented := [n for n in range(start + 1, len(lines)) if not _INDENTED.match(lines[n])]):
        return []
    exception = next((n for n in unindented if _EXCEPTION.match(lines[n])), unindented[0])
    # These may also be the exception's own message, or the real error of a program that survived that.
    after = lines[exception + 1 :]
    after = after if len(after) <= 10 else [after[0], "…", *after[-8:]]
    frames = list(filter(_INDENTED.match, lines[start + 1 : exception]))[-(_MOST_LINES - len(after) - 2) :]
    frames = list(dropwhile(lambda line: 'File "' not in line, frames)) or frames
    return [lines[start], *frames, lines[exception], *after]
