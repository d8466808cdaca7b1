"""Label rules: which nodes a pod may use, and which of those it prefers.

    NodeLabels([{"gpu_type": "A100"}, {"gpu_type": In("T4", "L4")}], soft={"spot": "!true"})

`hard` and `soft` are each a map, whose keys must all hold, or an ordered list of maps as alternatives.
"""

import importlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from gangline.model.documents import parse_documents
from gangline.model.errors import Invalid, under
from gangline.model.keys import NODE_LABELS
from gangline.model.selectors import Operator, Requirement, Selector, is_label_key, is_label_value

__all__ = ["DoesNotExist", "Exists", "In", "NodeLabels", "NotIn"]

ANNOTATION = NODE_LABELS
MAX_ALTERNATIVES = 32
MAX_KEYS = 64

# Messages go into a status, so what they quote is cut short.
_SHOWN = 80
_LONGEST_KEY = 317

_FORMS = "write v, !v, in(a,b), !in(a,b), exists() or !exists()"
_EXAMPLE = '{"hard": {"gpu_type": "in(A100,H100)"}, "soft": {"spot": "!true"}}'
_CALL = re.compile(r"(!?)\s*(?:([a-z]+)\s*)?\((.*)\)", re.IGNORECASE | re.DOTALL)


class _Test:
    _operator: ClassVar[Operator]

    def __init__(self, *values: str) -> None:
        self._values = values

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._values))})"


class In(_Test):
    """The node has the key, with one of these values."""

    _operator = Operator.IN


class NotIn(_Test):
    """The node lacks the key, or has it with none of these values."""

    _operator = Operator.NOT_IN


class Exists(_Test):
    """The node has the key."""

    _operator = Operator.EXISTS


class DoesNotExist(_Test):
    """The node lacks the key."""

    _operator = Operator.DOES_NOT_EXIST


_Map = Mapping[str, str | _Test]
_TESTS = {"in": In, "!in": NotIn, "exists": Exists, "!exists": DoesNotExist}


class NodeLabels:
    """A label rule. `str(rule)` is the value of the `gangline.dev/node-labels` annotation.

    A mistake raises `ValueError`, naming its place and the right form.
    """

    def __init__(self, hard: _Map | Sequence[_Map] | None, soft: _Map | Sequence[_Map] | None = None) -> None:
        self._hard = _alternatives(hard, "hard")
        self._soft = _alternatives(soft, "soft")

    @classmethod
    def parse(cls, text: str) -> "NodeLabels":
        """Read the annotation's value, which is JSON or YAML."""
        try:
            documents = parse_documents(text, verbatim=True)
        except Invalid as error:
            raise Invalid("", f"{error}; quote values that hold ! or a comma, as in {_EXAMPLE}") from None
        match documents:
            case [dict() as rule]:
                if stray := sorted(rule.keys() - {"hard", "soft"}):
                    raise Invalid(
                        stray[0][:_SHOWN], f"a rule has only the keys hard and soft, as in {_EXAMPLE}"
                    )
                return cls(rule.get("hard"), rule.get("soft"))
        raise Invalid("", f"a rule is one map, as in {_EXAMPLE}")

    def ray_options(self) -> dict[str, Any]:
        """The same rule for a Ray task or actor: `MyActor.options(**rule.ray_options())`."""
        existence = [each for selector in self._hard + self._soft for each in selector if not each.values]
        if existence and len(self._hard) <= 1 and len(self._soft) <= 1:
            return {"scheduling_strategy": self.ray_strategy()}
        if existence:
            raise Invalid(
                existence[0].key, "Ray cannot test for a key's existence among alternatives; use in()"
            )
        # Ray's selectors have no soft part, so each preference becomes an earlier, narrower alternative.
        merged = (_both(hard, soft) for hard in self._hard or ((),) for soft in (*self._soft, ()))
        first, *rest = [_written(selector) for selector in dict.fromkeys(merged) if selector is not None]
        fallbacks = {"fallback_strategy": [{"label_selector": each} for each in rest]} if rest else {}
        return {"label_selector": first, **fallbacks}

    def ray_strategy(self) -> Any:
        """The rule as Ray's `NodeLabelSchedulingStrategy`, which has no alternatives."""
        for part, alternatives in (("hard", self._hard), ("soft", self._soft)):
            if len(alternatives) > 1:
                keys = ", ".join(each.key for each in alternatives[1])
                problem = f"Ray's strategy class takes no alternatives ({keys}); use ray_options()"
                raise Invalid(f"{part}[1]", problem)
        ray = importlib.import_module("ray.util.scheduling_strategies")  # Only its callers need Ray.
        hard, soft = (
            {each.key: getattr(ray, each.operator)(*each.values) for selector in part for each in selector}
            for part in (self._hard, self._soft)
        )
        return ray.NodeLabelSchedulingStrategy(hard, soft=soft)

    def __str__(self) -> str:
        parts = {"hard": self._hard, "soft": self._soft}
        return json.dumps({name: list(map(_written, part)) for name, part in parts.items() if part})

    def __repr__(self) -> str:
        return f"NodeLabels.parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeLabels) and selectors(self) == selectors(other)

    def __hash__(self) -> int:
        return hash(selectors(self))


def selectors(rule: NodeLabels) -> tuple[tuple[Selector, ...], tuple[Selector, ...]]:
    """The hard and the soft alternatives, in the form that placement reads."""
    return rule._hard, rule._soft


def _alternatives(given: object, part: str) -> tuple[Selector, ...]:
    match given:
        case None:
            return ()
        case Mapping():
            return (_selector(given, part),) if given else ()
        case [*alternatives] if len(alternatives) <= MAX_ALTERNATIVES:
            return tuple(_selector(each, f"{part}[{index}]") for index, each in enumerate(alternatives))
        case [*alternatives]:
            raise Invalid(part, f"has {len(alternatives)} alternatives, and the limit is {MAX_ALTERNATIVES}")
    raise Invalid(part, 'must be a map or a list of maps, as in [{"gpu_type": "A100"}, {"gpu_type": "T4"}]')


def _selector(given: object, path: str) -> Selector:
    if not isinstance(given, Mapping):
        raise Invalid(path, 'must be a map from key to value, as in {"gpu_type": "A100"}')
    if len(given) > MAX_KEYS:
        raise Invalid(path, f"has {len(given)} keys, and the limit is {MAX_KEYS}")
    found: dict[str, Requirement] = {}
    for key, value in given.items():
        with under(f"{path}[{json.dumps(str(key)[:_LONGEST_KEY])}]"):
            requirement = _requirement(key, value)
            if found.setdefault(requirement.key, requirement) is not requirement:
                raise Invalid("", "the key is given twice")
    return tuple(found[key] for key in sorted(found))


def _requirement(key: object, value: object) -> Requirement:
    if not isinstance(key, str) or not is_label_key(key.strip()):
        raise Invalid("", "not a label key, which is a name such as gpu_type or example.com/gpu-type")
    test = _parse(value) if isinstance(value, str) else value
    if not isinstance(test, _Test):
        raise Invalid("", f"{_shown(value)} is not text or an operator; {_FORMS}")
    takes_values = isinstance(test, In | NotIn)
    if takes_values and not test._values:
        raise Invalid("", "in() needs a value, as in(a,b)")
    if test._values and not takes_values:
        raise Invalid("", "exists() takes no value; write exists(), or in(a,b)")
    lone_match = isinstance(test, In) and len(test._values) == 1  # The only place for an empty value.
    for position, each in enumerate(test._values, 1):
        if not isinstance(each, str) or not is_label_value(each) or (not each and not lone_match):
            form = "a label value is text of up to 63 letters, digits, '-', '_' or '.'"
            raise Invalid("", f"value {position} is {_shown(each)}, but {form}; {_FORMS}")
    return Requirement(key.strip(), test._operator, tuple(dict.fromkeys(test._values)))


def _parse(text: str) -> _Test:
    text = text.strip()
    if call := _CALL.fullmatch(text):
        negation, name, arguments = call.groups("")
        if not (test := _TESTS.get(negation + name.lower())):
            raise Invalid("", f"{name[:_SHOWN]}() is not an operator; {_FORMS}")
        return test(*(each.strip() for each in arguments.split(","))) if arguments.strip() else test()
    if "(" in text and ")" not in text:
        raise Invalid("", f'{_shown(text)} lacks its closing bracket; write "in(a,b)", with the quotes')
    if text == "!":
        raise Invalid("", "! needs a value, as in !true")
    return NotIn(text[1:].strip()) if text.startswith("!") else In(text)


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def _written(selector: Selector) -> dict[str, str]:
    written = {}
    for each in selector:
        negation = "!" if each.operator in (Operator.NOT_IN, Operator.DOES_NOT_EXIST) else ""
        match each.values:
            case ():
                written[each.key] = f"{negation}exists()"
            case (value,):
                written[each.key] = negation + value
            case values:
                written[each.key] = f"{negation}in({','.join(values)})"
    return written


def _both(first: Selector, second: Selector) -> Selector | None:
    """One test a key that holds where both selectors do, or `None` if they contradict each other."""
    merged = {each.key: each for each in first}
    for new in second:
        old = merged.setdefault(new.key, new)
        values = tuple(dict.fromkeys(old.values + new.values))
        if old.operator is new.operator is Operator.NOT_IN:
            merged[new.key] = Requirement(new.key, Operator.NOT_IN, values)
        elif shared := tuple(value for value in values if old.admits(value) and new.admits(value)):
            merged[new.key] = Requirement(new.key, Operator.IN, shared)
        else:
            return None
    return tuple(merged.values())
