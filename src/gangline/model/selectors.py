"""Matching labels and taints, by Kubernetes' rules."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum

from gangline.model.objects import Wire
from gangline.model.quantities import is_extended, quota_name

Labels = Mapping[str, str]

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"({_NAME})?")
_WHOLE = re.compile(r"[-+]?[0-9]{1,63}")


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"
    GREATER = "Gt"
    LESS = "Lt"


class Requirement(Wire, frozen=True, cache_hash=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def admits(self, value: str | None) -> bool:
        """Whether the key may have this value, `None` being none at all."""
        match self.operator:
            case Operator.IN:
                return value in self.values
            case Operator.NOT_IN:
                return value not in self.values
            case Operator.EXISTS:
                return value is not None
            case Operator.DOES_NOT_EXIST:
                return value is None
        if value is None or len(self.values) != 1 or not all(map(_WHOLE.fullmatch, (value, *self.values))):
            return False
        excess = int(value) - int(self.values[0])
        return excess > 0 if self.operator is Operator.GREATER else excess < 0

    def __str__(self) -> str:
        listed = ",".join(self.values)
        one = len(self.values) == 1
        return {
            Operator.IN: f"{self.key}={listed}" if one else f"{self.key} in({listed})",
            Operator.NOT_IN: f"{self.key}!={listed}" if one else f"{self.key} !in({listed})",
            Operator.EXISTS: f"{self.key} exists()",
            Operator.DOES_NOT_EXIST: f"{self.key} !exists()",
            Operator.GREATER: f"{self.key}>{listed}",
            Operator.LESS: f"{self.key}<{listed}",
        }[self.operator]


Selector = tuple[Requirement, ...]
"""Requirements that must all hold."""


class LabelSelector(Wire, frozen=True):
    match_labels: Labels = {}
    match_expressions: Selector = ()

    @property
    def requirements(self) -> Selector:
        return equal_to(self.match_labels) + self.match_expressions


class Taint(Wire, frozen=True):
    key: str
    effect: str
    value: str = ""

    @property
    def forbids(self) -> bool:
        return self.effect != "PreferNoSchedule"

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


def equal_to(labels: Labels) -> Selector:
    return tuple(Requirement(key, Operator.IN, (value,)) for key, value in sorted(labels.items()))


def matches(selector: Selector, labels: Labels) -> bool:
    for requirement in selector:  # noqa: SIM110  A generator would double the cost of a hot path.
        if not requirement.admits(labels.get(requirement.key)):
            return False
    return True


def untolerated(taints: Iterable[Taint], tolerations: Iterable[Toleration]) -> list[Taint]:
    return [taint for taint in taints if not any(each.tolerates(taint) for each in tolerations)]


def tolerations_for(resources: Iterable[str]) -> tuple[Toleration, ...]:
    """What the ExtendedResourceToleration plug-in, which clouds turn on, gives a pod that asks for these."""
    extended = sorted({quota_name(name) for name in resources if is_extended(name)})
    return tuple(Toleration(name, "Exists", effect="NoSchedule") for name in extended)


def is_label_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    return _VALUE.fullmatch(text) is not None
