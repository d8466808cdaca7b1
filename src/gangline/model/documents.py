"""Users' YAML, read as Kubernetes reads it, within limits that make hostile input cheap to refuse."""

import contextlib
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from gangline.model.errors import GanglineError, Invalid, under
from gangline.model.objects import T, read

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000
"""How many values a file may hold once its aliases are expanded."""

_TAG = "tag:yaml.org,2002:"
_TAGS = {
    yaml.ScalarEvent: {_TAG + name for name in ("str", "int", "float", "bool", "null", "timestamp")},
    yaml.SequenceStartEvent: {_TAG + "seq"},
    yaml.MappingStartEvent: {_TAG + "map"},
}
_JSON_ESCAPE = re.compile(r"\\\\|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})")

# Slips that are hard to see, and of which the parser's own words say nothing.
_SLIPS = (
    (r"^ *\t", "is indented with a tab; use spaces"),
    ("\xa0", "holds a no-break space; use a plain one"),
    (r"^\s*```", "is a Markdown fence; remove it"),
    (r"^\s*//", "is a comment, which begins with #"),
)


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        # Kubernetes has no base-60 numbers, and JSON no infinities: 12:30 and .inf are text.
        if re.search(r":|\.(inf|nan)", node.value, re.IGNORECASE):
            return node.value
        construct = self.construct_yaml_int if node.tag.endswith("int") else self.construct_yaml_float
        with contextlib.suppress(ValueError, IndexError, OverflowError):
            if math.isfinite(number := construct(node)):
                return number
        raise _problem(f"{node.value[:20]!r} is not a usable number", node.start_mark)

    def construct_truth(self, node: yaml.ScalarNode) -> bool:
        if node.value.lower() not in self.bool_values:
            raise _problem(f"{node.value[:20]!r} is neither true nor false", node.start_mark)
        return self.construct_yaml_bool(node)


class _VerbatimLoader(_Loader):
    pass


def _as_written(loader: _Loader, node: yaml.ScalarNode) -> str:
    return str(node.value)


for _name in ("timestamp", "value", "merge"):
    _Loader.add_constructor(_TAG + _name, _as_written)
for _name in ("int", "float"):
    _Loader.add_constructor(_TAG + _name, _Loader.construct_number)
_Loader.add_constructor(_TAG + "bool", _Loader.construct_truth)
for _name in ("int", "float", "bool"):
    _VerbatimLoader.add_constructor(_TAG + _name, _as_written)


class _Dumper(yaml.SafeDumper):
    """Quotes what kubectl would take for a number or a boolean, which is more than PyYAML would."""


_Dumper.add_implicit_resolver(
    _TAG + "float", re.compile(r"(?:[-+]?\.?_*[0-9][-+._0-9a-fox]*|y|n)$", re.IGNORECASE), None
)


def to_yaml(*documents: object) -> str:
    # Through JSON, so that parts that are shared do not become aliases.
    return yaml.dump_all(json.loads(json.dumps(documents)), Dumper=_Dumper, sort_keys=False)


def parse_documents(text: str | bytes, *, verbatim: bool = False) -> list[Any]:
    """Every document in `text` that is not empty. JSON is read too.

    With `verbatim`, numbers and booleans stay the text that was typed, so that `1.10` is not `1.1`.
    """
    text = _decoded(text)
    try:
        _check(text)
        documents = yaml.load_all(text, _VerbatimLoader if verbatim else _Loader)
        return [document for document in documents if document is not None]
    except yaml.MarkedYAMLError as error:
        raise Invalid("", _explained(error, text)) from None
    except yaml.reader.ReaderError as error:
        raise Invalid("", f"not text: {error.reason} at byte {error.position}") from None


def embedded(text: str, view: type[T], path: str) -> T | None:
    """The one document, if there is any, that a field holds as text."""
    with under(path):
        documents = parse_documents(text)
    if len(documents) > 1:
        raise Invalid(path, "holds several YAML documents; give one")
    return read(documents[0], view, path) if documents else None


def read_documents(path: Path, *, verbatim: bool = False) -> list[Any]:
    try:
        return parse_documents(read_text(path), verbatim=verbatim)
    except Invalid as error:
        raise GanglineError(f"{path}: {error}") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return _decoded(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise GanglineError(f"{path}: {error.strerror}") from None
    except Invalid as error:
        raise GanglineError(f"{path}: {error}") from None


def line_of(path: Path, steps: Iterable[str | int]) -> int:
    """Where that stands in a file of one document that has been read, or the nearest thing above it."""
    node = next(each for each in yaml.compose_all(_decoded(path.read_bytes()), _Loader) if each.value)
    line: int = node.start_mark.line
    for step in steps:
        if isinstance(node, yaml.MappingNode):
            found = [pair for pair in node.value if pair[0].value == step]
        else:
            found = [
                (each, each)
                for index, each in enumerate(node.value)
                if isinstance(each, yaml.Node) and step in (index, each.value)
            ]
        if not found:
            break
        line, node = found[0][0].start_mark.line, found[0][1]
    return line + 1


def _decoded(given: str | bytes) -> str:
    if len(given) > MAX_BYTES:
        raise Invalid("", f"larger than {MAX_BYTES // 2**20} MiB")
    data = given.encode(errors="surrogatepass") if isinstance(given, str) else given
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise Invalid("", f"not UTF-8 text: {error.reason} at byte {error.start}") from None
    if text.lstrip().startswith(("{", "[")):
        # JSON spells a character beyond U+FFFF as two escapes, which is the one thing in it that YAML lacks.
        return _JSON_ESCAPE.sub(
            lambda found: json.loads(f'"{found[0]}"') if found[0][1] == "u" else found[0], text
        )
    return text


class _Extent(Struct):
    """What a node comes to once its aliases are expanded."""

    values: int = 1
    depth: int = 0


class _Open(Struct):
    """A list or a map whose end has not come yet."""

    anchor: str | None
    keys: set[str] | None
    extent: _Extent
    entries: int = 0


def _check(text: str) -> None:
    """Refuse what JSON cannot hold, and what is too large, before any of it is built."""
    values = 0
    anchored: dict[str | None, _Extent] = {}
    opened = [_Open(None, None, _Extent())]
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.NodeEvent):
            _check_node(event, opened[-1])
        match event:
            case yaml.CollectionStartEvent():
                keys: set[str] | None = set() if isinstance(event, yaml.MappingStartEvent) else None
                opened.append(_Open(event.anchor, keys, _Extent(depth=1)))
                whole = _Extent(values=0)
                values += 1
            case yaml.CollectionEndEvent():
                closed = opened.pop()
                whole = anchored[closed.anchor] = closed.extent
            case yaml.ScalarEvent():
                whole = anchored[event.anchor] = _Extent(1 + len(event.value) // 64)
                values += whole.values
            case yaml.AliasEvent():
                if any(each.anchor == event.anchor for each in opened):
                    raise _problem("an alias stands inside what it refers to", event.start_mark)
                whole = anchored.get(event.anchor, _Extent())
                values += whole.values
            case _:
                continue
        around = opened[-1].extent
        around.values += whole.values
        around.depth = max(around.depth, whole.depth + 1)
        if len(opened) - 1 + whole.depth > MAX_DEPTH:
            raise Invalid("", f"nested more than {MAX_DEPTH} levels deep")
        if values > MAX_VALUES:
            raise Invalid("", f"holds more than {MAX_VALUES:,} values, counting each use of an alias")


def _check_node(event: Any, parent: _Open) -> None:
    if (tag := getattr(event, "tag", None)) and tag not in _TAGS[type(event)]:
        shown = tag.replace(_TAG, "!!")[:80]
        raise _problem(f"{shown} is read as a tag; put text that begins with ! in quotes", event.start_mark)
    parent.entries += 1
    if parent.keys is not None and parent.entries % 2:
        if not isinstance(event, yaml.ScalarEvent):
            raise _problem("a key must be text; is this a template's {{ }}?", event.start_mark)
        if event.value in parent.keys and event.value != "<<":
            raise _problem(f"the key {event.value[:80]!r} is given twice", event.start_mark)
        parent.keys.add(event.value)


def _explained(error: yaml.MarkedYAMLError, text: str) -> str:
    problem = f"not valid YAML: {', '.join(filter(None, (error.context, error.problem)))}"
    if not (mark := error.problem_mark):
        return problem
    lines = text.splitlines()
    # The parser often notices a slip only on the next line.
    nearby = [number for number in (mark.line, mark.line - 1) if 0 <= number < len(lines)]
    slips = (f" (line {n + 1} {slip})" for n in nearby for form, slip in _SLIPS if re.search(form, lines[n]))
    slip = next(slips, "") if isinstance(error, yaml.scanner.ScannerError | yaml.parser.ParserError) else ""
    return f"line {mark.line + 1}, column {mark.column + 1}: {problem}{slip}"


def _problem(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
