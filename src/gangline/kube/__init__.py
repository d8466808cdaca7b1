"""Talking to a Kubernetes API server: the transport, the watch cache, the work queue and the Lease.

Each can be used alone. None knows a workload kind.
"""

from gangline.kube._api import Api, Patch, connect, connect_as
from gangline.kube._errors import ApiError
from gangline.kube._inline import InlineCredentials
from gangline.kube._lease import Lease, LeaseLost
from gangline.kube._queue import WorkQueue
from gangline.kube._store import Store
from gangline.kube._watch import fill, watch

__all__ = [
    "Api",
    "ApiError",
    "InlineCredentials",
    "Lease",
    "LeaseLost",
    "Patch",
    "Store",
    "WorkQueue",
    "connect",
    "connect_as",
    "fill",
    "watch",
]
