"""From a container's spec to the jail and the command that run it."""

from pathlib import Path

from msgspec import Struct

from gangline.sandbox import _image
from gangline.sandbox._environment import declared_variables, expand, process_environment
from gangline.sandbox._mounts import Mount, mount_arguments
from gangline.sandbox._network import PodNetwork
from gangline.sandbox._plan import Plan
from gangline.sandbox._process import Jail
from gangline.sandbox._sources import ConfigError, Sources
from gangline.sandbox._views import ContainerSpec
from gangline.sandbox._volumes import Volumes


class Setup(Struct, frozen=True):
    jail: Jail
    command: list[str]
    last_words: Path
    """The file at the container's `terminationMessagePath`."""


class Site(Struct, frozen=True):
    """What the containers of one pod share."""

    plan: Plan
    network: PodNetwork
    sources: Sources
    volumes: Volumes

    def folder(self, spec: ContainerSpec, run: int) -> Path:
        return self.plan.layout.pods / self.sources.pod.metadata.uid / "containers" / spec.name / str(run)

    async def set_up(self, spec: ContainerSpec, folder: Path) -> Setup:
        if not spec.command and not spec.args:
            raise ConfigError("the container needs a command: the sandbox pulls no image to take one from")
        pod, workdir = self.sources.pod, self.plan.workdir
        declared = await declared_variables(spec, self.sources)
        volumes = [await self.volumes.mount(each, declared) for each in spec.volume_mounts]
        environment = process_environment(declared, pod.hostname)
        start = Path("/", spec.working_dir or workdir)
        user = {**pod.spec.security_context, **spec.security_context}.get("runAsUser", 0)

        root, marker, last_words = folder / "root", folder / _image.RAY_MARKER, folder / "termination-log"
        _image.unpack(root, pod, self.network.address, user)
        marker.write_text("{}\n")
        last_words.touch()
        mounts = [
            *(Mount(path, path) for path in _image.host_paths()),
            *([Mount(workdir, workdir, writable=True)] if workdir.parents else []),
            self.volumes.shared_memory(),
            Mount(self.plan.wheels, Path(_image.WHEELS)),
            *volumes,
            Mount(marker, start / (environment["HOME"] or "/") / marker.name),
            Mount(last_words, Path("/", spec.termination_message_path), writable=True),
        ]
        jail = Jail(
            bwrap=self.plan.binaries / "bwrap",
            network=self.network,
            hostname=pod.hostname,
            user=user,
            mounts=mount_arguments(root, mounts),
            workdir=str(start),
            environment=environment,
        )
        return Setup(jail, [expand(word, declared) for word in (*spec.command, *spec.args)], last_words)
