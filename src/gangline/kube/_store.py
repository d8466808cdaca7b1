"""The cache of one type of object: what the watch has shown, overlaid with our own later writes."""

import asyncio
import logging
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Generic, TypeVar

from msgspec import Raw
from msgspec.structs import replace

from gangline.kube._errors import ApiError
from gangline.kube._json import decode
from gangline.model.objects import Meta, Stored, Wire

S = TypeVar("S", bound=Stored)

log = logging.getLogger(__name__)


class _Identity(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Identified(Wire, frozen=True):
    metadata: _Identity = _Identity()


def identify(raw: bytes | Raw) -> Stored:
    """Which object and version this is, however odd the rest of it may be."""
    found = decode(raw, _Identified).metadata
    return Stored(Meta(found.name, found.namespace, found.uid, found.resource_version))


class Store(Generic[S]):
    """An object here never goes back to an older version, in whatever order the news arrives.

    `on_change(old, new)` is called after each change; `old` and `new` are never two different UIDs.
    `index(object)` gives the keys under which `indexed` finds it.
    """

    def __init__(
        self,
        view: type[S],
        on_change: Callable[[S | None, S | None], None] = lambda old, new: None,
        index: Callable[[S], Iterable[Hashable]] = lambda _: (),
    ) -> None:
        self.synced = asyncio.Event()
        self.heard = 0.0
        """When its watch last opened, or gave an event or a bookmark."""
        self.failure: ApiError | None = None
        """Why it is not being watched now."""
        self._view = view
        self._on_change = on_change
        self._index = index
        self._objects: dict[str, dict[str, S]] = {}
        """By namespace and name."""
        self._indexed: dict[Hashable, dict[str, S]] = {}
        self._deleted_by_us: set[str] = set()
        self._watched = 0

    def get(self, namespace: str, name: str) -> S | None:
        return self._objects[namespace].get(name) if namespace in self._objects else None

    def in_namespace(self, namespace: str) -> list[S]:
        return list(self._objects.get(namespace, {}).values())

    def indexed(self, key: Hashable) -> list[S]:
        return list(self._indexed.get(key, {}).values())

    def __iter__(self) -> Iterator[S]:
        return iter([each for by_name in self._objects.values() for each in by_name.values()])

    def __len__(self) -> int:
        return sum(map(len, self._objects.values()))

    def decode(self, raw: bytes | Raw) -> S | None:
        """An object that cannot be read is logged and left out, so that it never stops the others."""
        try:
            return decode(raw, self._view)
        except ValueError as error:
            log.warning("Cannot read %s/%s: %s", *_key(identify(raw)), error)
            return None

    # What the watch tells.

    def listed(self, objects: list[S], version: str) -> None:
        if int(version) < self._watched:
            return
        present = {_key(each) for each in objects}
        for old in self:
            if _key(old) not in present and _version(old) <= int(version):
                self._swap(old, None)
        for each in objects:
            self._put(each)
        self._watched = int(version)
        self.synced.set()

    def changed(self, new: S) -> None:
        self._watched = _version(new)
        self._put(new)

    def deleted(self, last: Stored) -> None:
        self._watched = _version(last)
        if (old := self.get(*_key(last))) and _version(old) <= _version(last):
            self._swap(old, None)

    def rewound(self) -> None:
        """The server has gone back to a backup, so no version that is known here means anything."""
        self._watched = 0
        for old in self:
            self._swap(old, None)

    # What our own requests tell, ahead of the watch.

    def overlay(self, raw: bytes) -> None:
        # If the watch is already past this version, it may also have shown the object's deletion.
        if (new := self.decode(raw)) and _version(new) > self._watched:
            self._put(new)

    def overlay_deletion(self, namespace: str, name: str, uid: str) -> None:
        """Show the object as terminating until the watch shows it gone."""
        if (old := self.get(namespace, name)) and old.metadata.uid == uid and not old.metadata.terminating:
            self._deleted_by_us.add(uid)
            self._swap(old, _terminating(old))

    def _put(self, new: S) -> None:
        old = self.get(*_key(new))
        if old and _version(old) >= _version(new):
            return
        if old and old.metadata.uid != new.metadata.uid:
            self._swap(old, None)
            old = None
        self._swap(old, _terminating(new) if new.metadata.uid in self._deleted_by_us else new)

    def _keys(self, each: S) -> set[Hashable]:
        try:
            return set(self._index(each))
        except Exception:
            log.exception("Cannot index %s/%s", *_key(each))
            return set()

    def _swap(self, old: S | None, new: S | None) -> None:
        if old:
            for key in self._keys(old):
                del self._indexed[key][old.metadata.uid]
                if not self._indexed[key]:
                    del self._indexed[key]
        if new:
            self._objects.setdefault(new.metadata.namespace, {})[new.metadata.name] = new
            for key in self._keys(new):
                self._indexed.setdefault(key, {})[new.metadata.uid] = new
        elif old:
            del self._objects[old.metadata.namespace][old.metadata.name]
            if not self._objects[old.metadata.namespace]:
                del self._objects[old.metadata.namespace]
            self._deleted_by_us.discard(old.metadata.uid)
        try:
            self._on_change(old, new)
        except Exception:
            log.exception("Cannot take in a change to %s", next(_key(each) for each in (new, old) if each))


def _key(each: Stored) -> tuple[str, str]:
    return each.metadata.namespace, each.metadata.name


def _version(each: Stored) -> int:
    # Versions of one type of object are etcd revisions, and so are ordered.
    return int(each.metadata.resource_version or 0)  # A dry run's answer has none.


def _terminating(each: S) -> S:
    if each.metadata.terminating:
        return each
    return replace(each, metadata=replace(each.metadata, deletion_timestamp=datetime.now(UTC)))
