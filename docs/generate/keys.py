"""The labels and annotations, from the tables by which Gangline itself checks them."""

import ast
import inspect
from collections.abc import Iterator

from docs.generate.markdown import code, table
from docs.generate.source import attribute_docstrings, meanings
from gangline.lifecycle.pod_sets import GATE
from gangline.model import keys


def page() -> Iterator[str]:
    yield from ("# Annotations and labels", "## Annotations that you write")
    yield (
        "A `gangline.dev/` key that is unknown, in the wrong place or given a wrong value has no effect. "
        "`submit`, `why` and an Event name it."
    )
    yield table(("Annotation", "Goes on", "Meaning"), sorted(_written_by_users()))
    yield "## Kueue's keys"
    yield table(("Key", "Meaning"), ((code(key), meaning) for key, meaning in meanings("keys").items()))
    yield "## Keys that Gangline writes"
    yield f"Each is an annotation unless its row says otherwise. `{GATE}` is Gangline's scheduling gate."
    yield table(("Key", "Meaning"), ((code(key), text) for key, text in keys._WRITTEN_BY_GANGLINE.items()))


def _written_by_users() -> Iterator[tuple[str, str, str]]:
    docstrings = attribute_docstrings(ast.parse(inspect.getsource(keys)).body)
    described = {getattr(keys, name): text for name, text in docstrings.items()}
    for key, place in keys._PLACES.items():
        values = f" Its values are {code(*keys._VALUES[key])}." if key in keys._VALUES else ""
        where = ", ".join(keys._ONLY_ON.get(key, [place.value]))
        yield code(key), where[0].upper() + where[1:], described[key] + values
