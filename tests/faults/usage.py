"""What was billed, held against what really ran."""

import time
from collections import Counter

from gangline.history.api import USAGE
from gangline.lifecycle.record import RECORD_ANNOTATION
from tests.builders import GPU
from tests.faults.gpus import gpus_of
from tests.faults.oracle import Grant, job_of, require
from tests.virtual.objects import is_terminating, namespace_of, uid_of

_LOST_IN_A_CRASH = 600
_STORED_WITHIN = 330
_NOTICED_WITHIN = 40
"""Seconds by which a watch may lag, or a controller be down, as a grant begins or ends."""


class _Integral:
    """GPUs times seconds, by namespace."""

    def __init__(self):
        self._now, self._past = {}, Counter()
        self.changes = Counter()
        """GPUs that were taken or given back."""

    def set(self, key, namespace, gpus):
        _, before, since = self._now.get(key, (namespace, 0, 0))
        if gpus != before:
            self._past[namespace] += before * (time.time() - since)
            self.changes[namespace] += abs(gpus - before)
            self._now[key] = namespace, gpus, time.time()

    def until(self, namespace, end):
        present = (gpus * max(0, end - since) for at, gpus, since in self._now.values() if at == namespace)
        return self._past[namespace] + sum(present)


class UsageOracle:
    """No more than the grants held, and no less than their pods ran. Hours at rest dwarf the margins."""

    def __init__(self, server):
        self._server = server
        self._held, self._ran = _Integral(), _Integral()

    def changed(self, plural, old, new):
        stored, gone = new or old, not new or is_terminating(new)
        key, namespace = uid_of(stored), namespace_of(stored)
        if plural == "workloads" and RECORD_ANNOTATION in stored["metadata"]["annotations"]:
            self._held.set(key, namespace, 0 if gone else sum(gpus for _, gpus in Grant(new).slots.values()))
        elif plural == "pods":
            runs = not gone and job_of(new) and new["status"]["phase"] == "Running"
            self._ran.set(key, namespace, gpus_of(new) if runs else 0)

    def at_rest(self, crashes):
        billed, now = Counter(), time.time()
        for sums in self._server.all(USAGE):
            rows = (row for row in sums["spec"].get("rows", ()) if row["resource"] == GPU)
            billed[namespace_of(sums)] += sum(used for row in rows for used in row["hours"].values())
        for namespace in {*billed, *self._ran.changes}:
            lag = _NOTICED_WITHIN * (self._held.changes[namespace] + self._ran.changes[namespace])
            most = self._held.until(namespace, now) + lag
            require(
                billed[namespace] <= most,
                f"billed twice: {namespace} has {billed[namespace]:.0f} of {most:.0f}",
            )
            lost = lag + _LOST_IN_A_CRASH * self._ran.changes[namespace] * bool(crashes)
            least = self._ran.until(namespace, now - _STORED_WITHIN) - lost
            require(
                billed[namespace] >= least,
                f"unbilled: {namespace} has {billed[namespace]:.0f} of {least:.0f}",
            )
