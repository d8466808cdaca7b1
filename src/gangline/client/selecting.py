"""Choosing many jobs: by their names' patterns, their labels, and how they stand."""

import asyncio
from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from gangline.client.applied import Applied
from gangline.client.locating import is_pattern, jobs_in, listed, split_name, types_called
from gangline.client.overview import in_order
from gangline.client.owners import OWNERS, owner_type, with_owners
from gangline.client.rows import JobRow, State, bare_row, readable_row
from gangline.client.users import who_am_i
from gangline.kube import Api
from gangline.model.errors import Invalid, suggestion
from gangline.queues.api import WORKLOAD


class Selection(Struct, frozen=True):
    """All of it must hold. Of the patterns, and of the states, any one will do."""

    patterns: Sequence[str] = ()
    selector: str = ""
    mine: bool = False
    user: str = ""
    queue: str = ""
    """A LocalQueue or a ClusterQueue."""
    states: Sequence[str] = ()

    @property
    def only_names(self) -> bool:
        """Whether it names its jobs one by one."""
        return self == Selection(self.patterns) and not any(map(is_pattern, self.patterns))

    @property
    def wanted_states(self) -> set[State]:
        known = {each.lower(): each for each in State}
        known |= {"pending": State.WAITING, "completed": State.SUCCEEDED}  # Slurm's.
        words = " ".join(self.states).lower().replace(",", " ").split()
        if word := next((each for each in words if each not in known), None):
            raise Invalid(
                "state", f"{word!r} is not one of {', '.join(State).lower()}{suggestion(word, known)}"
            )
        return {known[each] for each in words}


async def selected_rows(
    api: Api, namespace: str, selection: Selection, rows: Sequence[JobRow]
) -> list[JobRow]:
    """Of these rows and their owners', those that are chosen.

    An array stands for its tasks, and a service for its cluster. Those are listed by themselves only if a
    pattern matches them and not their owner.
    """
    lists = await asyncio.gather(*(listed(api, each, namespace) for each in OWNERS))
    owners = {
        key: [each.object for each in some if each.kind] for key, some in zip(OWNERS, lists, strict=True)
    }
    rows, folded = with_owners(rows, owners)
    user, states = await who_am_i(api) if selection.mine else selection.user, selection.wanted_states
    labelled = selection.selector and {
        e.object.metadata.uid for e in await jobs_in(api, namespace, selection.selector)
    }
    patterns = [
        (place, {e.kind for e in types_called(kind)}, name)
        for place, kind, name in map(split_name, selection.patterns)
    ]

    def is_named(row: JobRow) -> bool:
        return any(
            fnmatchcase(row.namespace, place or "*") and row.kind in kinds and fnmatchcase(row.name, name)
            for place, kinds, name in patterns
        )

    def holds(row: JobRow) -> bool:
        return (
            (not patterns or is_named(row))
            and (not selection.selector or row.uid in labelled)
            and user in ("", row.user)
            and selection.user in ("", row.user)
            and selection.queue in ("", row.queue, row.cluster_queue)
            and (not states or row.state in states)
        )

    named = {(row.namespace, row.title) for row in rows if is_named(row)}
    apart = (row for row in folded if patterns and (row.namespace, row.owner) not in named)
    return in_order(filter(holds, (*rows, *apart)))


async def selected_jobs(api: Api, namespace: str, selection: Selection) -> list[tuple[Applied, JobRow]]:
    """With no namespace, in all that the user may see. A pattern may name its own."""
    if any(split_name(each)[0] for each in selection.patterns):
        own = (
            each if split_name(each)[0] or not namespace else f"{namespace}/{each}"
            for each in selection.patterns
        )
        selection = replace(selection, patterns=list(own))
        places = {split_name(each)[0] for each in selection.patterns}
        namespace = min(places) if len(places) == 1 and not is_pattern(min(places)) else ""
    jobs = await jobs_in(api, namespace)
    stored = {
        row.uid: row for each in await listed(api, WORKLOAD, namespace) if (row := readable_row(each.object))
    }
    rows = [
        stored.get(each.object.metadata.uid) or bare_row(each.resource, each.object.metadata)
        for each in jobs
        if not owner_type(each)
    ]
    chosen = {row.uid: row for row in await selected_rows(api, namespace, selection, rows)}
    return [(each, chosen[uid]) for each in jobs if (uid := each.object.metadata.uid) in chosen]
