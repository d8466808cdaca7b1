"""What the doctor tells."""

from msgspec import Struct


class Finding(Struct, frozen=True):
    problem: str
    remedy: str
    serious: bool = True
    """False if Gangline works as it should all the same."""
