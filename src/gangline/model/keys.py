"""The `gangline.dev/` labels and annotations that users write, and what to say of one that has no effect."""

from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import islice

from gangline.model.errors import suggestion
from gangline.model.objects import Manifest, Meta, at

NODE_LABELS = "gangline.dev/node-labels"
"""A label rule: which nodes the pods may use, and which of them they prefer."""
READY_TIMEOUT = "gangline.dev/ready-timeout-seconds"
"""How long this job's gang may take to become whole, in place of the controller's `--ready-timeout`."""
HOLD_LIMIT = "gangline.dev/hold-seconds"
"""How long a wrapper's other items may run on once its tracked items are done."""
MANY_NODES = "gangline.dev/read-write-many"
"""Says that the storage serves many nodes although the claim says `ReadWriteOnce`, which cannot be edited."""
SUSPEND = "gangline.dev/suspend"
"""Suspends any kind, even one that has no field `suspend`, or whose own the queue uses."""
RESTART = "gangline.dev/restart"
"""With `new-pods`, a failure under `OnFailure` starts the gang again, and restarts nothing in place."""
LOG_DIR = "gangline.dev/log-dir"
"""As CLAIM:/PATH, where the job's pods keep their output. `--log-dir` sets it, and has them do so."""
AFTER = "gangline.dev/after"
"""Jobs of its namespace that must end first, with commas, each as `[KIND/]NAME[:succeeded|failed|ended]`."""
UPGRADE = "gangline.dev/upgrade"
"""With `stop-first`, the old cluster is stopped for the new one if there is no room for both."""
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
    "gangline.dev/applied": "On a Service, route or NetworkPolicy: what its owner last asked for.",
    "gangline.dev/attempt": "On a RayJob's children: the attempt for which they were made.",
    "gangline.dev/closed-until": "On a LocalQueue: until when GPU pods that have no gate are refused.",
    "gangline.dev/copy-digest": "On a job's copy on a worker: a digest of what it was made from.",
    "gangline.dev/copy-of": "A label on a job's copy on a worker: the UID of the manager's job.",
    "gangline.dev/day": "A label on a JobRecord or a Usage: its day in UTC, as 20270301.",
    "gangline.dev/deadline": "On a pod: the end of its job's time, in Unix seconds.",
    "gangline.dev/dispatch": "A finalizer that keeps a copy until the manager has seen its end.",
    "gangline.dev/enrolled": "A label on a pod that was there before the job that counts it.",
    "gangline.dev/first-rank": "On the pods of one of a JobSet's Jobs: the rank of that Job's index 0.",
    "gangline.dev/gpus": "On a MultiKueueCluster: its GPUs, as FREE/ALL.",
    "gangline.dev/grant": "On a Workload: the job's record.",
    "gangline.dev/history": "A finalizer that keeps a Workload until its job's end is in history.",
    "gangline.dev/job-name": "A label on a JobRecord: the job's name.",
    "gangline.dev/job-uid": "A label on every child: the UID of the job that holds the grant.",
    "gangline.dev/line": "On a LocalQueue: its use, its quota and its jobs' places.",
    "gangline.dev/logs": "On a pod: the container whose output is the job's own.",
    "gangline.dev/min-replicas": "On a service's cluster: the spec's minimums, while an upgrade sets others.",
    "gangline.dev/next-serve-config": "On a service's cluster: the Serve config that it is being sent.",
    "gangline.dev/placeholder": "A label on a pod that asks a node autoscaler for a node.",
    "gangline.dev/pod-set": "A label on a pod: which of its job's pod sets it is in.",
    "gangline.dev/priority": "On a Workload: the priority that Gangline last wrote, to tell an edit by.",
    "gangline.dev/provisioning-request": "On a PodTemplate: the ProvisioningRequest that it was made for.",
    "gangline.dev/queue": "A label on a JobRecord: the job's LocalQueue.",
    "gangline.dev/rank": "On a pod: its rank, as `--rank` takes it.",
    "gangline.dev/ray-labels": "On a Ray pod: the node labels that Ray is told.",
    "gangline.dev/replicas": "On a training pod: the numbers of replicas that it was told.",
    "gangline.dev/restarts": "On an MPIJob's launcher Job: how often the gang had started again.",
    "gangline.dev/retired": "On a service's old cluster: when it was retired.",
    "gangline.dev/serve-config": "On a service's cluster: the last Serve config that it accepted.",
    "gangline.dev/slot": "On a pod: its slot, queue and flavors, in case its Workload goes first.",
    "gangline.dev/spec-digest": "On a child: a digest of what it was made from.",
    "gangline.dev/start-gate": "On a job's copy on a worker: keep its room, and make no pod yet.",
    "gangline.dev/user": "On a job and its children: who submitted it.",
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
