"""QueuePolicy: what Kueue's API cannot say of the ClusterQueue of the same name."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from gangline.model.definition import AGE, Column, Definition
from gangline.model.durations import seconds
from gangline.model.errors import Invalid
from gangline.model.objects import Wire
from gangline.model.quantities import Quantity
from gangline.model.resources import Resource
from gangline.scheduling import TimeRules

QUEUE_POLICY = Resource("gangline.dev", "v1", "QueuePolicy", "queuepolicies", namespaced=False)
USER = "gangline.dev/user"
"""The annotation that says who submitted a job."""


class PerUser(Wire, frozen=True):
    max_resources: Mapping[str, Quantity] = {}
    max_waiting: Annotated[int, Meta(ge=1)] | None = None


class PolicySpec(Wire, frozen=True):
    fair_between_users: bool = False
    per_user: PerUser = PerUser()
    allowed_priority_classes: tuple[str, ...] | None = None
    protected_priority_classes: tuple[str, ...] = ()
    default_run_time: str | None = None
    max_run_time: str | None = None
    min_run_time: str | None = None
    usage_half_life: str | None = None
    idle_timeout: str | None = None


def time_rules(spec: PolicySpec) -> TimeRules:
    """Raises `Invalid`."""
    rules = TimeRules(
        seconds("spec.defaultRunTime", spec.default_run_time),
        seconds("spec.maxRunTime", spec.max_run_time),
        seconds("spec.minRunTime", spec.min_run_time),
        seconds("spec.usageHalfLife", spec.usage_half_life),
        seconds("spec.idleTimeout", spec.idle_timeout),
    )
    if rules.max_run_time and (rules.default_run_time or 0) > rules.max_run_time:
        raise Invalid("spec.defaultRunTime", f"is longer than the maxRunTime of {spec.max_run_time}")
    return rules


DEFINITION = Definition(
    QUEUE_POLICY,
    {"spec": PolicySpec},
    columns=(
        Column("Fair", ".spec.fairBetweenUsers", "boolean"),
        Column("Max-Waiting", ".spec.perUser.maxWaiting", "integer"),
        Column("Max-Run-Time", ".spec.maxRunTime"),
        AGE,
    ),
)
