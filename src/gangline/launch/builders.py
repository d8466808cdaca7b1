"""Jobs as researchers think of them, and the specs that they come to."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import PurePosixPath
from typing import Any

from gangline.client.ranks import USE_PACKAGES
from gangline.kinds.ray.api import RAY_CLUSTER, RAY_JOB, RAY_SERVICE
from gangline.kinds.training.pytorch import SHUTDOWN_TIMEOUT
from gangline.launch.builder import Builder, Finishing, as_name
from gangline.launch.cargo import Cargo
from gangline.launch.values import size, whole
from gangline.lifecycle.time_limits import DEADLINE_ANNOTATION, DEADLINE_VARIABLE
from gangline.model.documents import to_yaml
from gangline.model.durations import seconds
from gangline.model.errors import Invalid
from gangline.model.keys import RESTART, STOP_FIRST, UPGRADE
from gangline.model.objects import Manifest
from gangline.model.resources import JOB, Resource
from gangline.model.templates import default_variables, from_field, merged_over, verbatim
from gangline.queues.api import QUEUE_LABEL

PYTORCH_JOB = Resource("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs")
_RAY_VERSION = "2.61.0"
_PYTORCH_IMAGE = "pytorch/pytorch:2.13.0-cuda12.6-cudnn9-runtime"
_ALONE = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "23456", "RANK": "0", "WORLD_SIZE": "1"}
"""So that a program written for several workers runs on one."""


@dataclass(kw_only=True)
class _Ray(Builder):
    workers: int = 1
    max_workers: int | None = None
    """If given, Ray's autoscaler keeps between `workers` and this many."""
    head_cpus: float | str = 1
    head_memory: str = "4Gi"

    def _check(self) -> None:
        super()._check()
        whole("workers", self.workers)
        size("head_cpus", self.head_cpus, "cpu")
        size("head_memory", self.head_memory, "memory")
        if self.max_workers is not None:
            whole("max_workers", self.max_workers, least=max(self.workers, 1))

    def _cluster(self, cargo: Cargo) -> Manifest:
        autoscaled = self.max_workers is not None
        # A Ray container's command is run before `ray start`, in the same shell.
        ray = {"name": "ray", "command": [verbatim(USE_PACKAGES)] if cargo.requirements else None}
        image = f"rayproject/ray:{_RAY_VERSION}"
        head_limits = {"cpu": str(self.head_cpus), "memory": self.head_memory}
        head = self._template(cargo, {**ray, "image": self.image or image}, head_limits)
        bounds = {"minReplicas": self.workers, "maxReplicas": self.max_workers} if autoscaled else {}
        worker = self._template(cargo, {**ray, "image": self.image or image})
        group = {"groupName": "workers", "replicas": self.workers, **bounds, "template": worker}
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

    def _spec(self, cargo: Cargo) -> tuple[Resource, Manifest]:
        return RAY_CLUSTER, self._cluster(cargo)


@dataclass
class RayJob(_Ray, Finishing):
    """A shell command, run on a Ray cluster that is made for it and removed afterwards."""

    entrypoint: str

    def _spec(self, cargo: Cargo) -> tuple[Resource, Manifest]:
        kept = shlex.join(cargo.supervised(["sh", "-c", self.entrypoint]))
        return RAY_JOB, {
            "entrypoint": kept if cargo.log_dir else self.entrypoint,
            "shutdownAfterJobFinishes": True,
            "backoffLimit": self.retries,
            "activeDeadlineSeconds": seconds("time_limit", self.time_limit),
            "rayClusterSpec": self._cluster(cargo),
        }


@dataclass
class RayService(_Ray):
    """A Ray Serve application, named as `module:app`, which serves until it is cancelled."""

    app: str
    _: KW_ONLY
    route_prefix: str = "/"
    args: Mapping[str, Any] = field(default_factory=dict)
    """For an `app` that is a function which builds the application."""
    deployments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Serve's options for each, by name, as {"Model": {"num_replicas": 2}}."""
    stop_first: bool = False
    """Whether an upgrade may stop the old cluster first, if there is no room for two."""
    working_dir: str | os.PathLike[str] | None = "."

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.app, str) or not re.fullmatch(r"[-\w.]+:\w+", self.app) or ".py:" in self.app:
            raise Invalid("app", f"{self.app!r} is not MODULE:NAME, as 'model:app' is for `app` in model.py")
        if not str(self.route_prefix).startswith("/"):
            raise Invalid("route_prefix", f"{self.route_prefix!r} must begin with /")
        if not isinstance(self.deployments, Mapping) or not all(
            isinstance(e, Mapping) for e in self.deployments.values()
        ):
            raise Invalid(
                "deployments", "give each one's options by its name, as {'Model': {'num_replicas': 2}}"
            )
        try:
            json.dumps(self._application())
        except TypeError as error:
            raise Invalid("args", f"these and deployments must be plain data: {error}") from None

    def _application(self) -> Manifest:
        deployments = [{"name": name, **options} for name, options in self.deployments.items()]
        given = {
            "import_path": self.app,
            "route_prefix": self.route_prefix,
            "args": self.args,
            "deployments": deployments,
        }
        return {"name": "default", **{key: value for key, value in given.items() if value}}

    def _spec(self, cargo: Cargo) -> tuple[Resource, Manifest]:
        config = json.loads(json.dumps({"applications": [self._application()]}))
        return RAY_SERVICE, {"serveConfigV2": to_yaml(config), "rayClusterConfig": self._cluster(cargo)}

    def _job(self, cargo: Cargo) -> Manifest:
        own = {"metadata": {"annotations": {UPGRADE: STOP_FIRST}}} if self.stop_first else {}
        job: Manifest = merged_over(super()._job(cargo), own)
        return job


@dataclass(kw_only=True)
class _Ranks(Finishing):
    workers: int = 1
    min_workers: int | None = None
    """If given, the job is elastic: it starts with this many, and grows to `workers` as room appears."""

    def _check(self) -> None:
        super()._check()
        least = 1 if self.min_workers is None else whole("min_workers", self.min_workers, least=1)
        whole("workers", self.workers, least)

    def _container(
        self, cargo: Cargo, name: str, words: Sequence[str], variables: dict[str, str] = {}
    ) -> Manifest:
        grace = seconds("grace", self.grace)
        return {
            "name": name,
            "image": self.image or _PYTORCH_IMAGE,
            "command": list(map(verbatim, cargo.command(words))),
            "env": {**variables, **({SHUTDOWN_TIMEOUT: grace} if grace else {})},
        }

    def _metadata(self) -> Manifest:
        # In new pods all ranks start together, and the last failure's log outlasts the job.
        return {"annotations": {RESTART: "new-pods"}} if self.retries else {}

    def _pytorch_job(self, cargo: Cargo, words: Sequence[str], processes: str) -> tuple[Resource, Manifest]:
        template = self._template(cargo, self._container(cargo, "pytorch", words))
        counts, elastic = {"Master": 1, "Worker": self.workers - 1}, None
        if self.min_workers is not None:
            # Each change of size is a restart to torchrun.
            counts = {"Worker": self.workers}
            elastic = {"minReplicas": self.min_workers, "maxReplicas": self.workers, "maxRestarts": 100}
        policy = "OnFailure" if self.retries else "Never"
        return PYTORCH_JOB, {
            "nprocPerNode": processes,
            "elasticPolicy": elastic,
            "runPolicy": {
                "backoffLimit": self.retries,
                "activeDeadlineSeconds": seconds("time_limit", self.time_limit),
                "cleanPodPolicy": "Running",
            },
            "pytorchReplicaSpecs": {
                role: {"replicas": count, "restartPolicy": policy, "template": template}
                for role, count in counts.items()
                if count
            },
        }


@dataclass
class PyTorchJob(_Ranks):
    """A script and its arguments, run by `torchrun` on `workers` pods, with a process for each GPU."""

    script: str

    def _check(self) -> None:
        super()._check()
        if not (words := _split("script", self.script)) or re.fullmatch(r"python[\d.]*|torchrun", words[0]):
            raise Invalid("script", "give what would follow torchrun, as in 'train.py --epochs 3'")

    def _spec(self, cargo: Cargo) -> tuple[Resource, Manifest]:
        return self._pytorch_job(cargo, ["torchrun", *shlex.split(self.script)], str(self.gpus or 1))


@dataclass
class Command(_Ranks):
    """Any command, run once on each of `workers` pods: as a batch Job or, for several, a PyTorchJob."""

    command: Sequence[str] | str
    """Its words, which no shell reads. One string is split as a shell would."""
    _: KW_ONLY
    working_dir: str | os.PathLike[str] | None = "."

    @property
    def _words(self) -> list[str]:
        return (
            _split("command", self.command) if isinstance(self.command, str) else list(map(str, self.command))
        )

    @property
    def _stem(self) -> str:
        return stem_of(self._words)

    @property
    def _is_alone(self) -> bool:
        return self.workers == 1 and self.min_workers is None

    def _check(self) -> None:
        super()._check()
        if not self._words or not self._words[0]:
            raise Invalid("command", "is empty")

    def _metadata(self) -> Manifest:
        # The label makes a batch Job Gangline's. Empty, it means the default queue if there is one.
        return {"labels": {QUEUE_LABEL: ""}} if self._is_alone else super()._metadata()

    def _spec(self, cargo: Cargo) -> tuple[Resource, Manifest]:
        words = self._words
        if not self._is_alone:
            # With `auto`, WORLD_SIZE counts the pods, and a torchrun inside a script counts the GPUs.
            by_torchrun = PurePosixPath(words[0]).name == "torchrun" or "torch.distributed.run" in words[:3]
            return self._pytorch_job(
                cargo, words, str(self.gpus or 1) if by_torchrun or self.gpus < 2 else "auto"
            )
        variables = {"PYTHONUNBUFFERED": "1", "PET_NPROC_PER_NODE": str(self.gpus or 1), **_ALONE}
        main = self._container(cargo, "main", words, variables) | {
            "terminationMessagePolicy": "FallbackToLogsOnError"
        }
        template = self._template(cargo, main, restartPolicy="Never")
        # Kubernetes makes this pod, so the controller can give it only an annotation.
        deadline = from_field(f"metadata.annotations['{DEADLINE_ANNOTATION}']")
        default_variables(template["spec"]["containers"][0], {DEADLINE_VARIABLE: deadline})
        drained = [{"type": "DisruptionTarget", "status": "True"}]
        return JOB, {
            "suspend": True,
            "backoffLimit": self.retries,
            "activeDeadlineSeconds": seconds("time_limit", self.time_limit),
            "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": drained}]},
            "template": template,
        }


def stem_of(words: Sequence[str]) -> str:
    """What a job's name begins with: its script, or else its program."""
    scripts = (each for each in words if re.fullmatch(r"[^-\s]\S*\.(py|sh)", each))
    return as_name(PurePosixPath(next(scripts, words[0] if words else "")).stem, 24)


def _split(name: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise Invalid(name, str(error).lower()) from None
