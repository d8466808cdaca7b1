"""The errors that people see."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

INVALID = "InvalidSpec"
"""The reason that a status gives for an `Invalid`."""


class GanglineError(Exception):
    """A failure whose message names the cause well enough to be shown without a traceback."""


class Invalid(GanglineError, ValueError):
    """A value that a user wrote is wrong. `path` says where it stands, as in `spec.replicas`."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.path = path
        self.problem = problem

    def under(self, parent: str) -> "Invalid":
        """The same error, as seen from further out."""
        joint = "." if parent and self.path and not self.path.startswith("[") else ""
        return Invalid(parent + joint + self.path, self.problem)


@contextmanager
def under(parent: str) -> Iterator[None]:
    """The path of an `Invalid` that is raised inside begins with `parent`."""
    try:
        yield
    except Invalid as error:
        raise error.under(parent) from None


def require(holds: object, path: str, problem: str) -> None:
    if not holds:
        raise Invalid(path, problem)


def first_cause(failure: BaseException) -> BaseException:
    """Of errors that task groups have gathered, the one that ended the others."""
    return first_cause(failure.exceptions[0]) if isinstance(failure, BaseExceptionGroup) else failure


def closest(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    by_lower = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=likeness)
    return by_lower[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a word that is not known, if one that is comes close."""
    return f"; did you mean {meant}?" if (meant := closest(word, known)) else ""


def alternatives(word: str, known: Iterable[str]) -> str:
    """As `suggestion`, with its full stop. If none comes close, it names those that there are."""
    names = sorted(known)
    return suggestion(word, names) or (f". Choose from: {some_of(names, 5)}." if names else ".")


def some_of(items: Sequence[str], most: int, joint: str = ", ") -> str:
    """A list that is cut says so."""
    return joint.join([*items[:most], *[f"and {len(items) - most:,} more"] * (len(items) > most)])
