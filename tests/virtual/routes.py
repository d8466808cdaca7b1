"""The API server's paths: who may use each, and what it does."""

from functools import cache, reduce
from urllib.parse import unquote

from msgspec import Struct

from gangline.kube import ApiError
from gangline.model.resources import ACCESS_REVIEW, POD, ROLE, ROLE_BINDING
from tests.virtual.catalog import CLUSTER_ROLE, CLUSTER_ROLE_BINDING
from tests.virtual.objects import key_of, labels_of, namespace_of, with_condition
from tests.virtual.patches import patched
from tests.virtual.selectors import parsed, selects

_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


class Target(Struct, frozen=True):
    api_version: str
    namespace: str = ""
    plural: str = ""
    name: str = ""
    part: str = ""
    """The subresource."""
    rest: str = ""
    """What follows a pod's `proxy`."""


@cache
def target_of(path):
    root, *parts = map(unquote, path.lstrip("/").split("/"))
    split = 1 if root == "api" else 2
    version, rest, namespace = "/".join(parts[:split]), parts[split:], ""
    if len(rest) > 2 and rest[0] == "namespaces" and rest[2] != "status":
        _, namespace, *rest = rest
    return Target(version, namespace, *rest[:3], rest="/" + "/".join(rest[3:]))


def authorize(server, account, method, target, query):
    """`account` is a ServiceAccount's namespace and name."""
    verb = _VERBS[method]
    if not target.name and method in ("GET", "DELETE"):
        verb = "deletecollection" if method == "DELETE" else "watch" if "watch" in query else "list"
    group, plural = target.api_version.rpartition("/")[0], f"{target.plural}/{target.part}".rstrip("/")
    if not _allows(server, account, verb, group, plural, target.namespace, target.name):
        user = f'User "system:serviceaccount:{":".join(account)}"'
        problem = f'{user} cannot {verb} resource "{plural}" in API group "{group}"'
        raise ApiError(403, f"{target.plural} is forbidden: {problem}", "Forbidden")


def _review(server, spec):
    asked, account = spec["resourceAttributes"], spec["user"].split(":")[2:]
    plural = f"{asked['resource']}/{asked['subresource']}".rstrip("/")
    return _allows(server, account, asked["verb"], asked["group"], plural, asked["namespace"], "")


def _allows(server, account, verb, group, plural, namespace, name):
    subject = {"kind": "ServiceAccount", "namespace": account[0], "name": account[1]}
    bindings = server.all(CLUSTER_ROLE_BINDING) + (server.all(ROLE_BINDING, namespace) if namespace else [])
    for binding in (each for each in bindings if subject in each.get("subjects", ())):
        resource = ROLE if binding["roleRef"]["kind"] == "Role" else CLUSTER_ROLE
        role = server.find(resource, namespace_of(binding), binding["roleRef"]["name"]) or {}
        for rule in role.get("rules", ()):
            if plural in rule["resources"] and group in rule["apiGroups"] and verb in rule["verbs"]:
                if name in rule.get("resourceNames", [name]):
                    return True
    return False


def served_at(server, target):
    served = server.catalog.get(target.api_version, target.plural)
    if not served or (target.part == "status" and not served.has_status):
        raise ApiError(404, "the server could not find the requested resource", "NotFound")
    return served


def discovery(server, api_version):
    if not (found := server.catalog.resources(api_version)):
        raise ApiError(404, "404 page not found")
    return {
        "resources": [
            {"kind": each.kind, "name": each.plural, "namespaced": each.namespaced} for each in found
        ]
    }


def is_selected(stored, target, query):
    return (
        stored is not None
        and target.namespace in ("", namespace_of(stored))
        and selects(parsed(query.get("labelSelector", "")), labels_of(stored))
        and ("fieldSelector" not in query or selects(parsed(query["fieldSelector"]), _fields(stored)))
    )


def answer(server, method, target, query, body):
    """To all but discovery, watches and the proxy."""
    served = served_at(server, target)
    resource, in_version = served.resource, {"apiVersion": target.api_version}
    if target.name or method == "POST":
        return (
            in_version
            | _answer_for_one(server, served, method, target, query, body)
            | (in_version if target.part != "scale" else {})
        )
    items = sorted((each for each in server.all(resource) if is_selected(each, target, query)), key=key_of)
    for each in items if method == "DELETE" else ():
        _delete(server, resource, key_of(each), body or {})
    return {
        "metadata": {"resourceVersion": str(server.version)},
        "items": [each | in_version for each in items],
    }


def _answer_for_one(server, served, method, target, query, body):
    resource, key = served.resource, (target.namespace, target.name)
    options = {"dry_run": query.get("dryRun") == "All", "strict": query.get("fieldValidation") == "Strict"}
    match method, target.part:
        case "GET", "" | "status":
            return server.get(resource, *key)
        case "POST", "" if resource == ACCESS_REVIEW:
            return body | {"status": {"allowed": _review(server, body["spec"])}}
        case "POST", "":
            placed = {"namespace": target.namespace} if target.namespace else {}
            return server.create(resource, patched(body, {"metadata": placed}), **options)
        case "PATCH", "" | "status":
            return server.patch(resource, *key, body, target.part, **options)
        case "PUT", "" | "status":
            return server.replace(resource, *key, body, target.part, **options)
        case "DELETE", "":
            return (
                server.get(resource, *key)
                if options["dry_run"]
                else _delete(server, resource, key, body or {})
            )
        case "POST", "eviction":
            status = server.get(POD, *key)["status"]
            server.set_status(
                POD, *key, with_condition(status, "DisruptionTarget", True, "EvictionByEvictionAPI")
            )
            return server.delete(POD, *key)
        case "GET" | "PATCH", "scale" if served.scale:
            return _scale(server, served, key, body)
    raise ApiError(405, f"the model knows no {method} of {target}", "MethodNotAllowed")


def _delete(server, resource, key, options):
    uid, grace = options.get("preconditions", {}).get("uid"), options.get("gracePeriodSeconds")
    return server.delete(resource, *key, uid, grace, options.get("propagationPolicy", "Background"))


def _scale(server, served, key, patch):
    paths = {name: path.split(".")[1:] for name, path in served.scale.items()}
    if patch:
        nested = reduce(
            lambda value, step: {step: value}, reversed(paths["specReplicasPath"]), patch["spec"]["replicas"]
        )
        server.patch(served.resource, *key, nested)
    stored = server.get(served.resource, *key)
    found = {
        name: reduce(lambda value, step: (value or {}).get(step), path, stored)
        for name, path in paths.items()
    }
    status = {"replicas": found["statusReplicasPath"] or 0, "selector": found.get("labelSelectorPath")}
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "spec": {"replicas": found["specReplicasPath"]},
        "status": status,
    }


def _fields(stored):
    about = stored.get("involvedObject", {})
    return {
        "reason": stored.get("reason"),
        "involvedObject.uid": about.get("uid"),
        "metadata.name": stored["metadata"]["name"],
    }
