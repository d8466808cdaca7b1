"""A dry run's account of what it would do."""

import logging

from gangline.controller._tracking import Key
from gangline.lifecycle.decide import Decision
from gangline.lifecycle.record import Record
from gangline.model.actions import Create, Delete, Update

log = logging.getLogger(__name__)


class Rehearsal:
    def __init__(self) -> None:
        self._said: dict[Key, set[str]] = {}

    def tell(self, key: Key, decision: Decision) -> None:
        """Log what has not been logged of this job."""
        record = decision.record if decision.grant else None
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
    nodes = sorted({slot.node for _, slot in record.slots() if slot.node})
    count, queue = sum(1 for _ in record.slots()), f" in ClusterQueue {record.queue}" if record.queue else ""
    if record.granted is None:
        return f"wait: {record.wait.message}" if record.wait else "hold nothing"
    verb = "adopt" if record.adopted else "start"
    return f"{verb} {count} pods{queue} on {', '.join(nodes[:8]) or 'any node'}"
