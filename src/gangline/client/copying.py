"""Copying between a claim and this machine."""

import os
import shutil
import tarfile
import tempfile
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from msgspec import Struct, field

from gangline.client import claims
from gangline.client.claims import ClaimPath, Courier
from gangline.kube import Api
from gangline.model.errors import GanglineError

# A folder's entries begin with ./ and a lone file's does not.
_PACK = """
pack() {
  { said=$(tar "$@" 2>&1 >&3) && return; } 3>&1
  # A log that grows meanwhile is no error.
  echo "$said" | grep -q . && ! echo "$said" | grep -v 'changed as we read it' >&2
}
if [ -d "./$1" ]; then pack -C "./$1" -cf - .
elif [ -e "./$1" ]; then cd "$(dirname "./$1")" && pack -chf - -- "${1##*/}"
else echo "it has no /$1" >&2; false; fi
"""
_UNPACK = 'mkdir -p "./$1" && tar -C "./$1" -xof - && cat >/dev/null'


class Copied(Struct):
    files: int = 0
    size: int = 0
    skipped: list[str] = field(default_factory=list)
    """Devices, and links that lead out of the target."""


async def copy(api: Api, namespace: str, source: str, target: str, courier: Courier) -> Copied:
    """A folder's contents go into the target. So does a file, if the target is a folder or ends with /."""
    remote_source, remote_target = ClaimPath.parse(source), ClaimPath.parse(target)
    if remote_source and not remote_target:
        async with claims.opened(api, namespace, remote_source.claim, courier) as claim:
            return await claim.read(_PACK, remote_source.path, reader=partial(unpack, target))
    if remote_source or not remote_target:
        raise GanglineError(
            "Write exactly one side as CLAIM:/PATH. Put ./ before a local name that has a colon."
        )
    if not (local := Path(source).expanduser()).exists():
        raise GanglineError(f"{source}: no such file or folder")
    async with claims.opened(api, namespace, remote_target.claim, courier) as claim:
        folder, name, copied = remote_target.path, "." if local.is_dir() else local.name, Copied()
        if not (
            local.is_dir() or target.endswith("/") or await claim.output('[ ! -d "./$1" ] || echo so', folder)
        ):
            folder, _, name = folder.rpartition("/")
        await claim.write(_UNPACK, folder, writer=partial(_pack, local, name, copied))
    return copied


def _pack(local: Path, name: str, copied: Copied, stream: IO[bytes]) -> None:
    def counted(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        copied.files += entry.isfile()
        copied.size += entry.size
        return entry

    with tarfile.open(fileobj=stream, mode="w|") as archive:
        if name == ".":  # Entry by entry, so that the target keeps its own permissions.
            for path in sorted(local.iterdir()):
                archive.add(path, path.name, filter=counted)
        else:
            archive.add(local.resolve(), name, filter=counted)


def unpack(target: str, stream: IO[bytes]) -> Copied:
    """Whoever can write to the claim decides what the archive holds, so nothing in it is trusted."""
    top, copied, links = Path(target).expanduser(), Copied(), []
    try:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for number, entry in enumerate(archive):
                if not number and entry.isfile() and not (top.is_dir() or target.endswith("/")):
                    _write(top, entry, archive, copied)
                    break
                place = _inside(top, entry.name)
                if place and entry.isdir():
                    place.mkdir(parents=True, exist_ok=True)
                elif place and entry.isfile():
                    _write(place, entry, archive, copied)
                elif place and entry.islnk() and (first := _inside(top, entry.linkname)) and first.is_file():
                    place.unlink(missing_ok=True)
                    os.link(first, place)
                elif place and entry.issym():
                    links.append(entry)
                else:
                    copied.skipped.append(entry.name)
    except tarfile.TarError as error:
        raise GanglineError(f"The copy is not whole: {error}") from None
    except OSError as error:
        raise GanglineError(f"{error.filename or target}: {error.strerror}") from None
    _link(top, links, copied)
    return copied


def _inside(top: Path, name: str) -> Path | None:
    """Where that entry belongs, unless its name or a link on the way leads out."""
    path = PurePosixPath(name)
    stays = not path.is_absolute() and ".." not in path.parts and _is_under(top, top / path)
    return top / path if stays else None


def _is_under(top: Path, path: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(top))


def _write(place: Path, entry: tarfile.TarInfo, archive: tarfile.TarFile, copied: Copied) -> None:
    """Under another name at first, so that a copy that breaks off spoils no file."""
    place.parent.mkdir(parents=True, exist_ok=True)
    content = archive.extractfile(entry)
    assert content
    with tempfile.TemporaryDirectory(dir=place.parent, prefix=".gangline-") as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            shutil.copyfileobj(content, file)
        draft.chmod(entry.mode & 0o755 | 0o600)
        os.utime(draft, (entry.mtime, entry.mtime))
        draft.replace(place)
    copied.files += 1
    copied.size += entry.size


def _link(top: Path, links: list[tarfile.TarInfo], copied: Copied) -> None:
    """Symbolic links are made last, so that no file is written through one.

    They are judged only once all are there, since one may change where another leads.
    """
    made = []
    for entry in links:
        if (place := _inside(top, entry.name)) and (place.is_symlink() or not place.exists()):
            place.unlink(missing_ok=True)
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(entry.linkname)
            made.append((place, entry.name))
        else:
            copied.skipped.append(entry.name)
    for place, name in [each for each in made if not _is_under(top, each[0])]:
        place.unlink()
        copied.skipped.append(name)
