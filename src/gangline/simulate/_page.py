"""A report as one HTML page that loads nothing and runs nothing.

It is built as a tree of elements, so that whatever a trace holds can only become text.
"""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, tostring

from gangline.simulate._policies import MEANINGS
from gangline.simulate._report import Report
from gangline.simulate._tables import Best, Table, headline, remarks, tables

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 64rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.4rem }
h2 { font-size: 1.1rem; margin: 1.8rem 0 .5rem }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .2rem 1rem }
dt { font-weight: 600 }
dd, figure { margin: 0 }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap }
.label { text-align: left; padding-left: 0 }
.label:first-child { white-space: normal }
mark { background: #ddf3e4; font-weight: 600; border-radius: 3px; padding: 0 .2rem; margin: 0 -.2rem }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1.5rem }
figcaption { font-weight: 600 }
svg { width: 100%; height: auto }
@media (max-width: 30rem) { table { font-size: 13px } th, td { padding: .2rem .3rem } }
"""


def page(report: Report) -> str:
    from gangline.simulate._plots import plots  # It takes half a second to import.

    title = f"Replay of {report.trace}"
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", text=title),
        _tag("style", text=_STYLE),
    )
    overall, *others = map(_table, tables(report))
    figures = (
        _tag("figure", _tag("figcaption", text=name), _named(svg, name)) for name, svg in plots(report)
    )
    overall.append(_tag("p", text="The best policy's figure is marked, unless all are equal."))
    body = _tag(
        "body",
        _tag("h1", text=title),
        _tag("p", text=f"{headline(report)}."),
        *(_tag("p", text=each) for each in remarks(report)),
        _terms("Inputs and options", {"trace": report.trace, **report.inputs}),
        _terms("Policies", {each.policy: MEANINGS.get(each.policy, "") for each in report.policies}),
        overall,
        _tag("h2", text="Policies compared"),
        _tag("div", *figures, class_="plots"),
        *others,
    )
    return f"<!doctype html>\n{tostring(_tag('html', head, body, lang='en'), 'unicode', method='html')}\n"


def _terms(title: str, meanings: Mapping[str, str]) -> Element:
    pairs = ((_tag("dt", text=name), _tag("dd", text=meaning)) for name, meaning in meanings.items())
    return _tag("section", _tag("h2", text=title), _tag("dl", *(each for pair in pairs for each in pair)))


def _table(table: Table) -> Element:
    def cell(kind: str, text: str, column: int) -> Element:
        side = "label" if column < table.labels else "figure"
        return (
            _tag(kind, _tag("mark", text=text), class_=side)
            if isinstance(text, Best)
            else _tag(kind, text=text, class_=side)
        )

    def row(kind: str, cells: Sequence[str]) -> Element:
        return _tag("tr", *(cell(kind, text, column) for column, text in enumerate(cells)))

    whole = _tag("table", row("th", table.header), *(row("td", each) for each in table.rows))
    return _tag("section", _tag("h2", text=table.title), _tag("div", whole, class_="table", tabindex="0"))


def _named(svg: Element, name: str) -> Element:
    svg.attrib |= {"role": "img", "aria-label": name}
    return svg


def _tag(kind: str, /, *children: Element, text: str | None = None, **attributes: str) -> Element:
    element = Element(kind, {name.strip("_"): value for name, value in attributes.items()})
    element.text = text
    element.extend(children)
    return element
