"""QueuePolicy: what Kueue's API cannot say of the ClusterQueue of the same name."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from gangline.model.definition import AGE, Column, Definition
from gangline.model.objects import Wire
from gangline.model.quantities import Quantity
from gangline.model.resources import Resource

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


DEFINITION = Definition(
    QUEUE_POLICY,
    {"spec": PolicySpec},
    columns=(
        Column("Fair", ".spec.fairBetweenUsers", "boolean"),
        Column("Max-Waiting", ".spec.perUser.maxWaiting", "integer"),
        AGE,
    ),
)
