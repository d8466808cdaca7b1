"""Users' manifests, read from files, folders or standard input."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from gangline.kinds import kind_of
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import GATE, POD_SET_LABEL
from gangline.model.association import JOB_LABEL
from gangline.model.documents import MAX_BYTES, parse_documents, read_documents
from gangline.model.errors import GanglineError, Invalid
from gangline.model.names import random_name
from gangline.model.objects import Head, Manifest, at, read, without_nulls
from gangline.model.resources import JOB
from gangline.queues.api import QUEUE_LABEL

SUFFIXES = (".yaml", ".yml", ".json")
_SERVERS_FIELDS = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
_JOBS_LABELS = (
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
)


class Document(Struct, frozen=True):
    source: str
    """Empty if a builder has made it."""
    manifest: Manifest
    generated: bool = False
    """Whether its name was drawn here, from its `generateName`."""

    @property
    def namespace(self) -> str:
        return str(self.manifest["metadata"].get("namespace", ""))

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"].get("name", ""))

    @property
    def is_job(self) -> bool:
        """A built-in kind is one only with a queue label."""
        labelled = QUEUE_LABEL in self.manifest["metadata"].get("labels", {})
        return self.is_custom_job or (labelled and self._kind is not None)

    @property
    def is_custom_job(self) -> bool:
        """Whether it is a job of a kind whose CRD Gangline installs."""
        return bool(self._kind and self._kind.definition)

    @property
    def _kind(self) -> Kind | None:
        return kind_of(self.manifest["apiVersion"], self.manifest["kind"])

    def error(self, problem: object) -> GanglineError:
        name = self.manifest["metadata"]["generateName"] if self.generated else self.name
        return GanglineError(f"{self.source}: {self.manifest['kind']} {name}: {problem}".removeprefix(": "))


def read_manifests(paths: Iterable[Path]) -> list[Document]:
    documents = []
    for path in paths:
        found = [each for source, values in _sources(path) for each in _documents(source, values)]
        if not found:
            raise GanglineError(f"{path}: holds no Kubernetes object")
        documents += found
    return documents


def documents_of(source: str, values: Sequence[object]) -> list[Document]:
    return list(_documents(source, values))


def _sources(path: Path) -> Iterator[tuple[str, list[object]]]:
    if str(path) == "-":
        try:
            yield "standard input", parse_documents(sys.stdin.buffer.read(MAX_BYTES + 1))
        except Invalid as error:
            raise GanglineError(f"standard input: {error}") from None
        return
    files = (
        sorted(each for each in path.iterdir() if each.suffix.lower() in SUFFIXES)
        if path.is_dir()
        else [path]
    )
    yield from ((str(each), read_documents(each)) for each in files)


def _documents(source: str, values: Sequence[object]) -> Iterator[Document]:
    for number, value in enumerate(values, 1):
        where = f"{source}, object {number}" if len(values) > 1 else source
        match value:
            case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
                yield from _documents(source, items)
            case dict():
                yield _named(source, _checked(where, without_nulls(value)))
            case _:
                raise GanglineError(
                    f"{where}: expected a Kubernetes object, with apiVersion, kind and metadata"
                )


def _checked(where: str, manifest: Manifest) -> Manifest:
    for field in ("apiVersion", "kind", "metadata"):
        near = next((key for key in manifest if key.strip().lower() == field.lower()), None)
        if field not in manifest:
            raise GanglineError(f"{where}: has no {field}" + (f"; {near!r} must be spelt so" if near else ""))
    try:
        meta = read(manifest, Head).metadata
    except Invalid as error:
        raise GanglineError(f"{where}: {error}") from None
    if not meta.name and not meta.generate_name:
        raise GanglineError(f"{where}: metadata.name: is required")
    _forget_its_origin(manifest)
    return manifest


def _named(source: str, manifest: Manifest) -> Document:
    """Were the server to draw the name, a create that is sent again would make a second object."""
    metadata = manifest["metadata"]
    if generated := not metadata.get("name"):
        metadata["name"] = random_name(metadata["generateName"][:58])
    return Document(source, manifest, generated)


def _forget_its_origin(manifest: Manifest) -> None:
    """What `kubectl get -o yaml` adds belongs to the object that it came from."""
    metadata, spec = manifest["metadata"], manifest.get("spec")
    for field in _SERVERS_FIELDS:
        metadata.pop(field, None)
    if (manifest["apiVersion"], manifest["kind"]) != (JOB.api_version, JOB.kind):
        return
    labels, pod = at(spec, ("template", "metadata", "labels")), at(spec, ("template", "spec"))
    if not (isinstance(spec, dict) and isinstance(labels, dict) and isinstance(pod, dict)):
        return
    if _JOBS_LABELS[0] in labels and not spec.get("manualSelector"):
        spec.pop("selector", None)
        manifest.pop("status", None)
        for key in _JOBS_LABELS:
            labels.pop(key, None)
            metadata.get("labels", {}).pop(key, None)
    if labels.pop(JOB_LABEL, None):  # It had been let in, and must queue again.
        labels.pop(POD_SET_LABEL, None)
        pod["schedulingGates"] = [each for each in pod.get("schedulingGates", ()) if each != {"name": GATE}]
        if not pod["schedulingGates"]:
            del pod["schedulingGates"]
        spec["suspend"] = True
