"""The types of RayService, and of the parts of Gateway API that it makes."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from gangline.kinds.ray.api import RAY_SERVICE, ClusterSpec
from gangline.model.definition import IMMUTABLE, Column, Definition, Int32, built_in, default
from gangline.model.objects import Manifest, Wire
from gangline.model.resources import Resource
from gangline.model.statuses import StoredCondition

GATEWAY = Resource("gateway.networking.k8s.io", "v1", "Gateway", "gateways")
HTTP_ROUTE = Resource(GATEWAY.group, "v1", "HTTPRoute", "httproutes")

WHOLE = 100
"""Of a capacity, or of the traffic, in percent."""


class Strategy(StrEnum):
    NEW_CLUSTER = "NewCluster"
    INCREMENTAL = "NewClusterWithIncrementalUpgrade"
    NONE = "None"


class UpgradeOptions(Wire, frozen=True):
    step_size_percent: Int32
    interval_seconds: Int32
    gateway_class_name: str
    max_surge_percent: Annotated[Int32, default(WHOLE)] = WHOLE


class _UpgradeStrategy(Wire, frozen=True):
    type: Strategy = Strategy.NEW_CLUSTER
    cluster_upgrade_options: UpgradeOptions | None = None


class ServiceSpec(Wire, frozen=True):
    ray_cluster_config: ClusterSpec
    serve_config: str = field(default="", name="serveConfigV2")
    serve_service: Annotated[Manifest, built_in("Service")] | None = None
    exclude_head: bool = field(default=False, name="excludeHeadPodFromServeSvc")
    upgrade_strategy: _UpgradeStrategy = _UpgradeStrategy()
    ray_cluster_deletion_delay_seconds: Annotated[Int32, Meta(ge=0)] = 60
    suspend: bool = False
    managed_by: Annotated[str, IMMUTABLE] = ""
    service_unhealthy_second_threshold: Int32 | None = None
    deployment_unhealthy_second_threshold: Int32 | None = None


class Side(Wire, frozen=True):
    """The active cluster or the pending one. Capacity and traffic are given only behind a Gateway."""

    name: str = field(default="", name="rayClusterName")
    capacity: int | None = field(default=None, name="targetCapacity")
    traffic: int | None = field(default=None, name="trafficRoutedPercent")
    migrated: str = field(default="", name="lastTrafficMigratedTime")
    application_statuses: Mapping[str, Manifest] = {}
    ray_cluster_status: Manifest = {}


class ServiceStatus(Wire, frozen=True):
    active: Side = field(default=Side(), name="activeServiceStatus")
    pending: Side = field(default=Side(), name="pendingServiceStatus")
    conditions: tuple[StoredCondition, ...] = ()
    num_serve_endpoints: int = 0
    observed_generation: int = 0

    def said(self, name: str) -> StoredCondition:
        return next((each for each in self.conditions if each.type == name), StoredCondition())


DEFINITION = Definition(
    RAY_SERVICE,
    {"spec": ServiceSpec, "status": Manifest},
    older_versions=("v1alpha1",),
    categories=("all",),
    columns=(
        Column("service status", ".status.serviceStatus"),
        Column("num serve endpoints", ".status.numServeEndpoints"),
    ),
    older_columns=(),
)
