"""Merge patches and JSON patches. Neither changes what it is given."""

from gangline.kube import ApiError


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = merged(new.get(key), value)
    return new


def patched(old, patch):
    if isinstance(patch, dict):
        return merged(old, patch)
    for operation in patch:
        steps = [each.replace("~1", "/").replace("~0", "~") for each in operation["path"].split("/")[1:]]
        try:
            old = _applied(old, steps, operation)
        except (LookupError, TypeError, ValueError):
            raise ApiError(
                422, "the server rejected our request due to an error in our request", "Invalid"
            ) from None
    return old


def _applied(parent, steps, operation):
    step, *rest = steps
    parent = parent.copy() if isinstance(parent, dict | list) else None
    if isinstance(parent, list):
        step = len(parent) if step == "-" else int(step)
    match operation["op"]:
        case _ if rest:
            parent[step] = _applied(parent[step], rest, operation)
        case "add" if isinstance(parent, list):
            parent.insert(step, operation["value"])
        case "add" | "replace":  # The API server lets `replace` add a key too.
            parent[step] = operation["value"]
        case "remove":
            del parent[step]
        case "test" if parent[step] == operation["value"]:
            pass
        case _:
            raise ValueError(operation)
    return parent
