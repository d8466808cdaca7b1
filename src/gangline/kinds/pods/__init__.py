"""Pods that exist before they have room: they wait at a gate or, if they have none, are charged as they run.

`roles.py` says whose job each pod is. That is the pod itself, its StatefulSet, the leader of its group in a
LeaderWorkerSet, or the PodGang that stands for one of Kueue's pod groups.
"""

from gangline.kinds.pods.gang import PodGang
from gangline.kinds.pods.pod import QueuedPod
from gangline.kinds.pods.stateful_set import StatefulSet

POD_KINDS = (QueuedPod(), StatefulSet(), PodGang())

__all__ = ["POD_KINDS"]
