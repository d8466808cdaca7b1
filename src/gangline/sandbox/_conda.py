"""Installing packages from conda-forge, with a progress bar."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

import rattler
import rattler.exceptions
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from gangline.model.errors import GanglineError
from gangline.sandbox._folders import cache_folder
from gangline.sandbox._plan import KUBERNETES


async def fetch(packages: Sequence[str], prefix: Path) -> None:
    downloads = cache_folder() / "downloads"
    for leftover in (prefix, downloads):
        shutil.rmtree(leftover, ignore_errors=True)
    columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn()
    try:
        with Progress(*columns, console=Console(stderr=True)) as progress:
            bar = _Bar(progress)  # type: ignore[abstract]  # The other callbacks do nothing.
            records = await rattler.solve(
                ["conda-forge"],
                packages,
                gateway=rattler.Gateway(cache_dir=downloads / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            bar.expect(sum(record.size or 0 for record in records))
            await rattler.install(
                records,
                prefix,
                cache_dir=downloads / "packages",
                execute_link_scripts=False,
                show_progress=False,
                reporter=bar,
            )
    except (
        rattler.exceptions.GatewayError,
        rattler.exceptions.SolverError,
        rattler.exceptions.InstallerError,
    ) as error:
        raise GanglineError(f"cannot fetch Kubernetes {KUBERNETES} from conda-forge: {error}") from error
    await asyncio.to_thread(shutil.rmtree, downloads)


class _Bar(InstallerReporter):
    """Shows rattler's parallel downloads as one bar."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task(f"Fetching Kubernetes {KUBERNETES}, once", total=None)
        self._received: dict[int, int] = {}

    def expect(self, size: int) -> None:
        self._progress.update(self._task, total=size)

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._progress.update(self._task, completed=sum(self._received.values()))
