"""The node autoscaler's ProvisioningRequest, and Kueue's config for a check that makes them."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from msgspec import Meta

from gangline.model.actions import SetStatus
from gangline.model.definition import Definition, Int32, default
from gangline.model.objects import Object, Wire
from gangline.model.resources import Resource
from gangline.model.selectors import Labels
from gangline.model.statuses import StoredCondition
from gangline.queues import checks

REQUEST = Resource("autoscaling.x-k8s.io", "v1", "ProvisioningRequest", "provisioningrequests")
REQUEST_CONFIG = Resource(
    checks.GROUP, "v1beta2", "ProvisioningRequestConfig", "provisioningrequestconfigs", namespaced=False
)


class RetryStrategy(Wire, frozen=True):
    backoff_limit_count: Annotated[Int32, default(3)] = 3
    backoff_base_seconds: Annotated[Int32, default(60)] = 60
    backoff_max_seconds: Annotated[Int32, default(1800)] = 1800


class _FromDetail(Wire, frozen=True):
    key: str
    value_from_provisioning_class_detail: str


class _Updates(Wire, frozen=True):
    node_selector: Annotated[tuple[_FromDetail, ...], Meta(max_length=8)] = ()


class ConfigSpec(Wire, frozen=True):
    provisioning_class_name: str = ""
    parameters: Labels = {}
    managed_resources: tuple[str, ...] = ()
    retry_strategy: Annotated[RetryStrategy, default({})] = RetryStrategy()
    pod_set_merge_policy: (
        Literal["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"] | None
    ) = None
    pod_set_updates: _Updates = _Updates()


DEFINITION = Definition(REQUEST_CONFIG, {"spec": ConfigSpec}, ("v1beta1",), ("prc",))


class RequestStatus(Wire, frozen=True):
    conditions: tuple[StoredCondition, ...] = ()
    provisioning_class_details: Labels = {}


def check_statuses(
    stored: Iterable[Object], configs: Iterable[Object], has_requests: bool, now: float
) -> Iterator[SetStatus]:
    names = {each.metadata.name for each in configs}
    for check, spec in checks.served_by(checks.PROVISIONING, stored):
        fault = None
        if spec.names(REQUEST_CONFIG) not in names:
            fault = "BadParametersRef", checks.bad_parameters(spec, REQUEST_CONFIG)
        elif not has_requests:
            fault = "NoAutoscaler", f"The cluster does not serve {REQUEST} in {REQUEST.version}."
        yield from checks.set_active(checks.ADMISSION_CHECK, check, now, fault, "It asks for nodes.")
