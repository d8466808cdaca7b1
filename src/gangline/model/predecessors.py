"""The annotation by which a job waits for others to end: `NAME[:succeeded|failed|ended], ...`."""

import re

from msgspec import Struct

from gangline.model.errors import Invalid, suggestion

_ENDINGS = {"succeeded": True, "failed": False, "ended": None}
_NAME = re.compile(r"(?:([a-z]+)/)?([a-z0-9][-.a-z0-9]{0,252})")
_MOST = 100


class After(Struct, frozen=True):
    kind: str
    """In lower case, if given."""
    name: str
    succeeded: bool | None
    """How it must end, or None for either way."""

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}".lstrip("/")


def read_after(text: str, path: str) -> list[After]:
    """Raises `Invalid`."""
    entries = re.findall(r"[^,;\s]+", re.sub(r"\s*:\s*", ":", text[:30_000]))
    if len(entries) > _MOST:
        raise Invalid(path, f"names more than {_MOST} jobs; make those an array, and name that")
    found = []
    for entry in entries:
        name, colon, ending = entry.lower().partition(":")
        if not (named := _NAME.fullmatch(name)):
            raise Invalid(path, f"{entry[:80]!r} does not begin with a job's name")
        if colon and ending not in _ENDINGS:
            meant = suggestion(ending, _ENDINGS) or "."
            raise Invalid(
                path, f"{entry[:80]!r} must end in :succeeded, :failed or :ended{meant}".rstrip(".")
            )
        found.append(After(named[1] or "", named[2], _ENDINGS.get(ending, True)))
    return found
