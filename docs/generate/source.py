"""What can only be read from the text of the source, and the meanings that are kept beside this file."""

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

import gangline


def meanings(name: str) -> Any:
    return yaml.safe_load((Path(__file__).parent / "meanings" / f"{name}.yaml").read_text())


def nodes(package: str) -> Iterator[ast.AST]:
    for path in sorted((Path(gangline.__file__).parent / package).rglob("*.py")):
        yield from ast.walk(ast.parse(path.read_text()))


def attribute_docstrings(body: Sequence[ast.stmt]) -> dict[str, str]:
    """The string under each assignment, which Python itself does not keep."""
    found = {}
    for pair in pairwise(body):
        match pair:
            case (
                ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = text
    return found
