"""Jobs as researchers think of them, and the manifests that they come to."""

import base64
import json
import os
import re
import secrets
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import yaml

from gangline import labels
from gangline.api._folder import pack
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, without_nulls
from gangline.model.quantities import amount
from gangline.model.templates import append, verbatim
from gangline.queues.api import PRIORITY_LABEL, QUEUE_LABEL

_RAY_VERSION = "2.61.0"
_WORKDIR = "/tmp/workdir"


@dataclass(kw_only=True)
class Builder(ABC):
    """`cpus`, `memory` and `gpus` are for each worker."""

    name: str = ""
    """By default the kind and five random characters."""
    image: str = ""
    cpus: float | str = 1
    memory: str = "4Gi"
    gpus: int = 0
    queue: str | None = None
    """A LocalQueue."""
    priority: str | None = None
    """A WorkloadPriorityClass."""
    node_labels: labels.NodeLabels | None = None
    env: Mapping[str, object] = field(default_factory=dict)
    secrets: tuple[str, ...] | list[str] = ()
    """Secrets whose keys become variables."""
    volumes: Mapping[str, str] = field(default_factory=dict)
    """Where to mount each PersistentVolumeClaim."""
    shared_memory: str | None = None
    working_dir: str | os.PathLike[str] | None = None
    """A small folder that travels with the job, and in which it starts."""
    pod_template: Mapping[str, Any] = field(default_factory=dict)
    """Merged over every pod's template. Lists merge by name; a container without one is the main one."""

    def __post_init__(self) -> None:
        self.name = self.name or f"{type(self).__name__.lower()}-{secrets.token_hex(3)[:5]}"

    def manifests(self) -> list[Manifest]:
        """The job, after the ConfigMap with its working folder, if any. A mistake raises `ValueError`."""
        self._check()
        tags = {QUEUE_LABEL: self.queue, PRIORITY_LABEL: self.priority}
        api_version, spec = self._spec()
        metadata = {"name": self.name, "labels": {key: value for key, value in tags.items() if value} or None}
        objects = [{"apiVersion": api_version, "kind": self._kind, "metadata": metadata, "spec": spec}]
        if self.working_dir is not None:
            files = {"folder.tar.gz": base64.b64encode(pack(Path(self.working_dir).expanduser())).decode()}
            objects.insert(
                0,
                {
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "metadata": {"name": f"{self.name}-files"},
                    "binaryData": files,
                },
            )
        copy: list[Manifest] = json.loads(json.dumps(without_nulls(objects)))
        return copy

    def to_yaml(self) -> str:
        return str(yaml.safe_dump_all(self.manifests(), sort_keys=False))

    @property
    @abstractmethod
    def _kind(self) -> str: ...

    @abstractmethod
    def _spec(self) -> tuple[str, Manifest]: ...

    def _check(self) -> None:
        if not re.fullmatch(r"[a-z]([-a-z0-9]{0,45}[a-z0-9])?", self.name):
            raise Invalid(
                "name", f"{self.name!r} must be at most 47 lower-case letters, digits and -, from a letter"
            )
        if isinstance(self.secrets, str):
            raise Invalid("secrets", f"give a list of names, as [{self.secrets!r}]")
        _whole("gpus", self.gpus)
        _size("cpus", self.cpus, "cpu")
        for name, size in (("memory", self.memory), ("shared_memory", self.shared_memory or "1Gi")):
            if _size(name, size, "memory") < 2**20:
                raise Invalid(name, f"{size!r} is less than a mebibyte; give a unit, as in '16Gi'")

    def _template(self, container: Manifest, size: Manifest | None = None) -> Manifest:
        """A worker's or, given a `size`, that of a pod which needs no particular node."""
        limits = size or {"cpu": str(self.cpus), "memory": self.memory, "nvidia.com/gpu": self.gpus or None}
        main = {
            **container,
            "resources": {"limits": limits},
            "env": [{"name": key, "value": verbatim(str(value))} for key, value in self.env.items()] or None,
            "envFrom": [{"secretRef": {"name": each}} for each in self.secrets] or None,
        }
        spec: Manifest = {"containers": [main]}

        def mount(name: str, path: str, source: Manifest) -> None:
            append(spec, "volumes", [{"name": name, **source}])
            append(main, "volumeMounts", [{"name": name, "mountPath": path}])

        for index, (claim, path) in enumerate(self.volumes.items()):
            mount(f"claim-{index}", path, {"persistentVolumeClaim": {"claimName": claim}})
        if self.shared_memory:
            mount(
                "shared-memory",
                "/dev/shm",
                {"emptyDir": {"medium": "Memory", "sizeLimit": self.shared_memory}},
            )
        if self.working_dir is not None:
            mount("workdir", _WORKDIR, {"emptyDir": {}})
            main["workingDir"] = _WORKDIR
            append(spec, "volumes", [{"name": "files", "configMap": {"name": f"{self.name}-files"}}])
            unpack = {
                "name": "unpack",
                "image": main["image"],
                "command": ["python", "-m", "tarfile", "-e", "/tmp/files/folder.tar.gz", _WORKDIR],
                "volumeMounts": [
                    {"name": "files", "mountPath": "/tmp/files"},
                    {"name": "workdir", "mountPath": _WORKDIR},
                ],
                "resources": {"limits": {"cpu": limits["cpu"], "memory": limits["memory"]}},
            }
            spec["initContainers"] = [unpack]
        rule = (
            {"annotations": {labels.ANNOTATION: str(self.node_labels)}}
            if self.node_labels and not size
            else None
        )
        merged: Manifest = _merged(without_nulls({"metadata": rule, "spec": spec}), self.pod_template)
        return merged


@dataclass(kw_only=True)
class _Ray(Builder):
    workers: int = 1
    max_workers: int | None = None
    """If given, Ray's autoscaler keeps between `workers` and this many."""
    head_cpus: float | str = 1
    head_memory: str = "4Gi"

    def _cluster(self) -> Manifest:
        autoscaled, image = self.max_workers is not None, self.image or f"rayproject/ray:{_RAY_VERSION}"
        _whole("workers", self.workers)
        _size("head_cpus", self.head_cpus, "cpu")
        _size("head_memory", self.head_memory, "memory")
        if self.max_workers is not None:
            _whole("max_workers", self.max_workers, least=max(self.workers, 1))
        head = self._template(
            {"name": "ray", "image": image}, {"cpu": str(self.head_cpus), "memory": self.head_memory}
        )
        bounds = {"minReplicas": self.workers, "maxReplicas": self.max_workers} if autoscaled else {}
        group = {
            "groupName": "workers",
            "replicas": self.workers,
            **bounds,
            "template": self._template({"name": "ray", "image": image}),
        }
        alone = not (self.workers or autoscaled)
        return {
            "rayVersion": None if self.image else _RAY_VERSION,
            "enableInTreeAutoscaling": autoscaled or None,
            # Tasks are kept off the head, where they would starve the cluster's own processes.
            "headGroupSpec": {"rayStartParams": {} if alone else {"num-cpus": "0"}, "template": head},
            "workerGroupSpecs": None if alone else [group],
        }


@dataclass(kw_only=True)
class RayCluster(_Ray):
    """A Ray cluster that runs until it is cancelled."""

    _kind = "RayCluster"

    def _spec(self) -> tuple[str, Manifest]:
        return "ray.io/v1", self._cluster()


@dataclass
class RayJob(_Ray):
    """A shell command, run on a Ray cluster that is made for it and removed afterwards."""

    entrypoint: str
    _: KW_ONLY
    retries: int = 0
    time_limit: timedelta | float | None = None
    """Seconds for each attempt. Time in a queue does not count."""

    _kind = "RayJob"

    def _spec(self) -> tuple[str, Manifest]:
        return "ray.io/v1", {
            "entrypoint": self.entrypoint,
            "shutdownAfterJobFinishes": True,
            "backoffLimit": _whole("retries", self.retries),
            "activeDeadlineSeconds": _seconds(self.time_limit),
            "rayClusterSpec": self._cluster(),
        }


@dataclass
class PyTorchJob(Builder):
    """A script and its arguments, run by `torchrun` on `workers` pods, with a process for each GPU."""

    script: str
    _: KW_ONLY
    workers: int = 1
    min_workers: int | None = None
    """If given, the job is elastic: it starts with this many, and grows to `workers` as room appears."""
    retries: int = 0
    time_limit: timedelta | float | None = None

    _kind = "PyTorchJob"

    def _spec(self) -> tuple[str, Manifest]:
        words = shlex.split(self.script)
        if not words or re.fullmatch(r"python[\d.]*|torchrun", words[0]):
            raise Invalid("script", "give what would follow torchrun, as in 'train.py --epochs 3'")
        image = self.image or "pytorch/pytorch:latest"
        template = self._template(
            {"name": "pytorch", "image": image, "command": ["torchrun", *map(verbatim, words)]}
        )
        counts, elastic = {"Master": 1, "Worker": _whole("workers", self.workers, least=1) - 1}, None
        if self.min_workers is not None:
            _whole("workers", self.workers, least=_whole("min_workers", self.min_workers, least=1))
            # Each change of size is a restart to torchrun.
            counts, elastic = (
                {"Worker": self.workers},
                {"minReplicas": self.min_workers, "maxReplicas": self.workers, "maxRestarts": 100},
            )
        policy = "OnFailure" if _whole("retries", self.retries) else "Never"
        return "kubeflow.org/v1", {
            "nprocPerNode": str(self.gpus or 1),
            "elasticPolicy": elastic,
            # A restart in place need only reach the limit to end the job.
            "runPolicy": {
                "backoffLimit": self.retries and self.retries + 1,
                "activeDeadlineSeconds": _seconds(self.time_limit),
                "cleanPodPolicy": "Running",
            },
            "pytorchReplicaSpecs": {
                role: {"replicas": count, "restartPolicy": policy, "template": template}
                for role, count in counts.items()
                if count
            },
        }


def _whole(name: str, value: int, least: int = 0) -> int:
    if not isinstance(value, int) or value < least:
        raise Invalid(name, f"{value!r} is not a whole number of at least {least}")
    return value


def _size(name: str, value: float | str, resource: str) -> int:
    try:
        return amount(resource, value)
    except Invalid as error:
        raise Invalid(name, error.problem) from None


def _seconds(limit: timedelta | float | None) -> int | None:
    seconds = limit.total_seconds() if isinstance(limit, timedelta) else limit
    if seconds is not None and not (isinstance(seconds, int | float) and 1 <= seconds < 2**31):
        raise Invalid("time_limit", f"{limit!r} is not a number of seconds, or a timedelta, of at least 1")
    return None if seconds is None else round(seconds)


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, Mapping):
        return {**base, **{key: _merged(base.get(key), value) for key, value in over.items()}}
    if (
        isinstance(base, list)
        and isinstance(over, list)
        and all(isinstance(each, dict) for each in (*base, *over))
    ):
        merged = list(base)
        for entry in over:
            name = entry.get("name", base[0].get("name"))
            index = next(
                (index for index, each in enumerate(merged) if name and each.get("name") == name), len(merged)
            )
            merged[index : index + 1] = [_merged(merged[index], entry) if index < len(merged) else entry]
        return merged
    return over
