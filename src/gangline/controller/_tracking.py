"""Which job looked at what, so that it is decided again when that changes.

A topic is anything that a decision can read: one object, a namespace's objects of a type, or an owner's.
"""

from collections.abc import Callable, Hashable

from gangline.model.resources import Resource
from gangline.model.sharing import shared

Key = tuple[Resource, str, str]
"""An object's type, namespace and name."""


class Tracker:
    def __init__(self, wake: Callable[[Key, Hashable, float], None]) -> None:
        """`wake(reader, topic, within)` hears of each change to what a reader depends on."""
        self._wake = wake
        self._topics: dict[Key, tuple[Hashable, ...]] = {}
        self._first: dict[Hashable, Key] = {}
        """Most topics have one reader, and a set for each would outweigh the rest of a job."""
        self._others: dict[Hashable, set[Key]] = {}

    def set_reads(self, reader: Key, topics: set[Hashable]) -> None:
        """Replace what the reader depends on."""
        if (before := set(self._topics.get(reader, ()))) == topics:
            return
        for topic in before - topics:
            if self._first.get(topic) == reader:
                del self._first[topic]
                continue
            self._others[topic].remove(reader)
            if not self._others[topic]:
                del self._others[topic]
        for topic in map(shared, topics - before):
            if self._first.setdefault(topic, reader) != reader:
                self._others.setdefault(topic, set()).add(reader)
        self._topics[reader] = tuple(map(shared, topics))
        if not topics:
            del self._topics[reader]

    def changed(self, *topics: Hashable, within: float = 0) -> None:
        """Their readers are to be decided again, `within` so many seconds."""
        for topic in topics:
            if first := self._first.get(topic):
                self._wake(first, topic, within)
            for reader in self._others.get(topic, ()):
                self._wake(reader, topic, within)
