"""Programs that tests fetch from conda-forge, once."""

import shutil
import tempfile
from pathlib import Path

import rattler

from gangline.sandbox._folders import cache_folder, locked


async def fetched(name, *packages):
    """The folder that holds them."""
    prefix = cache_folder() / name
    async with locked(cache_folder() / "fetch.lock"):
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=cache_folder()) as downloads:
                gateway = rattler.Gateway(cache_dir=Path(downloads, "index"))
                machine = rattler.VirtualPackage.detect()
                records = await rattler.solve(
                    ["conda-forge"], packages, gateway=gateway, virtual_packages=machine
                )
                await rattler.install(
                    records, prefix, cache_dir=Path(downloads, "packages"), show_progress=False
                )
            (prefix / "complete").touch()
    return prefix
