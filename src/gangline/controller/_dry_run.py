"""A dry run's account of what it would do."""

import logging

from gangline.controller._tracking import Key
from gangline.lifecycle.decide import Decision
from gangline.lifecycle.record import Record
from gangline.model.actions import Create, Delete, Update

log = logging.getLogger(__name__)


class DryRunLog:
    def __init__(self) -> None:
        self._said: dict[Key, set[str]] = {}

    def tell(self, key: Key, decision: Decision) -> None:
        """Log what has not been logged of this job."""
        record = decision.record if decision.store else None
        lines = [_plan(record)] if record else []
        for effect in decision.effects:
            match effect:
                case Create(resource, manifest):
                    lines.append(f"create {resource.kind} {manifest['metadata']['name']}")
                case Update(resource, seen):
                    lines.append(f"update {resource.kind} {seen.name}")
                case Delete(resource, seen):
                    lines.append(f"delete {resource.kind} {seen.name}")
        for line in lines:
            if line not in self._said.get(key, ()):
                log.info("%s %s/%s: would %s", key[0].kind, *key[1:], line)
        self._said[key] = set(lines)


def _plan(record: Record) -> str:
    if not record.grant:
        return f"wait: {record.wait.message}" if record.wait else "hold nothing"
    slots = list(record.slots())
    queue = f" in ClusterQueue {record.grant.queue}" if record.grant.queue else ""
    nodes = ", ".join(sorted({slot.node for slot in slots if slot.node})[:8])
    return (
        f"{'adopt' if record.attempt.adopted else 'start'} {len(slots)} pods{queue} on {nodes or 'any node'}"
    )
