"""The `gangline.dev/` labels and annotations that users write, and what to say of one that has no effect."""

from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import islice

from gangline.model.errors import suggestion
from gangline.model.objects import Manifest, Meta, at

NODE_LABELS = "gangline.dev/node-labels"
READY_TIMEOUT = "gangline.dev/ready-timeout-seconds"
HOLD_LIMIT = "gangline.dev/hold-seconds"
MANY_NODES = "gangline.dev/read-write-many"
"""On a claim whose storage serves many nodes although it says `ReadWriteOnce`, which cannot be edited."""
SUSPEND = "gangline.dev/suspend"
"""Stands in for `suspend` on a kind that has none, or whose own the queue uses."""
RESTART = "gangline.dev/restart"
LOG_DIR = "gangline.dev/log-dir"
"""As CLAIM:/PATH, where the job's pods keep their output."""
AFTER = "gangline.dev/after"
UPGRADE = "gangline.dev/upgrade"
STOP_FIRST = "stop-first"
START_FIRST = "start-first"
SPEC_DIGEST = "gangline.dev/spec-digest"
"""Gangline's own, on a child: a digest of what that was made from."""

_MOST_REMARKS = 8
_DEEPEST = 16


class _Place(Enum):
    JOB = "the job's own metadata"
    POD = "a pod template's metadata"
    CLAIM = "a PersistentVolumeClaim"


_PLACES = {
    NODE_LABELS: _Place.POD,
    MANY_NODES: _Place.CLAIM,
    **dict.fromkeys((READY_TIMEOUT, HOLD_LIMIT, SUSPEND, RESTART, LOG_DIR, AFTER, UPGRADE), _Place.JOB),
}
_VALUES = {
    SUSPEND: ("true", "false"),
    MANY_NODES: ("true", "false"),
    RESTART: ("new-pods", "in-place"),
    UPGRADE: (STOP_FIRST, START_FIRST),
}
_ONLY_ON = {
    HOLD_LIMIT: ("AppWrapper",),
    UPGRADE: ("RayService",),
    RESTART: ("PyTorchJob", "TFJob", "JAXJob", "XGBoostJob", "PaddleJob", "JobArray"),
    **{f"gangline.dev/{name}": ("Workload",) for name in ("grant", "priority")},
    **{f"gangline.dev/{name}": ("LocalQueue",) for name in ("line", "closed-until")},
}
_WRITTEN_BY_GANGLINE = {
    f"gangline.dev/{name}"
    for name in (
        *("applied", "attempt", "closed-until", "day", "deadline", "enrolled", "first-rank", "grant"),
        *("history", "job-name", "job-uid", "line", "logs", "min-replicas", "next-serve-config"),
        *("placeholder", "pod-set", "priority", "queue", "rank", "ray-labels", "replicas", "restarts"),
        *("retired", "serve-config", "slot", "spec-digest", "user"),
        *("copy-digest", "copy-of", "dispatch", "gpus", "provisioning-request", "start-gate"),
    )
}


def is_suspended(meta: Meta) -> bool:
    return meta.annotations.get(SUSPEND, "").strip().lower() == "true"


def remarks_on(manifest: Manifest) -> tuple[str, ...]:
    """Each key of ours that is unknown, stands in the wrong place, or has a value that means nothing."""
    return tuple(islice(_remarks(manifest, "", _DEEPEST), _MOST_REMARKS))


def remarks_on_stored(kind: str, meta: Meta, spec: Manifest) -> tuple[str, ...]:
    if not spec and not any(map(_is_ours, (*meta.labels, *meta.annotations))):
        return ()
    metadata = {"labels": meta.labels, "annotations": meta.annotations}
    return remarks_on({"kind": kind, "metadata": metadata, "spec": spec})


def _is_ours(key: str) -> bool:
    return key.lower().startswith(("gangline.", "gangline/"))


def _remarks(value: object, path: str, depth: int) -> Iterator[str]:
    if depth and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _remarks(item, f"{path.rstrip('.')}[{index}].", depth - 1)
    elif depth and isinstance(value, dict):
        for part in ("labels", "annotations"):
            if isinstance(given := at(value, ("metadata", part)), Mapping):
                for key in filter(_is_ours, given):
                    if problem := _problem(key, str(given[key]), part, _places_of(value), value.get("kind")):
                        yield f'{path[:200]}metadata.{part}["{key}"] has no effect: {problem}'
        for key, item in value.items():
            yield from _remarks(item, f"{path}{key}.", depth - 1)


def _places_of(part: Manifest) -> set[_Place]:
    """A plain pod is a job and its own template."""
    if at(part, ("spec", "accessModes")):
        return {_Place.CLAIM}
    if part.get("kind") == "Pod":
        return {_Place.POD, _Place.JOB}
    return {_Place.POD if at(part, ("spec", "containers")) else _Place.JOB}


def _problem(key: str, value: str, part: str, places: set[_Place], kind: object) -> str:
    if kind and kind not in _ONLY_ON.get(key, [kind]):
        return f"it is read only on: {', '.join(_ONLY_ON[key])}."
    if key in _WRITTEN_BY_GANGLINE:
        return ""
    if key not in _PLACES:
        names = (each.partition("/")[2] for each in _PLACES)
        meant = suggestion(key.partition("/")[2], names).replace("mean ", "mean gangline.dev/")
        return f"Gangline has no such key{meant or '.'}"
    if _PLACES[key] not in places or part == "labels":
        return f"it belongs among the annotations of {_PLACES[key].value}."
    if value.strip().lower() not in _VALUES.get(key, [value.strip().lower()]):
        return f'{value[:40]!r} is not "{_VALUES[key][0]}" or "{_VALUES[key][1]}".'
    return f"{value[:40]!r} is not CLAIM:/PATH." if key == LOG_DIR and ":" not in value[1:] else ""
