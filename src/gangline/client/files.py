"""Users' manifests, read from files, folders or standard input."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from gangline.kinds import kind_of
from gangline.model.documents import MAX_BYTES, parse_documents, read_documents
from gangline.model.errors import GanglineError, Invalid
from gangline.model.objects import Head, Manifest, read, without_nulls
from gangline.queues.api import QUEUE_LABEL

_SUFFIXES = (".yaml", ".yml", ".json")


class Document(Struct, frozen=True):
    source: str
    manifest: Manifest

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"].get("name", ""))

    @property
    def is_job(self) -> bool:
        kind = kind_of(self.manifest["apiVersion"], self.manifest["kind"])
        return bool(kind and (kind.definition or QUEUE_LABEL in self.manifest["metadata"].get("labels", {})))

    def error(self, problem: object) -> GanglineError:
        name = self.name or self.manifest["metadata"]["generateName"]
        return GanglineError(f"{self.source}: {self.manifest['kind']} {name}: {problem}")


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
        sorted(each for each in path.iterdir() if each.suffix.lower() in _SUFFIXES)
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
                yield Document(source, _checked(where, without_nulls(value)))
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
    # What `kubectl get -o yaml` adds belongs to the object that it came from.
    for field in ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"):
        manifest["metadata"].pop(field, None)
    return manifest
