"""Sending jobs to other clusters, by MultiKueue's API. This one is the *manager*, and those the *workers*.

A job that has reserved its quota is *offered*: each worker gets a copy behind a start gate. The first that
finds a node for every pod is chosen. That choice is stored, and only then is the gate opened.

    a job's decision (_sending) ─► its record (state) ─► one writer for each worker (_writer) ─► copies
            ▲                                                                                      │
            └────────────────────────── one set of watches for each worker (_link) ◄───────────────┘

So no decision waits for a worker, and nothing is done on one that does not follow from a stored record.
The dispatcher is not even imported until a cluster has such a check.
"""

from gangline.controller import CheckController, Extension, Host
from gangline.queues.checks import MULTIKUEUE


def multikueue(worker_lost_timeout: float | None = None) -> CheckController:
    """With a timeout, a job whose worker has been silent for so many seconds may start in another."""

    def make(host: Host) -> Extension:
        from gangline.dispatch._dispatcher import Dispatcher

        return Dispatcher(host, worker_lost_timeout)

    return CheckController(MULTIKUEUE, make)
