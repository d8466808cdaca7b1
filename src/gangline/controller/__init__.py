"""The controller: it wires watches to decisions, and carries decisions out.

    watches ─► _caches ─► _tracking ─► work queue ─► lifecycle.decide ─► _executor ─► the API server
                  └─► _feed ─► scheduling ──┘                └─► _pod_requests ─► pods

It knows the kinds only through their protocol, and keeps nothing that it cannot read back from the cluster.
"""

from gangline.controller._caches import discover
from gangline.controller._controller import Controller, Options
from gangline.controller._extension import CheckController, Extension, Host
from gangline.controller._news import await_news
from gangline.controller._process import LEASE_NAME, JsonLines, serve
from gangline.controller._serving import shares_grant
from gangline.controller._survey import Survey

__all__ = [
    "LEASE_NAME",
    "CheckController",
    "Controller",
    "Extension",
    "Host",
    "JsonLines",
    "Options",
    "Survey",
    "await_news",
    "discover",
    "serve",
    "shares_grant",
]
