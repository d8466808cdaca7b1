"""The dashboard: a read-only page on loopback, for its own user or, behind a login proxy, for everyone.

    client.watching ─► _state ─► _broadcast ─► _site ─► page/
           └─► _liveness ──────────────────────┘ └─ _viewers

It decides nothing and writes nothing. The files in `page/` are served as they are.
"""

from gangline.web._server import serve
from gangline.web._site import Options
from gangline.web._viewers import Login

__all__ = ["Login", "Options", "serve"]
