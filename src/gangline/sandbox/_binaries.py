"""The control plane's programs, fetched once from conda-forge into the user's cache."""

import hashlib
from pathlib import Path

from gangline.sandbox._folders import cache_folder, locked
from gangline.sandbox._plan import KUBERNETES

_PACKAGES = (
    f"kubernetes-server {KUBERNETES}.*",
    f"kubernetes-client {KUBERNETES}.*",
    "etcd >=3.4,<3.6",
    "bubblewrap >=0.11",
)


async def binaries() -> Path:
    """Return the folder that holds the programs, fetching them if this is the first time."""
    digest = hashlib.sha256("\n".join(_PACKAGES).encode()).hexdigest()[:8]
    prefix = cache_folder() / f"kubernetes-{KUBERNETES}-{digest}"
    # A conda prefix cannot be renamed into place, so a marker says that it is whole.
    complete = prefix / "complete"
    if not complete.exists():
        from gangline.sandbox._conda import fetch  # Needs the extra, and is slow to import.

        async with locked(cache_folder() / "fetch.lock"):
            if not complete.exists():
                await fetch(_PACKAGES, prefix)
                complete.touch()
    return prefix / "bin"
