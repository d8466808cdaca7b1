"""A report's plots, as SVG elements."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from xml.etree.ElementTree import Element, fromstring

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gangline.model.terminal import printable
from gangline.simulate._report import Report, Summary, Timeline, Waits

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#222222")
_DASHES = ("-", "-", (0, (3, 3)), ":", "-.", "--")
_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_MOST_GROUPS = 12
_LONGEST_LABEL = 20
_WIDTH = 4.0
"""Inches, so that a phone shows the text at its own size."""
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gangline",  # The same input gives the same page.
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
}


def plots(report: Report) -> list[tuple[str, Element]]:
    """Each with its title."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        return [(title, _svg(axes)) for title, axes in _drawn(report)]


def _drawn(report: Report) -> Iterator[tuple[str, Axes]]:
    yield "Mean wait by size", _bars(report, lambda each: each.waits_by_size, lambda waits: waits.mean)
    yield "Longest wait by size", _bars(report, lambda each: each.waits_by_size, lambda waits: waits.longest)
    if 1 < max(len(each.waits_by_queue) for each in report.policies) <= _MOST_GROUPS:
        yield "Mean wait by queue", _bars(report, lambda each: each.waits_by_queue, lambda waits: waits.mean)
    yield "GPUs in use", _lines(report, lambda timeline: timeline.gpus_used)
    yield "Jobs waiting", _lines(report, lambda timeline: timeline.jobs_waiting)
    yield "GPUs stranded", _lines(report, lambda timeline: timeline.gpus_stranded)


def _bars(
    report: Report, groups: Callable[[Summary], Mapping[str, Waits]], figure: Callable[[Waits], float]
) -> Axes:
    names = list(dict.fromkeys(name for each in report.policies for name in groups(each)))
    values = [{name: figure(waits) for name, waits in groups(each).items()} for each in report.policies]
    unit, seconds = _unit(max((value for each in values for value in each.values()), default=0))
    axes, thickness = _axes(max(2.6, 1 + 0.12 * len(names) * (1 + len(values)))), 0.8 / len(values)
    for number, (each, own) in enumerate(zip(report.policies, values, strict=True)):
        places = [names.index(name) - 0.4 + thickness * (number + 0.5) for name in own]
        lengths = [value / seconds for value in own.values()]
        axes.barh(places, lengths, thickness, color=_COLOURS[number], label=each.policy)
    axes.set_yticks(range(len(names)), list(map(_label, names)))
    axes.invert_yaxis()
    axes.set(xlabel=unit, xlim=(0, None))
    axes.grid(axis="x")
    return axes


def _lines(report: Report, series: Callable[[Timeline], list[float]]) -> Axes:
    """Each is thinner than the one under it, so that equal ones can all be seen."""
    axes, (unit, seconds) = _axes(2.6), _unit(max(each.span for each in report.policies))
    for number, each in enumerate(report.policies):
        values = series(each.timeline)
        width = 1 + min(1.5, 5 / len(report.policies)) * (len(report.policies) - 1 - number)
        times = [(step + 0.5) * each.timeline.step / seconds for step in range(len(values))]
        style = {"color": _COLOURS[number], "linestyle": _DASHES[number], "label": each.policy}
        axes.plot(times, values, linewidth=width, clip_on=False, zorder=3, **style)  # type: ignore[arg-type]
    axes.set(xlabel=f"{unit} from the first submission", xlim=(0, None), ylim=(0, max(axes.get_ylim()[1], 1)))
    axes.grid(axis="y")
    return axes


def _axes(height: float) -> Axes:
    return Figure((_WIDTH, height), layout="constrained").add_subplot()


def _svg(axes: Axes) -> Element:
    figure, drawn = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = fromstring(drawn.getvalue())
    for each in svg.iter():  # HTML knows no XML namespaces.
        each.tag = each.tag.rpartition("}")[2]
        each.attrib = {
            name.replace("{http://www.w3.org/1999/xlink}", "xlink:"): value for name, value in each.items()
        }
    return svg


def _unit(seconds: float) -> tuple[str, int]:
    return next((each for each in _UNITS if seconds >= 4 * each[1]), _UNITS[-1])


def _label(name: str) -> str:
    text = " ".join(printable(name).split()) or "(none)"
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
