"""Label selectors, node selectors and tolerations, with none of the controller's own code."""

import re
from functools import cache

from tests.virtual.objects import labels_of, name_of

_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


@cache
def parsed(text):
    """A query's `labelSelector`, in the form that objects hold."""
    expressions = []
    for part in re.findall(r"(?:[^,(]|\([^)]*\))+", text):
        negated, key, operator, values = re.fullmatch(
            r"\s*(!?)([\w./-]+)\s*(?:(==?|!=|in|notin|[<>])\s*\(?([^)]*)\)?)?\s*", part
        ).groups("")
        operator = _OPERATORS.get(operator, "DoesNotExist" if negated else "Exists")
        expressions.append({"key": key, "operator": operator, "values": re.split(r"\s*,\s*", values)})
    return {"matchExpressions": expressions}


def selects(selector, labels):
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= labels.items()
        and all(_meets(each, labels) for each in selector.get("matchExpressions", ()))
    )


def _meets(expression, labels):
    value, values = labels.get(expression.get("key")), expression.get("values", ())
    match expression.get("operator"):
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" as operator if all(re.fullmatch(r"-?\d+", each or "") for each in (value, *values)):
            return all(
                int(value) > int(each) if operator == "Gt" else int(value) < int(each) for each in values
            )
    return False


def required(spec, affinity):
    """What a pod's spec requires under one kind of affinity, or None."""
    return spec.get("affinity", {}).get(affinity, {}).get("requiredDuringSchedulingIgnoredDuringExecution")


def node_terms(spec):
    return (required(spec, "nodeAffinity") or {}).get("nodeSelectorTerms", [])


def allows_node(spec, node):
    labels, fields = labels_of(node), {"metadata.name": name_of(node)}

    def met(term):
        return (
            term
            and selects(term, labels)
            and all(_meets(each, fields) for each in term.get("matchFields", ()))
        )

    terms = node_terms(spec)
    return spec.get("nodeSelector", {}).items() <= labels.items() and (not terms or any(map(met, terms)))


def tolerates(spec, taint):
    return any(
        each.get("key") in (None, "", taint["key"])
        and each.get("effect") in (None, "", taint["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in spec.get("tolerations", ())
    )
