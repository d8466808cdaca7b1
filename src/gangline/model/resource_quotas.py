"""What a namespace's LimitRanges add to pods, and what its ResourceQuotas count of them."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from gangline.model.errors import Invalid
from gangline.model.objects import Object, Wire
from gangline.model.pods import Container, PodSpec, Resources
from gangline.model.quantities import CPU, MEMORY, Amounts, Quantity, amount, amounts, largest, quantity
from gangline.model.selectors import Operator, Requirement

_Quantities = Mapping[str, Quantity]


class _Scope(Wire, frozen=True):
    scope_name: str
    operator: Operator = Operator.EXISTS
    values: tuple[str, ...] = ()


class _ScopeSelector(Wire, frozen=True):
    match_expressions: tuple[_Scope, ...] = ()


class _Spec(Wire, frozen=True):
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _Status(Wire, frozen=True):
    hard: _Quantities = {}
    used: _Quantities = {}


def container_defaults(limit_ranges: Iterable[Object], field: str = "defaultRequest") -> Amounts:
    """With several ranges it is not defined which default wins, so this is the largest."""
    defaults = []
    for limit in (limit for each in limit_ranges for limit in each.spec(dict).get("limits") or ()):
        with contextlib.suppress(Invalid):  # No node could run such a pod, which is then seen on the pod.
            defaults.append(amounts(limit.get(field, {})) if limit.get("type") == "Container" else {})
    return largest(defaults)


def shortage(
    quotas: Iterable[Object], limit_ranges: Sequence[Object], changes: Sequence[tuple[PodSpec, int]]
) -> str:
    """The first quota that so many more, or fewer, of these pods would exceed, as a clause."""
    for quota in quotas:
        spec, status = quota.spec(_Spec), quota.status(_Status)
        scopes = (*map(_Scope, spec.scopes), *spec.scope_selector.match_expressions)
        coming, leaving = Counter[str](), Counter[str]()
        for pod, count in changes:
            with contextlib.suppress(Invalid):
                usage = _usage(pod, limit_ranges if count > 0 else ())
                if all(_in_scope(pod, usage, each) for each in scopes):
                    (coming if count > 0 else leaving).update({k: v * abs(count) for k, v in usage.items()})
        for name in sorted(status.hard.keys() & (+coming).keys()):
            resource = name.removeprefix("requests.").removeprefix("limits.")
            with contextlib.suppress(Invalid):  # A limit too large to read is none.
                hard, used = (amount(resource, each.get(name, 0)) for each in (status.hard, status.used))
                if coming[name] > (free := max(0, hard - used + leaving[name])):
                    needed, left = quantity(resource, coming[name]), quantity(resource, free)
                    return (
                        f"it needs {needed} {name}, and ResourceQuota {quota.metadata.name} would have {left}"
                    )
    return ""


def _usage(pod: PodSpec, limit_ranges: Sequence[Object]) -> dict[str, int]:
    """By each name that a quota may give it."""

    def limited(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(replace(each, resources=Resources(each.resources.limits)) for each in containers)

    requests = pod.requests(container_defaults(limit_ranges))
    parts = {"containers": limited(pod.containers), "init_containers": limited(pod.init_containers)}
    only_limits = replace(pod, **parts, resources=Resources(pod.resources.limits))
    limits = only_limits.requests(container_defaults(limit_ranges, "default"))
    return {
        **{name: value for name, value in requests.items() if "/" not in name},
        **{f"requests.{name}": value for name, value in requests.items()},
        **{f"limits.{name}": value for name, value in limits.items() if "/" not in name},
        "pods": 1,
        "count/pods": 1,
    }


def _in_scope(pod: PodSpec, usage: Amounts, scope: _Scope) -> bool:
    terminating = pod.active_deadline_seconds is not None
    best_effort = not any(
        usage.get(f"{part}.{name}") for part in ("requests", "limits") for name in (CPU, MEMORY)
    )
    affinities = pod.affinity.pod_affinity, pod.affinity.pod_anti_affinity
    terms = (term for each in affinities for term in each.required)
    return {
        "Terminating": terminating,
        "NotTerminating": not terminating,
        "BestEffort": best_effort,
        "NotBestEffort": not best_effort,
        "PriorityClass": Requirement("", scope.operator, scope.values).admits(
            pod.priority_class_name or None
        ),
        "CrossNamespacePodAffinity": any(each.namespaces or each.namespace_selector for each in terms),
    }.get(scope.scope_name, False)
