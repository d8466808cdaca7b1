"""Room that came free between the slices of a pass. It is the next pass's to give.

Jobs that have had their turn never saw it, and may be ahead of those that have not. To start over for their
sake would let steady change keep the end of the line from ever having a turn.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import Amounts
from gangline.scheduling._charges import Item
from gangline.scheduling._demand import Ask
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._nodes import Column
from gangline.scheduling._turn import Turn


class NewRoom:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._on_nodes: dict[str, Column] = {}
        self._in_queues: dict[str, Counter[Item]] = {}
        self._left_to_users: dict[tuple[str, str], Amounts] = {}
        self._any = False

    def __bool__(self) -> bool:
        return self._any

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Whatever comes free meanwhile is new, and so is all of a node that has come or changed."""
        ledger, table = self._ledger, self._ledger.table
        old = {name: free - self._on_nodes.get(name, 0) for name, free in ledger.free.items()}
        used = {name: ledger.in_queue(name) for name in ledger.accounts.queues}
        yield
        if ledger.table is not table:
            same = {
                each.name: row for row, each in enumerate(table.nodes) if ledger.nodes.get(each.name) == each
            }
            rows = [same.get(name, -1) for name in ledger.table.names]
            old = {name: np.append(free, 0)[rows] for name, free in old.items()}
        self._on_nodes = {name: free - old.get(name, 0) for name, free in ledger.free.items()}
        for name, before in used.items():
            before.subtract(ledger.in_queue(name))
            self._in_queues.setdefault(name, Counter()).update(before)
        on_nodes = any((each > 0).any() for each in self._on_nodes.values())
        self._any = on_nodes or any(+each for each in self._in_queues.values())

    @contextmanager
    def withheld(self, turn: Turn) -> Iterator[Turn]:
        """The ledger without it, and the turn without what its user has given back."""
        ledger, now = self._ledger, turn.budget.left_to_user
        if not self._any:
            yield turn
            return
        then = self._left_to_users.get((turn.ask.queue, turn.ask.user), now)
        left = {name: min(value, then.get(name, value)) for name, value in now.items()}
        room = {name: new.clip(0) + ledger.withheld.get(name, 0) for name, new in self._on_nodes.items()}
        with ledger.withholding(room), ExitStack() as stack:
            for name in self._in_queues.keys() & ledger.accounts.queues.keys():
                stack.enter_context(ledger.accounts.queues[name].using(+self._in_queues[name]))
            yield replace(turn, budget=replace(turn.budget, left_to_user=left))

    def note_user_limit(self, ask: Ask, left: Amounts) -> None:
        """The ask was refused because only this much was left to its user."""
        self._left_to_users.setdefault((ask.queue, ask.user), left)
