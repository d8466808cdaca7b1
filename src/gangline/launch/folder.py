"""The working folder that travels with a job: which files those are, and their archive."""

import gzip
import hashlib
import io
import os
import tarfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from pathspec import GitIgnoreSpec

from gangline.model.errors import GanglineError

MAX_PACKED = 700 * 1024
"""A ConfigMap holds 1 MiB, and a request holds this as base64."""
MAX_STAGED = 2 * 2**30
MAX_FILES = 100_000
_WORTH_PACKING = 16 * 2**20
_EVERY_FILES_TIME = 946684800
"""The year 2000, since a program may put them in a ZIP file, which knows no time before 1980."""

_Rules = list[tuple[Path, GitIgnoreSpec]]
"""Each with the folder where its patterns begin. The last has the last word."""


class Folder:
    """Raises at once if it is too large. `staged` says whether there is a claim for a large one."""

    def __init__(self, path: Path, exclude: Sequence[str], staged: bool) -> None:
        if not path.is_dir():
            raise GanglineError(f"working_dir: {path} is not a folder")
        self._path, self._sizes = path.resolve(), dict[Path, int]()
        self.size = 0
        for file in _files(self._path, _rules_above(self._path), (self._path, _spec("exclude", exclude))):
            self._sizes[file] = file.stat().st_size
            self.size += self._sizes[file]
            if self.size > (MAX_STAGED if staged else _WORTH_PACKING) or len(self._sizes) > MAX_FILES:
                raise self._too_large(staged)
        if not staged and not self.packed:
            raise self._too_large(staged)

    @cached_property
    def packed(self) -> bytes | None:
        """The archive, compressed, or None if that would not fit in a ConfigMap."""
        if self.size > _WORTH_PACKING:
            return None
        self.write(buffer := io.BytesIO())
        packed = gzip.compress(buffer.getvalue(), compresslevel=6, mtime=0)
        return packed if len(packed) <= MAX_PACKED else None

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of what `write` writes."""
        self.write(cast(IO[bytes], hashing := _Hashing()))
        return hashing.state.hexdigest()

    def write(self, target: IO[bytes]) -> None:
        """A tar archive. The same files always give the same bytes."""
        with tarfile.open(fileobj=target, mode="w|") as archive:
            for path in self._sizes:
                entry, facts = tarfile.TarInfo(path.relative_to(self._path).as_posix()), path.stat()
                entry.mode, entry.mtime = 0o755 if facts.st_mode & 0o100 else 0o644, _EVERY_FILES_TIME
                if path.is_dir():
                    entry.type = tarfile.DIRTYPE
                    archive.addfile(entry)
                    continue
                with path.open("rb") as file:
                    entry.size = facts.st_size
                    archive.addfile(entry, file)

    def _too_large(self, staged: bool) -> GanglineError:
        largest = max(self._sizes, key=self._sizes.__getitem__)
        limit = (
            f"{MAX_STAGED // 2**30} GiB in {MAX_FILES:,} files"
            if staged
            else f"{MAX_PACKED // 1024} KiB once packed"
        )
        remedy = "" if staged else "Name a claim to stage it on, with --stage or stage=. "
        return GanglineError(
            f"working_dir: {self._path} is too large to travel with the job. The limit is {limit}; "
            f"{largest.relative_to(self._path)} alone has {self._sizes[largest] // 1024:,} KiB. {remedy}"
            "Leave files out with .gitignore or --exclude, and put data on a claim with --volume or volumes=."
        )


class _Hashing:
    def __init__(self) -> None:
        self.state = hashlib.sha256()
        self.write = self.state.update


def _files(folder: Path, rules: _Rules, excluded: tuple[Path, GitIgnoreSpec]) -> Iterator[Path]:
    """A folder's own files first. As in git, no pattern brings a file back from a folder that is left out."""
    rules = [*rules, *_gitignore(folder)]
    with os.scandir(folder) as entries:
        found = sorted((each.is_dir(follow_symlinks=False), Path(each)) for each in entries)
    for is_folder, path in found:
        if not _is_left_out(path, is_folder, rules, excluded):
            if is_folder:
                inside = _files(path, rules, excluded)
                yield next(inside, path)  # An empty one stands for itself.
                yield from inside
            elif path.is_file():
                yield path


def _is_left_out(path: Path, is_folder: bool, rules: _Rules, excluded: tuple[Path, GitIgnoreSpec]) -> bool:
    def says(base: Path, spec: GitIgnoreSpec) -> bool | None:
        return spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder).include

    if (asked := says(*excluded)) is not None:
        return asked
    # Secrets and version control live in what is hidden.
    if path.name.startswith(".") or (
        is_folder and (path.name == "__pycache__" or (path / "pyvenv.cfg").exists())
    ):
        return True
    return next((said for each in reversed(rules) if (said := says(*each)) is not None), False)


def _rules_above(folder: Path) -> _Rules:
    """Those of its repository, unless they leave out the very folder that was asked for."""
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    rules = [
        rule for each in reversed(folder.parents) if each.is_relative_to(top) for rule in _gitignore(each)
    ]
    return [(base, spec) for base, spec in rules if not spec.match_file(f"{folder.relative_to(base)}/")]


def _gitignore(folder: Path) -> _Rules:
    if not (file := folder / ".gitignore").is_file():
        return []
    return [(folder, _spec(str(file), file.read_text("utf-8-sig", "surrogateescape").splitlines()))]


def _spec(source: str, patterns: Sequence[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise GanglineError(f"{source}: {error}") from None
