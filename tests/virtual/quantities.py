"""Quantities, and what a pod asks for, with none of the controller's own arithmetic."""

import math
import re
from collections import Counter
from fractions import Fraction
from functools import cache

FORM = r"^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$"

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)}
_UNITS = _BINARY | _DECIMAL
_LARGEST_EXPONENT = 400


@cache
def millis(quantity):
    """In thousandths, rounded up. Raises `ValueError`."""
    parts = re.fullmatch(
        r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+)|(\w*))", str(quantity).strip(), re.ASCII
    )
    if not parts or (parts[3] or "") not in _UNITS:
        raise ValueError(f"quantities must match the regular expression '{FORM}'")
    exponent = max(-_LARGEST_EXPONENT, min(int(parts[2] or 0), _LARGEST_EXPONENT))
    return math.ceil(Fraction(parts[1]) * Fraction(10) ** exponent * _UNITS[parts[3] or ""] * 1000)


def spelled(amount, binary=False):
    """Thousandths, in the shortest form that loses nothing."""
    for suffix, size in reversed([*_DECIMAL.items(), *(_BINARY.items() if binary else ())]):
        if amount and amount % (size * 1000) == 0 and (size <= 1 or (suffix in _BINARY) == binary):
            return f"{amount // (size * 1000)}{suffix}"
    return "0"


def canonical(quantity):
    return spelled(millis(quantity), str(quantity).endswith("i"))


def amounts(quantities):
    return Counter({name: millis(each) for name, each in quantities.items()})


def demand_of(spec, side="requests"):
    """A pod's effective requests or limits, in thousandths."""

    def of(container):
        return amounts(container.get("resources", {}).get(side, {}))

    sidecars, peak = Counter(), Counter()
    for each in spec.get("initContainers", ()):
        peak |= sidecars + of(each)
        if each.get("restartPolicy") == "Always":
            sidecars += of(each)
    containers = sum(map(of, spec["containers"]), sidecars) | peak
    return Counter({**containers, **of(spec)}) + amounts(spec.get("overhead", {}))
