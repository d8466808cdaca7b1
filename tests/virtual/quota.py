"""ResourceQuotas: what each object is charged, the refusal, and the status."""

from collections import Counter

from gangline.model.resources import POD, RESOURCE_QUOTA
from tests.virtual.admission import Forbidden
from tests.virtual.objects import has_ended, key_of, name_of, namespace_of
from tests.virtual.quantities import amounts, demand_of, spelled
from tests.virtual.selectors import selects

_ONE = 1000
_MUST_BE_GIVEN = {f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")}


def check(server, resource, new):
    """Raises `Forbidden`."""
    for quota in server.all(RESOURCE_QUOTA, namespace_of(new)) if resource.namespaced else ():
        given = quota.get("spec", {}).get("hard", {})
        if resource == POD and _in_scope(quota, new):
            _require_sizes(quota, new["spec"], sorted(given.keys() & _MUST_BE_GIVEN))
        hard, wanted, used = amounts(given), _charge(quota, resource, new), _used(server, quota)
        if over := sorted(name for name in hard if wanted[name] and used[name] + wanted[name] > hard[name]):
            requested, taken, limited = (
                ",".join(f"{name}={_spelled(name, each[name])}" for name in over)
                for each in (wanted, used, hard)
            )
            raise Forbidden(
                f"exceeded quota: {name_of(quota)}, requested: {requested}, used: {taken}, limited: {limited}"
            )


def refresh_statuses(server, namespace):
    for quota in server.all(RESOURCE_QUOTA, namespace):
        hard, used = quota.get("spec", {}).get("hard", {}), _used(server, quota)
        status = {"hard": hard, "used": {name: _spelled(name, used[name]) for name in hard}}
        server.set_status(RESOURCE_QUOTA, *key_of(quota), status)


def _spelled(name, amount):
    return spelled(amount, binary=name.endswith(("memory", "storage")))


def _require_sizes(quota, spec, names):
    missing = []
    for name in names:
        side, _, resource = name.rpartition(".")
        containers = (*spec["containers"], *spec.get("initContainers", ()))
        if lacking := [
            each["name"]
            for each in containers
            if resource not in each["resources"].get(side or "requests", ())
        ]:
            missing.append(f"{name} for: {','.join(sorted(lacking))}")
    if missing:
        raise Forbidden(f"failed quota: {name_of(quota)}: must specify {'; '.join(missing)}")


def _used(server, quota):
    return sum((_charge(quota, *each) for each in server.everything(namespace_of(quota))), Counter())


def _charge(quota, resource, stored):
    if resource != POD:
        scoped = quota.get("spec", {}).keys() & {"scopes", "scopeSelector"}
        return Counter() if scoped else Counter({f"count/{resource}": _ONE, str(resource): _ONE})
    if not _in_scope(quota, stored):
        return Counter()
    charge = Counter({"count/pods": _ONE})
    if not has_ended(stored):
        charge["pods"] = _ONE
        for side in ("requests", "limits"):
            for name, amount in demand_of(stored["spec"], side).items():
                if side == "requests" or "/" not in name:
                    charge[f"{side}.{name}"] = amount
                if side == "requests" and "/" not in name:
                    charge[name] = amount
    return charge


def _in_scope(quota, pod):
    spec, demand = quota.get("spec", {}), demand_of(pod["spec"])
    scopes = {
        "Terminating" if "activeDeadlineSeconds" in pod["spec"] else "NotTerminating": "",
        "NotBestEffort" if demand["cpu"] or demand["memory"] else "BestEffort": "",
        "PriorityClass": pod["spec"].get("priorityClassName"),
    }
    wanted = [{"key": each, "operator": "Exists"} for each in spec.get("scopes", ())]
    wanted += [
        each | {"key": each["scopeName"]}
        for each in spec.get("scopeSelector", {}).get("matchExpressions", ())
    ]
    return selects({"matchExpressions": wanted}, scopes)
