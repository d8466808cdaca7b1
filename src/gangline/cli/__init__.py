"""The `gangline` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import copy
import os
import sys

import typer

from gangline.cli import (
    _administering,
    _asking,
    _controller,
    _dashboard,
    _entering,
    _inspecting,
    _remembering,
    _reserving,
    _running,
    _sandboxes,
    _simulating,
    _steering,
)
from gangline.model.errors import GanglineError, first_cause
from gangline.model.terminal import printable

app = typer.Typer(
    help="Queue, place and run Ray and training jobs on Kubernetes, each as one gang.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_IN_ORDER = (
    _running,
    _asking,
    _inspecting,
    _entering,
    _steering,
    _remembering,
    _reserving,
    _sandboxes,
    _dashboard,
    _simulating,
    _controller,
    _administering,
)
for _commands in _IN_ORDER:
    app.add_typer(_commands.app)


def main() -> None:
    try:
        _app_for(sys.argv[1:2])(prog_name="gangline")
    except* (GanglineError, OSError) as failures:
        if isinstance(error := first_cause(failures), BrokenPipeError):  # As when `head` has read enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            print(f"error: {printable(_with_remedy(error))}", file=sys.stderr)
    else:
        return
    sys.exit(1)


def _app_for(first_word: list[str]) -> typer.Typer:
    """The controller runs for months, and would keep the parser of every other command in memory."""
    if first_word != ["controller"]:
        return app
    alone = copy.copy(app)
    alone.registered_groups = [e for e in app.registered_groups if e.typer_instance is _controller.app]
    return alone


def _with_remedy(error: BaseException) -> str:
    if "is forbidden: User" in (text := str(error)):
        return f"{text}. Ask an administrator for the namespace's role edit, which includes gangline-user."
    if text == "the server could not find the requested resource" or text.startswith("404 page not found"):
        return "A CRD is missing. An administrator can install it with `gangline manifests`."
    if "https://127.0.0.1:" in text and "nothing listens there" in text:
        return f"{text} If that was a sandbox, `gangline up` starts another."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return text or "The cluster took too long."
