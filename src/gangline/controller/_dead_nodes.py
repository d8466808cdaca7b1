"""Deleting by force the pods that are stuck on dead nodes, whether or not their jobs still exist."""

import logging
import time

from gangline.controller._caches import Caches
from gangline.controller._executor import Executor
from gangline.kube import WorkQueue
from gangline.lifecycle.slots import SlotRef
from gangline.lifecycle.stuck_pods import force_deletion, stuck_at
from gangline.model.errors import GanglineError
from gangline.model.pods import Pod
from gangline.model.resources import NODE, POD

log = logging.getLogger(__name__)

_Name = tuple[str, str]


class DeadNodes:
    def __init__(self) -> None:
        self._queue: WorkQueue[_Name] = WorkQueue()
        self._terminating: dict[_Name, str] = {}
        """The node of each of Gangline's pods that is."""

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        # A pod that never asked Gangline keeps Kubernetes' own promise, that no two have one name at once.
        if new and new.metadata.terminating and (ref := SlotRef.of(new.metadata)) and not ref.charged:
            name, now = (new.metadata.namespace, new.name), time.time()
            self._terminating[name] = new.spec.node_name
            self._queue.add_after(name, max(0, stuck_at(new, now) - now))
        elif old:
            self._terminating.pop((old.metadata.namespace, old.name), None)

    def node_failed(self, node: str) -> None:
        for name in (name for name, its in self._terminating.items() if its == node):
            self._queue.add(name)

    async def run(self, caches: Caches, executor: Executor) -> None:
        async def work(name: _Name) -> None:
            if name not in self._terminating or not (pod := caches[POD].get(*name)):
                return
            node, now = caches[NODE].get("", pod.spec.node_name), time.time()
            if now < (stuck := stuck_at(pod, now)):
                self._queue.add_after(name, stuck - now + 0.001)
            elif node and not node.ready and (actions := list(force_deletion(pod))):
                result = await executor.carry_out(actions)
                if result.rejections or result.stale:
                    raise GanglineError(
                        result.rejections[0].message if result.rejections else "it has changed"
                    )
                log.warning("Ended pod %s/%s by force: node %s is not ready", *name, pod.spec.node_name)

        await self._queue.run(work, workers=4)
