"""What all builders share: their arguments, and the manifests around a job's spec."""

import json
import os
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Any, Self

from gangline.client.claims import ClaimPath
from gangline.kinds.array import api as arrays
from gangline.labels import NodeLabels
from gangline.launch.cargo import Cargo
from gangline.launch.folder import Folder
from gangline.launch.project import Project
from gangline.launch.values import claim_name, requirements_in, size, whole
from gangline.model.documents import to_yaml
from gangline.model.durations import Duration, seconds
from gangline.model.errors import GanglineError, Invalid, under
from gangline.model.keys import AFTER, LOG_DIR, NODE_LABELS
from gangline.model.names import random_name
from gangline.model.objects import Manifest, without_nulls
from gangline.model.predecessors import read_after
from gangline.model.resources import Resource
from gangline.model.selectors import is_label_key, is_label_value
from gangline.model.templates import append, merged_over, verbatim
from gangline.queues.api import PRIORITY_LABEL, QUEUE_LABEL

_CPUS_PER_GPU = 2
_GIBIBYTES_PER_GPU = 8
_EXTRA_GRACE_SECONDS = 5
"""Added to a program's grace, so that it is `torchrun` that ends it, and says so."""


@dataclass(kw_only=True)
class Builder(ABC):
    """`cpus`, `memory` and `gpus` are for each worker. What is not given comes from `[tool.gangline]`."""

    name: str = ""
    """By default the kind and five random characters."""
    image: str = ""
    cpus: float | str = 0
    """By default 1, or 2 for each GPU."""
    memory: str = ""
    """By default 4Gi, or 8Gi for each GPU."""
    gpus: int = 0
    queue: str | None = None
    """A LocalQueue."""
    priority: str | None = None
    """A WorkloadPriorityClass."""
    node_labels: NodeLabels | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, object] = field(default_factory=dict)
    secrets: Sequence[str] = ()
    """Secrets whose keys become variables."""
    volumes: Mapping[str, str] = field(default_factory=dict)
    """Where to mount each PersistentVolumeClaim."""
    shared_memory: str | None = None
    working_dir: str | os.PathLike[str] | None = None
    """A folder that travels with the job, and in which it starts."""
    exclude: Sequence[str] = ()
    """What stays behind, as in a `.gitignore`."""
    stage: str | None = None
    """The claim through which a large folder travels."""
    pip: Sequence[str] | str | os.PathLike[str] = ()
    """Packages, or a requirements file."""
    grace: Duration | None = None
    """How long its program has to save, once it is told to stop."""
    after: str | Sequence[str] = ()
    """Jobs that must end first, each as NAME[:succeeded|failed|ended]."""
    pod_template: Mapping[str, Any] = field(default_factory=dict)
    """Merged over every pod's template. Lists merge by name; a container without one is the main one."""

    def __new__(cls, *_: object, **given: object) -> Self:
        """Only here can an argument that was left out be told from one that was given its default."""
        builder = super().__new__(cls)
        builder.__dict__["_given"] = set(given)
        return builder

    def __post_init__(self) -> None:
        project, given, inherited = Project.here(), self.__dict__["_given"], set()
        for name in (each.name for each in fields(self) if each.name in project.defaults):
            value, default = getattr(self, name), project.defaults[name]
            if name not in given:
                inherited.add(name)
                setattr(self, name, default)
            elif isinstance(value, Mapping) and value:
                setattr(self, name, merged_over(default, value))
            elif name in ("exclude", "secrets") and value and not isinstance(value, str):
                setattr(self, name, [*default, *value])
        self.name = self.name or random_name(f"{self._stem}-")
        try:
            gpus = whole("gpus", self.gpus)
            self.cpus = self.cpus if "cpus" in given | inherited else _CPUS_PER_GPU * gpus or 1
            self.memory = self.memory or f"{_GIBIBYTES_PER_GPU * gpus or 4}Gi"
            self._check()
        except Invalid as error:
            raise (
                Invalid(str(project.file), f"tool.gangline.{error}") if error.path in inherited else error
            ) from None

    def manifests(self) -> list[Manifest]:
        """The job, after the ConfigMap with its files, if it has any."""
        if (cargo := self.cargo()).staged:
            warnings.warn(
                f"These need the folder at {cargo.staged}, where only submit puts it.", stacklevel=2
            )
        return self.manifests_with(cargo)

    def to_yaml(self) -> str:
        return to_yaml(*self.manifests())

    # For Gangline's own use.

    def cargo(self) -> Cargo:
        self._check()
        place = None if self.working_dir is None else Path(self.working_dir).expanduser()
        folder = Folder(place, self.exclude, bool(self.stage)) if place else None
        parts = self._requirements(), self._log_dir(), self.grace is not None
        return Cargo(self.name, self.volumes, folder, self.stage, *parts)

    def manifests_with(self, cargo: Cargo) -> list[Manifest]:
        objects = [each for each in (cargo.config_map(), self._job(cargo)) if each]
        copy: list[Manifest] = json.loads(json.dumps(without_nulls(objects)))
        return copy

    @property
    def _stem(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def _spec(self, cargo: Cargo) -> tuple[Resource, Manifest]: ...

    def _log_dir(self) -> ClaimPath | None:
        return None

    def _job(self, cargo: Cargo) -> Manifest:
        resource, spec = self._spec(cargo)
        tags = {
            **self.labels,
            **without_nulls({QUEUE_LABEL: self.queue or None, PRIORITY_LABEL: self.priority or None}),
        }
        metadata: Manifest = {"name": self.name, "labels": tags or None}
        if self.after:
            metadata["annotations"] = {AFTER: self._after}
        return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}

    def _check(self) -> None:
        check_name(self.name, 47)
        for name, example in (("secrets", "names"), ("exclude", "patterns")):
            if isinstance(value := getattr(self, name), str):
                raise Invalid(name, f"give a list of {example}, as [{value!r}]")
        for name in ("labels", "env", "volumes", "pod_template"):
            if not isinstance(value := getattr(self, name), Mapping):
                raise Invalid(name, f"give a dictionary, not {value!r}")
        if not isinstance(self.node_labels, NodeLabels | str | None):
            raise Invalid("node_labels", f"give a rule, as NodeLabels({self.node_labels!r})")
        whole("gpus", self.gpus)
        size("cpus", self.cpus, "cpu")
        for name, given in (("memory", self.memory), ("shared_memory", self.shared_memory or "1Gi")):
            if size(name, given, "memory") < 2**20:
                raise Invalid(name, f"{given!r} is less than a mebibyte; give a unit, as in '16Gi'")
        for key, value in self.labels.items():
            if not (is_label_key(key) and isinstance(value, str) and is_label_value(value)):
                raise Invalid(
                    "labels", f"{key}={value!r} is not a label: use up to 63 letters, digits, - _ and ."
                )
        for claim, path in self.volumes.items():
            if not PurePosixPath(path).is_absolute():
                raise Invalid("volumes", f"{path!r} must begin with /, as the place where {claim} is mounted")
            claim_name("volumes", claim)
        if self.stage is not None:
            claim_name("stage", self.stage)
        seconds("grace", self.grace)
        read_after(self._after, "after")
        self._requirements()

    @property
    def _after(self) -> str:
        if isinstance(self.after, str):
            return self.after
        if not isinstance(self.after, Sequence) or not all(isinstance(each, str) for each in self.after):
            raise Invalid("after", "give jobs by name, as after=[job.name]")
        return ", ".join(self.after)

    def _requirements(self) -> str:
        if not isinstance(self.pip, str | os.PathLike):
            return "".join(f"{each}\n" for each in self.pip)
        try:
            return "".join(f"{each}\n" for each in requirements_in(Path(self.pip)))
        except GanglineError as error:
            raise Invalid("pip", f"{error}. Give a requirements file, or a list of packages.") from None

    def _template(
        self, cargo: Cargo, container: Manifest, limits: Manifest | None = None, **pod: Any
    ) -> Manifest:
        """A worker's pod template. With `limits` it is a head's, which takes those and no node labels."""
        own = {"cpu": str(self.cpus), "memory": self.memory, "nvidia.com/gpu": self.gpus or None}
        variables = {**container.get("env", {}), **self.env}
        main = {
            **container,
            "resources": {"limits": limits or own},
            "env": [{"name": key, "value": verbatim(str(value))} for key, value in variables.items()],
            "envFrom": [{"secretRef": {"name": each}} for each in self.secrets] or None,
        }
        grace = seconds("grace", self.grace)
        spec = {
            "containers": [main],
            "terminationGracePeriodSeconds": grace and grace + _EXTRA_GRACE_SECONDS,
            **pod,
        }
        cargo.load(spec)
        main["env"] = main["env"] or None
        if self.shared_memory:
            memory = {"medium": "Memory", "sizeLimit": self.shared_memory}
            append(spec, "volumes", [{"name": "shared-memory", "emptyDir": memory}])
            append(main, "volumeMounts", [{"name": "shared-memory", "mountPath": "/dev/shm"}])
        rule = (
            {"annotations": {NODE_LABELS: str(self.node_labels)}} if self.node_labels and not limits else None
        )
        merged: Manifest = merged_over(without_nulls({"metadata": rule, "spec": spec}), self.pod_template)
        return merged


@dataclass(kw_only=True)
class Finishing(Builder):
    """A job that runs a program to its end."""

    retries: int = 0
    time_limit: Duration | None = None
    """For each attempt. Time in a queue does not count."""
    log_dir: str | None = None
    """Where each attempt's and rank's output is kept: CLAIM:/PATH, or a path under one of `volumes`."""
    array: str | Sequence[int] | None = None
    """Makes it one task for each index, as in `0-19%3`: at most three at a time."""

    def _check(self) -> None:
        super()._check()
        whole("retries", self.retries)
        seconds("time_limit", self.time_limit)
        self._log_dir()
        if self.array is not None:
            check_name(self.name, arrays.LONGEST_NAME)
            self._array_spec()

    def _log_dir(self) -> ClaimPath | None:
        if self.log_dir is None:
            return None
        path = PurePosixPath(self.log_dir)
        mounts = sorted((len(at), claim, at) for claim, at in self.volumes.items() if path.is_relative_to(at))
        text = f"{mounts[-1][1]}:{path.relative_to(mounts[-1][2])}" if mounts else str(self.log_dir)
        if not (found := ClaimPath.parse(text)):
            raise Invalid(
                "log_dir", f"{self.log_dir!r} is on no claim; write CLAIM:/PATH, or a path under a volume"
            )
        return found

    def _array_spec(self) -> Manifest:
        if isinstance(self.array, Sequence) and not isinstance(self.array, str):
            given = (whole("array", each) for each in self.array[: arrays.MOST_TASKS + 1])
            indexes, most = arrays.as_ranges(set(given)), ""
        else:
            indexes, _, most = "".join(str(self.array).split()).partition("%")
        if "%" in str(self.array) and not (most.isdecimal() and int(most)):
            raise Invalid("array", f"{self.array!r} must have a number of tasks after its %, as in 0-19%3")
        with under("array"):
            if not arrays.indexes_in(indexes):
                raise Invalid("", "is empty")
        return {"indexes": indexes, "parallelism": int(most) if most else None}

    def _metadata(self) -> Manifest:
        """What its kind needs besides the user's labels."""
        return {}

    def _job(self, cargo: Cargo) -> Manifest:
        job = super()._job(cargo)
        own = merged_over(
            self._metadata(), {"annotations": {LOG_DIR: str(cargo.log_dir)}} if cargo.log_dir else {}
        )
        if self.array is None:
            return {
                **job,
                "metadata": {"name": self.name, **merged_over(own, without_nulls(job["metadata"]))},
            }
        spec = {**self._array_spec(), "template": {**job, "metadata": own or None}}
        return {
            **job,
            "apiVersion": arrays.JOB_ARRAY.api_version,
            "kind": arrays.JOB_ARRAY.kind,
            "spec": spec,
        }


def check_name(name: str, longest: int) -> None:
    if not re.fullmatch(rf"[a-z]([-a-z0-9]{{0,{longest - 2}}}[a-z0-9])?", name):
        problem = f"{name!r} must be at most {longest} lower-case letters, digits and -, from a letter"
        raise Invalid("name", f"{problem}, as {as_name(name, longest)!r} is")


def as_name(text: str, longest: int) -> str:
    return re.sub(r"^[-0-9]+", "", re.sub(r"[^a-z0-9]+", "-", text.lower()))[:longest].rstrip("-") or "job"
