"""A pod's volumes, each a folder that its containers mount."""

import asyncio
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from msgspec import Struct

from gangline.model.errors import GanglineError
from gangline.sandbox._environment import expand
from gangline.sandbox._mounts import Mount
from gangline.sandbox._plan import Plan
from gangline.sandbox._sources import ConfigError, NotFound, Sources, pick
from gangline.sandbox._views import (
    ClaimRef,
    EmptyDir,
    Files,
    Projected,
    Projection,
    Reference,
    Volume,
    VolumeMount,
)

_REFRESH_SECONDS = 30


class NotMounted(Exception):
    """A volume's source is missing. As with a kubelet, only an Event says which."""


class _File(Struct, frozen=True):
    content: bytes
    mode: int


class Volumes:
    def __init__(self, plan: Plan, sources: Sources) -> None:
        self._claims = plan.volumes
        self._sources = sources
        self._on_disk = plan.layout.pods / sources.pod.metadata.uid / "volumes"
        self._in_memory = plan.layout.memory / sources.pod.metadata.uid
        self._declared = {volume.name: volume for volume in sources.pod.spec.volumes}
        self._projected: dict[str, dict[str, _File]] = {}

    def shared_memory(self) -> Mount:
        return Mount(_made(self._in_memory / ".shm"), Path("/dev/shm"), writable=True)

    async def mount(self, wanted: VolumeMount, variables: Mapping[str, str]) -> Mount:
        try:
            folder, writable = await self._folder(self._declared[wanted.name])
        except NotFound as error:
            message = f'MountVolume.SetUp failed for volume "{wanted.name}" : {error}'
            await self._sources.warn("FailedMount", message)
            raise NotMounted from None
        source = (folder / (wanted.sub_path or expand(wanted.sub_path_expr, variables))).resolve()
        if not source.is_relative_to(folder):
            raise ConfigError(f'the subPath of volume "{wanted.name}" leads out of it')
        if not source.exists():
            source.mkdir(parents=True)
        return Mount(source, Path("/", wanted.mount_path), writable and not wanted.read_only)

    async def refresh(self) -> NoReturn:
        """Follow changes to ConfigMaps, Secrets and the pod, and renew tokens."""
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            for name in list(self._projected):
                try:
                    await self._folder(self._declared[name])
                except (GanglineError, OSError) as error:
                    logging.warning("Volume %s keeps its old files: %s", name, error)

    async def _folder(self, volume: Volume) -> tuple[Path, bool]:
        """The volume's folder, up to date, and whether containers may write to it."""
        match volume:
            case Volume(empty_dir=EmptyDir(medium)):
                return _made((self._in_memory if medium else self._on_disk) / volume.name), True
            case Volume(persistent_volume_claim=ClaimRef(claim, read_only)):
                if claim not in self._claims:
                    raise ConfigError(f'no folder backs the claim "{claim}": pass --volume {claim}=DIR')
                return self._claims[claim], not read_only
            case Volume(projected=Projected(parts, mode)):
                files: dict[str, _File] = {}
                for part in parts or ():
                    files |= await self._files(volume.name, part, mode)
            case _:
                files = await self._files(volume.name, volume, None)
        folder = _made(self._in_memory / volume.name)
        _replace_files(folder, self._projected.get(volume.name, {}), files)
        self._projected[volume.name] = files
        return folder, False

    async def _files(self, volume: str, part: Projection, mode: int | None) -> dict[str, _File]:
        sources = self._sources
        match part:
            case Projection(config_map=Files() as files):
                data = await sources.config_map(files.name, files.optional)
                contents = _chosen(data, "ConfigMap", files.name, files)
            case Projection(secret=Files() as files):
                name = files.secret_name or files.name
                contents = _chosen(await sources.secret(name, files.optional), "Secret", name, files)
            case Projection(downward=Files() as files):
                contents = {item.path: await sources.value(item) for item in files.items}
            case Projection(service_account_token=token) if token:
                files, contents = Files(), {token.path: await sources.token(token)}
            case _:
                raise ConfigError(
                    f'volume "{volume}" is of a type that the sandbox lacks. It has emptyDir, configMap, '
                    "secret, downwardAPI, projected, and persistentVolumeClaim with --volume CLAIM=DIR"
                )
        modes = {item.path: item.mode for item in files.items if item.mode is not None}
        usual = files.default_mode if mode is None else mode
        return {
            path: _File(content, modes.get(path, usual))
            for path, content in contents.items()
            if content is not None
        }


def _chosen(data: Mapping[str, bytes], kind: str, name: str, files: Files) -> Mapping[str, bytes | None]:
    items = {item.path: pick(data, kind, Reference(name, item.key, files.optional)) for item in files.items}
    return items or data


def _replace_files(folder: Path, old: Mapping[str, _File], new: Mapping[str, _File]) -> None:
    for path in old.keys() - new.keys():
        (folder / path).unlink()
    for path, file in new.items() - old.items():
        draft = folder / "..draft"  # No key may begin with two dots.
        draft.write_bytes(file.content)
        draft.chmod(file.mode)
        _made((folder / path).parent)
        draft.replace(folder / path)


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder
