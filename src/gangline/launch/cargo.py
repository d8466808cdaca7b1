"""What a builder adds to its pods: claims, the working folder, packages, and the keeping of logs."""

import base64
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from msgspec import Struct

from gangline.client.claims import ClaimPath
from gangline.client.ranks import INSTALLER, PACKAGES, with_packages
from gangline.kube.job_files import files_name
from gangline.launch.folder import Folder
from gangline.lifecycle.slots import SLOT_ANNOTATION
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Manifest, at
from gangline.model.pod_failures import RANK_ANNOTATION
from gangline.model.templates import append, from_field, set_variables

WORKDIR = "/tmp/workdir"
_FILES = "/tmp/files"
_STAGED = "/tmp/staged"
_LOGS = "/tmp/logs"
_IN_POD = ("python3", f"{_FILES}/in_pod.py")
_FOR_LOGS = {
    "GANGLINE_SLOT": from_field(f"metadata.annotations['{SLOT_ANNOTATION}']"),
    "GANGLINE_RANK": from_field(f"metadata.annotations['{RANK_ANNOTATION}']"),
    "GANGLINE_UID": from_field(f"metadata.labels['{JOB_LABEL}']"),
}


class Cargo(Struct, frozen=True):
    """All that a job needs besides its image."""

    job: str
    volumes: Mapping[str, str]
    folder: Folder | None
    stage: str | None
    requirements: str
    log_dir: ClaimPath | None
    has_grace: bool

    @property
    def staged(self) -> ClaimPath | None:
        """Where the folder must be, if it is too large for the ConfigMap."""
        if not (self.folder and self.stage) or self.folder.packed:
            return None
        return ClaimPath(self.stage, f".gangline/folders/{self.folder.digest}.tar")

    def config_map(self) -> Manifest | None:
        texts = {"requirements.txt": self.requirements} if self.requirements else {}
        if self.requirements or self._supervised:
            texts["in_pod.py"] = (files("gangline.launch") / "in_pod.py").read_text()
        packed = self.folder and self.folder.packed
        archive = {"folder.tar.gz": base64.b64encode(packed).decode()} if packed else None
        if not (texts or archive):
            return None
        content = {"binaryData": archive, "data": texts or None}
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": files_name(self.job, content)},
            **content,
        }

    def supervised(self, command: Sequence[str]) -> list[str]:
        """The command, under the program that keeps its log and passes signals on, if either is wanted."""
        stem = f"{self._logs_mount}/{self.log_dir.path}/{self.job}".replace("//", "/") if self.log_dir else ""
        return [*_IN_POD, "run", stem, *command] if self._supervised else list(command)

    def command(self, words: Sequence[str]) -> list[str]:
        return with_packages(self.supervised(words)) if self.requirements else self.supervised(words)

    def load(self, pod: Manifest) -> None:
        """Add all of it to a pod's spec, for its first container."""
        main = pod["containers"][0]

        def mount(container: Manifest, name: str, path: str, source: Manifest) -> None:
            # A kubelet never starts a pod that has one claim under two names.
            same = (
                each["name"] for each in pod.get("volumes", ()) if each == {**source, "name": each["name"]}
            )
            if not (known := next(same, None) if "emptyDir" not in source else None):
                append(pod, "volumes", [{"name": name, **source}])
            append(container, "volumeMounts", [{"name": known or name, "mountPath": path}])

        def init_container(name: str, *command: str, **fields: Any) -> Manifest:
            limits = {key: main["resources"]["limits"][key] for key in ("cpu", "memory")}
            container = {"name": name, "image": main["image"], "command": list(command), **fields}
            container |= {
                "resources": {"limits": limits},
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }
            append(pod, "initContainers", [container])
            return container

        for index, (claim, path) in enumerate(self.volumes.items()):
            mount(main, f"claim-{index}", path, _claim(claim))
        if self.log_dir:
            set_variables(main, _FOR_LOGS)
            if self.log_dir.claim not in self.volumes:
                mount(main, "logs", _LOGS, _claim(self.log_dir.claim))
        config_map = {"configMap": {"name": at(self.config_map(), ("metadata", "name"))}}
        if self.requirements or self._supervised:
            mount(main, "files", _FILES, config_map)
        if self.folder:
            mount(main, "workdir", WORKDIR, {"emptyDir": {}})
            main["workingDir"], staged = WORKDIR, self.staged
            archive = f"{_STAGED}/{staged.path}" if staged else f"{_FILES}/folder.tar.gz"
            unpack = init_container("unpack", "python3", "-m", "tarfile", "-e", archive, WORKDIR)
            mount(
                unpack,
                *(("staged", _STAGED, _claim(staged.claim)) if staged else ("files", _FILES, config_map)),
            )
            append(unpack, "volumeMounts", [{"name": "workdir", "mountPath": WORKDIR}])
        if self.requirements:
            mount(main, "packages", PACKAGES, {"emptyDir": {}})
            like_main = {key: main.get(key) for key in ("env", "envFrom", "volumeMounts")}
            words = *_IN_POD, "install", f"{_FILES}/requirements.txt", PACKAGES
            init_container(INSTALLER, *words, workingDir=WORKDIR if self.folder else PACKAGES, **like_main)

    @property
    def _supervised(self) -> bool:
        """Whether the command runs under `in_pod.py`.

        A grace needs that too: as process 1, a program with no handler would never hear SIGTERM.
        """
        return bool(self.log_dir) or self.has_grace

    @property
    def _logs_mount(self) -> str:
        return self.volumes.get(self.log_dir.claim, _LOGS).rstrip("/") if self.log_dir else ""


def _claim(name: str) -> Manifest:
    return {"persistentVolumeClaim": {"claimName": name}}
