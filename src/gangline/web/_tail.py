"""The end of a job's output. The page asks often, so a pod's log is never read from its start."""

from collections.abc import Sequence

from msgspec import Struct

from gangline.client.logs import last_lines_from_ray
from gangline.client.output import Wanted, container_of
from gangline.client.ranks import Rank, ranks_of
from gangline.kube import Api, ApiError
from gangline.kube.pods import log_end
from gangline.lifecycle.record import Record
from gangline.model import terminal
from gangline.model.pods import Pod

_MOST_LINES = 200
_LONGEST_LINE = 2000
_MOST_BYTES = 2**20
_MOST_CHOICES = 200
_GONE = (
    "Its pods are gone, and their logs with them. If it had a --log-dir, `gangline logs` reads them there."
)


class Tail(Struct, frozen=True):
    lines: Sequence[str] = ()
    note: str = ""
    """Why there are none."""
    pod: str = ""
    pods: Sequence[str] = ()
    """Those to choose from."""


async def tail(api: Api, record: Record, pods: Sequence[Pod], pod: str, may_ask_ray: bool) -> Tail:
    """Of that pod, or else of the one that `gangline logs` would choose.

    The panel names the pod and offers the others, so here the first pod stands in for any job's own output.
    """
    ranks = ranks_of(pods)
    choices = [each.pod.name for each in ranks[:_MOST_CHOICES]]
    if record.log and not pod:
        if not may_ask_ray:
            return Tail(note="Ray keeps this job's output, and `gangline logs` reads it.", pods=choices)
        lines = await last_lines_from_ray(api, record.log, _MOST_LINES)
        return Tail([as_shown(line) for line in lines], pods=choices)
    if not (chosen := Wanted(pod=pod).chosen(record, ranks, or_first=True)):
        waits = not record.attempt.number or (record.grant and not record.outcome)
        return Tail(note="It has not begun to print." if waits else _GONE, pods=choices)
    name = chosen[0].pod.name
    try:
        return Tail(await _from_pod(api, chosen[0]), "", name, list(dict.fromkeys([*choices, name])))
    except ApiError as error:
        return Tail((), f"The log of pod {name} cannot be read: {error}", name, choices)


async def _from_pod(api: Api, rank: Rank) -> list[str]:
    end = await log_end(api, rank.pod, container_of(rank), _MOST_LINES, _MOST_BYTES)
    return [as_shown(line) for line in end.removesuffix("\n").split("\n")] if end else []


def as_shown(line: str) -> str:
    text = terminal.as_shown(line)
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "…"
