"""Writes the reference pages that come from Gangline's own code: `make reference`.

What the code does not describe itself is described in `meanings/`.
"""

from pathlib import Path

from docs.generate import commands, crds, keys, metrics, reasons

REFERENCE = Path(__file__).parents[1] / "reference"
_NOTICE = "<!-- Written by `make reference`. Do not edit. -->"


def pages() -> dict[str, str]:
    writers = {"commands": commands, "keys": keys, "reasons": reasons, "metrics": metrics, "crds": crds}
    return {f"{name}.md": "\n\n".join((_NOTICE, *each.page())) + "\n" for name, each in writers.items()}
