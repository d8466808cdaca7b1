"""The commands and their options, in the words of `--help`."""

import inspect
from collections.abc import Iterator
from enum import Enum
from typing import Any, get_args

import typer

from docs.generate.markdown import code, table
from gangline.cli import app


def page() -> Iterator[str]:
    yield "# Commands"
    yield "Every command takes `--help`, and `gangline --install-completion` sets up your shell."
    group: Any = typer.main.get_command(app)
    described: set[tuple[str, str]] = set()
    for name, command in group.commands.items():
        own, shared = [], []
        for parameter in command.params:
            row = _row(command, parameter)
            if row in described:
                shared.append(_spellings(parameter)[0])
            else:
                own.append(row)
        described.update(own)
        yield from (f"## {name}", command.help)
        if own:
            yield table(("Argument or option", "Meaning"), own)
        if shared:
            yield f"It {'also ' * bool(own)}takes {code(*shared)}, as above."


def _spellings(parameter: Any) -> list[str]:
    if parameter.param_type_name == "argument":
        return [parameter.metavar or parameter.name.upper()]
    return [*parameter.opts, *parameter.secondary_opts]


def _row(command: Any, parameter: Any) -> tuple[str, str]:
    spellings, meaning = _spellings(parameter), parameter.help or ""
    if parameter.param_type_name == "option" and not parameter.is_flag:
        annotation = inspect.signature(command.callback).parameters[parameter.name].annotation
        spellings[-1] += f" {parameter.metavar or '|'.join(_choices(annotation)) or parameter.name.upper()}"
    if parameter.default is True:
        meaning += " On by default."
    elif parameter.default:
        meaning += f" By default `{parameter.default}`."
    return code(*spellings), meaning


def _choices(annotation: object) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [each.value for each in annotation]
    return [choice for part in get_args(annotation) for choice in _choices(part)]
