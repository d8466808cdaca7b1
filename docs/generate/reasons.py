"""The reasons. Each is given where it arises, so a test searches the source for words of their form."""

from collections.abc import Iterator

from docs.generate.markdown import code, table
from docs.generate.source import meanings


def page() -> Iterator[str]:
    yield "# Reasons"
    yield (
        "A reason is the one word that `gangline queue`, a status, an Event or a metric gives for what has "
        "happened. Its message names the pod, field or quota. "
        "[Why a job waits](../jobs/why.md) shows how to ask."
    )
    for title, section in meanings("reasons").items():
        yield f"## {title}"
        rows = [(code(*names.split()), *cells.split(" => ")) for names, cells in section.items()]
        yield table(("Reason", "Meaning", "What ends it")[: len(rows[0])], rows)
