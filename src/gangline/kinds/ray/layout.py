"""One Ray cluster's spec, with the names, addresses and associations that follow from it."""

import re

from msgspec import Struct

from gangline.kinds.ray.api import RAY_SERVICE, ClusterSpec, Group, WorkerGroup
from gangline.lifecycle.job import Job
from gangline.model.association import Association
from gangline.model.objects import Manifest
from gangline.model.templates import variables_of

CLUSTER_LABEL = "ray.io/cluster"
NODE_TYPE_LABEL = "ray.io/node-type"
GROUP_LABEL = "ray.io/group"
MODE_LABEL = "ray.io/job-submission-mode"
ORIGIN_KIND_LABEL = "ray.io/originated-from-crd"
ORIGIN_NAME_LABEL = "ray.io/originated-from-cr-name"
SERVE_LABEL = "ray.io/serve"
"""On a RayService's pods: whether one may be sent requests, once it is ready."""
SERVE_SERVICE = "ray.io/enable-serve-service"
SERVE_PORT = 8000
HEAD = "head"
HEAD_GROUP = "headgroup"
DASHBOARD_PORT = 8265
SUBMITTER = "submitter"
V2_VARIABLE = "RAY_enable_autoscaler_v2"


class Layout(Struct, frozen=True):
    job: Job
    spec: ClusterSpec
    path: str = "spec"
    """Where the spec stands in the object that the user wrote."""

    @classmethod
    def of(cls, job: Job) -> "Layout":
        return cls(job, job.object.spec(ClusterSpec))

    # Which pods are which.

    @property
    def all_pods(self) -> Association:
        return self.job.children.narrowed({CLUSTER_LABEL: self.job.name})

    @property
    def head(self) -> Association:
        return self.all_pods.narrowed({NODE_TYPE_LABEL: "head", GROUP_LABEL: HEAD_GROUP})

    @property
    def workers(self) -> Association:
        return self.all_pods.narrowed({NODE_TYPE_LABEL: "worker"})

    def group(self, name: str) -> Association:
        return self.workers.narrowed({GROUP_LABEL: name})

    def groups(self) -> list[tuple[str, Group]]:
        """The head's group and the workers', each with its path."""
        workers = enumerate(self.spec.worker_group_specs)
        paths = [(f"{self.path}.workerGroupSpecs[{index}]", group) for index, group in workers]
        return [(f"{self.path}.headGroupSpec", self.spec.head_group_spec), *paths]

    # Where the head is.

    @property
    def head_service(self) -> str:
        own = (self.spec.head_group_spec.head_service or {}).get("metadata") or {}
        return str(own.get("name") or f"{self.job.name}-head-svc")

    @property
    def head_host(self) -> str:
        return f"{self.head_service}.{self.job.meta.namespace}.svc.{self.job.world.settings.cluster_domain}"

    @property
    def head_container(self) -> Manifest:
        container: Manifest = self.spec.head_group_spec.template["spec"]["containers"][0]
        return container

    @property
    def gcs_port(self) -> str:
        return self.spec.head_group_spec.ray_start_params.get("port", "6379")

    @property
    def dashboard_port(self) -> int:
        head = self.spec.head_group_spec
        return port_of(head, "dashboard-port", _declared(head, "dashboard") or DASHBOARD_PORT)

    def serve_port(self, group: Group | None = None) -> int:
        """Where Serve's proxy listens, by that group's word or else by the head's."""
        return (
            (group and _declared(group, "serve"))
            or _declared(self.spec.head_group_spec, "serve")
            or SERVE_PORT
        )

    # What is turned on.

    @property
    def of_a_service(self) -> bool:
        return self.job.meta.labels.get(ORIGIN_KIND_LABEL) == RAY_SERVICE.kind

    def at_least(self, major: int, minor: int) -> bool | None:
        """Whether `rayVersion` is this or later. None if it does not say."""
        version = re.match(r"\s*v?(\d{1,4})\.(\d{1,4})", self.spec.ray_version)
        return (int(version[1]), int(version[2])) >= (major, minor) if version else None

    @property
    def autoscaler_v2(self) -> bool:
        """Whether the user asked for it in so many words."""
        variable = str(variables_of(self.head_container).get(V2_VARIABLE, {}).get("value", ""))
        return self.spec.autoscaler_options.version == "v2" or variable.lower() in ("1", "true")

    @property
    def fault_tolerant(self) -> bool:
        return self.spec.gcs_fault_tolerance_options is not None or self.flag("ray.io/ft-enabled")

    def flag(self, annotation: str) -> bool:
        return self.job.meta.annotations.get(annotation, "").strip().lower() == "true"


def pod_set_name(group: WorkerGroup) -> str:
    return f"workers/{group.group_name}" if group.group_name in (HEAD, SUBMITTER) else group.group_name


def port_of(group: Group, parameter: str, otherwise: int) -> int:
    given = group.ray_start_params.get(parameter, "").strip("\"' ")
    return int(given) if re.fullmatch(r"[0-9]{1,5}", given) else otherwise


def _declared(group: Group, name: str) -> int | None:
    ports = group.template["spec"]["containers"][0].get("ports") or ()
    return next((each.get("containerPort") for each in ports if each.get("name") == name), None)


def origin_labels(owner: Job) -> dict[str, str]:
    return {ORIGIN_NAME_LABEL: owner.name, ORIGIN_KIND_LABEL: owner.resource.kind}
