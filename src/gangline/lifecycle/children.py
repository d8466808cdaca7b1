"""Children that follow their owner's spec for as long as it lives, as `kubectl apply` would keep them."""

from collections.abc import Iterator, Mapping

import msgspec

from gangline.lifecycle.job import Job
from gangline.model.actions import Create, Delete, Update
from gangline.model.objects import ConfigMap, Manifest, Object, without_nulls
from gangline.model.resources import CONFIG_MAP, SERVICE, Resource

_APPLIED = "gangline.dev/applied"
"""What the owner last asked for, so that a field which it no longer gives is told from another writer's."""


def keep_current(
    job: Job, resource: Resource, bodies: Mapping[str, Manifest]
) -> Iterator[Create | Update | Delete]:
    """The writes after which its children of this type are these, by name. Nothing, once they are."""
    for name, given in bodies.items():
        body = without_nulls({"metadata": {}, **given})
        applied = msgspec.json.encode(body, order="deterministic").decode()
        body["metadata"].setdefault("annotations", {})[_APPLIED] = applied
        body["metadata"].setdefault("labels", {})
        if not (child := job.child(resource, name)):
            yield job.create(resource, name, body)
        elif resource == SERVICE and _is_headless(child.spec(dict)) != _is_headless(body["spec"]):
            yield Delete(resource, child.metadata)  # The API server lets no Service change that.
        elif child.metadata.annotations.get(_APPLIED) != applied:
            yield Update(resource, child.metadata, _patch(child, body))
        elif not _holds(child.spec(dict), body["spec"]):  # Someone else has edited it.
            yield Update(resource, child.metadata, _patch(child, body), can_wait=True)
    if all(job.child(resource, name) for name in bodies):  # One that is renamed serves until then.
        yield from (each for each in job.remove(resource) if each.seen.name not in bodies)


def keep_data(
    job: Job, name: str, data: Mapping[str, str], labels: Mapping[str, str] = {}
) -> Iterator[Create | Update]:
    """The same for a ConfigMap. A kubelet takes a minute to show a change, so that write can wait."""
    if not (stored := job.child(CONFIG_MAP, name)):
        yield job.create(CONFIG_MAP, name, {"data": data}, labels)
    elif isinstance(stored, ConfigMap) and not data.items() <= stored.data.items():
        yield Update(CONFIG_MAP, stored.metadata, {"data": data}, can_wait=True)


def _is_headless(spec: Manifest) -> bool:
    return spec.get("clusterIP") == "None"


def _holds(stored: object, wanted: object) -> bool:
    """The API server adds defaults, also in place of what is empty or zero."""
    match stored, wanted:
        case dict(), dict():
            return all(_holds(stored.get(key), value) for key, value in wanted.items())
        case list(), list():
            return len(stored) == len(wanted) and all(map(_holds, stored, wanted))
    return stored == wanted or not wanted


def _patch(child: Object, body: Manifest) -> Manifest:
    try:
        before = msgspec.json.decode(child.metadata.annotations[_APPLIED], type=dict[str, Manifest])
    except (KeyError, msgspec.DecodeError):
        before = {}
    # A part of the spec, such as a selector, is replaced whole, whoever wrote it.
    parts = {*before.get("spec", ()), *body["spec"]}
    spec = {key: value for key, value in child.spec(dict).items() if key in parts}
    return _replacing({"metadata": before.get("metadata", {}), "spec": spec}, body)


def _replacing(old: Manifest, new: Manifest) -> Manifest:
    """The merge patch from one to the other."""
    patch: Manifest = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        nested = isinstance(value, dict) and isinstance(old.get(key), dict)
        patch[key] = _replacing(old[key], value) if nested else value
    return patch
