"""Nodes, as far as Gangline reads them."""

from collections.abc import Mapping

from gangline.model.objects import Condition, Stored, Wire
from gangline.model.quantities import Quantity
from gangline.model.selectors import Taint


class _NodeSpec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeStatus(Wire, frozen=True):
    allocatable: Mapping[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()


class NodeView(Stored, frozen=True):
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()

    @property
    def ready(self) -> bool:
        return Condition("Ready", "True") in self.status.conditions and not self.metadata.terminating
