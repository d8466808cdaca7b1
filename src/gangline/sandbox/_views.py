"""The parts of Kubernetes objects that the node agent reads. The API server has filled in their defaults."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import field

from gangline.model.objects import Condition, Manifest, Stored, Wire

Port = int | str


class Reference(Wire, frozen=True):
    """Names a ConfigMap or a Secret, and for a variable one of its keys."""

    name: str = ""
    key: str = ""
    optional: bool = False


class FieldRef(Wire, frozen=True):
    field_path: str


class ResourceRef(Wire, frozen=True):
    resource: str
    container_name: str = ""
    divisor: str = "0"


class ValueSource(Wire, frozen=True):
    field_ref: FieldRef | None = None
    resource_field_ref: ResourceRef | None = None
    config_map_key_ref: Reference | None = None
    secret_key_ref: Reference | None = None


class Variable(Wire, frozen=True):
    name: str
    value: str = ""
    value_from: ValueSource | None = None


class VariableSource(Wire, frozen=True):
    prefix: str = ""
    config_map_ref: Reference | None = None
    secret_ref: Reference | None = None


class Item(ValueSource, frozen=True):
    """One file of a volume: a key's value, or a field of the pod."""

    path: str = ""
    key: str = ""
    mode: int | None = None


class Files(Reference, frozen=True):
    secret_name: str = ""
    items: tuple[Item, ...] = ()
    default_mode: int = 0o644


class Token(Wire, frozen=True):
    path: str
    audience: str = ""
    expiration_seconds: int = 3600


class Projection(Wire, frozen=True):
    config_map: Files | None = None
    secret: Files | None = None
    downward: Files | None = field(default=None, name="downwardAPI")
    service_account_token: Token | None = None


class Projected(Wire, frozen=True):
    sources: tuple[Projection, ...] | None = None
    default_mode: int = 0o644


class EmptyDir(Wire, frozen=True):
    medium: str = ""


class ClaimRef(Wire, frozen=True):
    claim_name: str
    read_only: bool = False


class Volume(Projection, frozen=True):
    name: str = ""
    empty_dir: EmptyDir | None = None
    projected: Projected | None = None
    persistent_volume_claim: ClaimRef | None = None


class VolumeMount(Wire, frozen=True):
    name: str
    mount_path: str
    sub_path: str = ""
    sub_path_expr: str = ""
    read_only: bool = False


class Exec(Wire, frozen=True):
    command: tuple[str, ...] = ()


class Endpoint(Wire, frozen=True):
    port: Port
    host: str = ""


class HttpGet(Endpoint, frozen=True):
    path: str = "/"
    scheme: str = "HTTP"
    http_headers: tuple[Variable, ...] = ()


class Sleep(Wire, frozen=True):
    seconds: int


class Action(Wire, frozen=True):
    exec: Exec | None = None
    http_get: HttpGet | None = None
    tcp_socket: Endpoint | None = None
    grpc: Endpoint | None = None
    sleep: Sleep | None = None


class Probe(Action, frozen=True):
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    timeout_seconds: int = 1
    success_threshold: int = 1
    failure_threshold: int = 3
    termination_grace_period_seconds: int | None = None


class Lifecycle(Wire, frozen=True):
    post_start: Action | None = None
    pre_stop: Action | None = None


class ContainerPort(Wire, frozen=True):
    container_port: int
    name: str = ""
    host_port: int = 0


class Resources(Wire, frozen=True):
    requests: Mapping[str, str] = {}
    limits: Mapping[str, str] = {}


RestartPolicy = Literal["Always", "OnFailure", "Never"]


class ContainerSpec(Wire, frozen=True):
    name: str
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    working_dir: str = ""
    env: tuple[Variable, ...] = ()
    env_from: tuple[VariableSource, ...] = ()
    ports: tuple[ContainerPort, ...] = ()
    resources: Resources = Resources()
    volume_mounts: tuple[VolumeMount, ...] = ()
    restart_policy: RestartPolicy | None = None
    startup_probe: Probe | None = None
    readiness_probe: Probe | None = None
    liveness_probe: Probe | None = None
    lifecycle: Lifecycle = Lifecycle()
    termination_message_path: str = "/dev/termination-log"
    termination_message_policy: str = "File"
    security_context: Mapping[str, Any] = {}
    volume_devices: tuple[Manifest, ...] = ()
    stdin: bool = False
    tty: bool = False

    @property
    def sidecar(self) -> bool:
        return self.restart_policy == "Always"

    def port_number(self, port: Port) -> int | None:
        if isinstance(port, int):
            return port
        return next((each.container_port for each in self.ports if each.name == port), None)


class HostAlias(Wire, frozen=True):
    ip: str
    hostnames: tuple[str, ...] = ()


class Gate(Wire, frozen=True):
    condition_type: str


class PodSpec(Wire, frozen=True):
    containers: tuple[ContainerSpec, ...]
    init_containers: tuple[ContainerSpec, ...] = ()
    volumes: tuple[Volume, ...] = ()
    node_name: str = ""
    hostname: str = ""
    subdomain: str = ""
    host_aliases: tuple[HostAlias, ...] = ()
    service_account_name: str = ""
    restart_policy: RestartPolicy = "Always"
    termination_grace_period_seconds: int = 30
    active_deadline_seconds: int | None = None
    readiness_gates: tuple[Gate, ...] = ()
    dns_config: Mapping[str, Any] = {}
    security_context: Mapping[str, Any] = {}
    # These are read only to say that they have no effect.
    host_network: bool = False
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    share_process_namespace: bool = False
    hostname_as_fqdn: bool = field(default=False, name="setHostnameAsFQDN")
    runtime_class_name: str = ""
    ephemeral_containers: tuple[Manifest, ...] = ()
    resource_claims: tuple[Manifest, ...] = ()


class Conditions(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()

    def holds(self, type: str) -> bool:
        return Condition(type, "True") in self.conditions


class PodStatus(Conditions, frozen=True):
    phase: str = "Pending"
    address: str = field(default="", name="podIP")

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class Pod(Stored, frozen=True):
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def hostname(self) -> str:
        return self.spec.hostname or self.metadata.name[:63].rstrip("-.")


class NodeStatus(Conditions, frozen=True):
    allocatable: Mapping[str, str] = {}
    addresses: tuple[Manifest, ...] = ()


class Node(Stored, frozen=True):
    status: NodeStatus = NodeStatus()


class ServiceSpec(Wire, frozen=True):
    selector: Mapping[str, str] = {}
    publish_not_ready_addresses: bool = False


class Service(Stored, frozen=True):
    spec: ServiceSpec


class ClaimSpec(Wire, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: Resources = Resources()
    storage_class_name: str = ""
    volume_name: str = ""


class Claim(Stored, frozen=True):
    spec: ClaimSpec


class ConfigMap(Wire, frozen=True):
    data: Mapping[str, str] = {}
    binary_data: Mapping[str, bytes] = {}


class Secret(Wire, frozen=True):
    data: Mapping[str, bytes] = {}
