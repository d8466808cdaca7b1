"""The metrics, from the calls that declare them. A registry shows no labels for one that has no series."""

import ast
from collections.abc import Iterator

from docs.generate.markdown import code, table
from docs.generate.source import meanings, nodes

_TYPES = {"Counter": "counter", "CounterMetricFamily": "counter", "Histogram": "histogram"}
_TYPES |= dict.fromkeys(("Gauge", "GaugeMetricFamily", "_gauge"), "gauge")


def page() -> Iterator[str]:
    yield "# Metrics"
    yield "[Monitoring](../cluster/monitoring.md) shows how to scrape them."
    more = meanings("metrics")
    rows = (
        (code(name), kind, code(*labels), f"{meaning} {more.get(name, '')}")
        for name, kind, labels, meaning in sorted(_declared())
    )
    yield table(("Metric", "Type", "Labels", "Meaning"), rows)


def _declared() -> Iterator[tuple[str, str, list[str], str]]:
    for node in nodes("controller"):
        match node:
            case ast.Call(
                func=ast.Name(id=called) | ast.Attribute(attr=called),
                args=[ast.Constant(str(name)), ast.Constant(str(meaning)), *rest],
            ) if called in _TYPES:
                kind = _TYPES[called]
                name = f"gangline_{name.removeprefix('gangline_')}{'_total' * (kind == 'counter')}"
                given = [*(each.value for each in node.keywords if each.arg == "labels"), *rest]
                yield name, kind, _labels(given), meaning


def _labels(arguments: list[ast.expr]) -> list[str]:
    match arguments:
        case [ast.Constant(str(words)), *_]:
            return words.split()
        case [ast.List() as listed, *_]:
            return list(ast.literal_eval(listed))
    return []
