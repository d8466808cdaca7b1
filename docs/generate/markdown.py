from collections.abc import Iterable, Sequence


def code(*words: str) -> str:
    return ", ".join(f"`{word}`" for word in words)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join((_row(headings), "|---" * len(headings) + "|", *map(_row, rows)))


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
