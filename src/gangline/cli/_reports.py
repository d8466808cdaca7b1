"""Tables, and one job's page."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import msgspec

from gangline.cli._options import Format
from gangline.client.details import Details
from gangline.client.wording import duration, explanation
from gangline.model.documents import to_yaml
from gangline.model.objects import timestamp
from gangline.model.terminal import printable, shortened

_LONGEST_CELL = 100
_MOST_NAMES = 4


def show(data: object, output: Format, as_text: Callable[[], Iterable[str]]) -> None:
    match output:
        case Format.JSON:
            print(msgspec.json.format(msgspec.json.encode(data)).decode())
        case Format.YAML:
            print(to_yaml(msgspec.json.decode(msgspec.json.encode(data))), end="")
        case Format.TEXT:
            print(printable("\n".join(as_text())))


def job_page(found: Details) -> Iterator[str]:
    yield from explanation(found.job)
    pods = (
        {"POD": pod.name, "SET": pod.pod_set, "NODE": pod.node, "STATE": pod.state, "RESTARTS": pod.restarts}
        for pod in found.pods
    )
    attempts = (
        {
            "ATTEMPT": each.attempt,
            "STARTED": timestamp(each.granted),
            "LASTED": duration(each.ended - each.granted),
            "NODES": first_few(each.nodes),
            "ENDED-AS": each.outcome,
            "WITH": gist(each.message),
        }
        for each in (*found.attempts, *filter(None, [found.present_attempt]))
    )
    faults = (
        {"NODE": each.node, "FAULT": each.fault, "AT": timestamp(each.at)} for each in found.node_faults
    )
    for text in filter(None, (table(pods), table(attempts))):
        yield from ("", text)
    if found.node_faults:
        yield from ("", "Where its pods went wrong, which need not be the node's doing:", table(faults))


def first_few(names: Sequence[str]) -> str:
    """The first names, and +N for the rest. `names` may itself end in such a count."""
    cut = int(names[-1]) - 1 if names and names[-1].startswith("+") else 0
    return ",".join(
        names if len(names) <= _MOST_NAMES else [*names[:_MOST_NAMES], f"+{len(names) + cut - _MOST_NAMES}"]
    )


def gist(message: str) -> str:
    """The last line, without the pod and the node, which have columns of their own."""
    line = message.rstrip().rpartition("\n")[2].split(" failed with ", 1)[-1].strip()
    return shortened(line, _LONGEST_CELL)


def table(rows: Iterable[Mapping[str, object]], if_any: Collection[str] = ()) -> str:
    """Plain columns with no empty cell, as `awk` likes them. Those of `if_any` are left out if empty."""
    rows = list(rows)
    names = [name for row in rows[:1] for name in row if name not in if_any or any(e[name] for e in rows)]
    lines = [[name.upper() for name in names]] * bool(rows)
    lines += [["-" if row[name] in (None, "") else str(row[name]) for name in names] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
