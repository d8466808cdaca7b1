"""Whether a controller is at work, by its Lease and by the jobs that it has not answered."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime

from gangline.controller import LEASE_NAME, shares_grant
from gangline.install import NAMESPACE
from gangline.kinds import KINDS
from gangline.kube import Api
from gangline.lifecycle.kind import Kind, PodlessKind
from gangline.model.errors import Invalid
from gangline.model.objects import Object, Wire
from gangline.model.resources import LEASE


class _Lease(Wire, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 15
    renew_time: datetime | None = None


class Leadership:
    """Clocks may differ, so the Lease is judged by whether it is seen to change."""

    def __init__(self) -> None:
        self.renewed = 0.0
        """By the leader's clock, or 0 if there is no Lease."""
        self.has_changed = False
        self._lease, self._since = _Lease(), time.monotonic()

    async def look(self, api: Api) -> None:
        found = await api.get(LEASE, NAMESPACE, LEASE_NAME, Object)
        if (lease := found.spec(_Lease) if found else _Lease()) != self._lease:
            self.has_changed = bool(self.renewed and lease.holder_identity)
            self._lease, self._since = lease, time.monotonic()
            self.renewed = lease.renew_time.timestamp() if lease.renew_time else 0

    @property
    def lapses(self) -> float:
        return self.renewed + self._lease.lease_duration_seconds

    @property
    def is_silent(self) -> bool:
        """For as long as a leader trusts a Lease that it has not renewed."""
        return (
            bool(self.renewed) and time.monotonic() - self._since > self._lease.lease_duration_seconds * 2 / 3
        )


def unanswered(jobs: Iterable[tuple[Kind, Object]], workloads: Iterable[Object]) -> Iterator[Object]:
    answered = {owner.uid for each in workloads if (owner := each.metadata.controller)}
    for kind, job in jobs:
        try:
            if job.metadata.uid not in answered and not job.metadata.terminating:
                if kind.serves(job) and not shares_grant(job, KINDS):
                    yield from () if isinstance(kind, PodlessKind) and not kind.awaits_answer(job) else [job]
        except Invalid:
            continue
