"""What `logs` shows: which pods or kept files that comes from, and what to say of the rest."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct

from gangline.client import claims
from gangline.client.applied import Applied
from gangline.client.claims import ClaimPath, Courier
from gangline.client.details import parts
from gangline.client.follower import Listener
from gangline.client.following import follow
from gangline.client.kept_logs import kept_logs, read_kept
from gangline.client.logs import last_lines_from_ray, log_lines, prefix
from gangline.client.owners import children_of, with_the_pods
from gangline.client.ranks import Rank, listing, ranks_of, speakers
from gangline.client.remote import elsewhere
from gangline.client.serve_logs import may_read_serve_logs, serve_logs
from gangline.dispatch.state import Dispatch
from gangline.kinds.array.api import JOB_ARRAY, ArrayStatus, indexes_in, task_name
from gangline.kinds.ray.api import RAY_SERVICE
from gangline.kube import Api
from gangline.lifecycle.record import Record
from gangline.model.errors import GanglineError
from gangline.model.keys import LOG_DIR
from gangline.model.pod_failures import subject_of

Show = Callable[[str], None]


class Wanted(Struct, frozen=True):
    everything: bool = False
    """Every rank and, unless one is named, every try."""
    rank: int | None = None
    pod: str = ""
    attempt: int | None = None
    tail: int | None = None

    @property
    def names_ranks(self) -> bool:
        return self.everything or self.rank is not None or bool(self.pod)

    def among(self, ranks: Sequence[Rank], or_first: bool) -> list[Rank]:
        if not self.names_ranks:
            return speakers(ranks, or_first)
        return [
            each for each in ranks if self.rank in (None, each.number) and self.pod in ("", each.pod.name)
        ]

    def chosen(self, record: Record, ranks: list[Rank], or_first: bool) -> list[Rank]:
        """Those whose logs there are to read: by default the job's own, or that of the pod that failed."""
        ranks = [each for each in ranks if each.pod.started]
        if self.attempt:
            ranks = [each for each in ranks if self.attempt in _tries_kept(each)]
        elif not (self.everything or self.pod):
            latest = max((each.attempt for each in ranks), default=0)
            superseded = [
                each for each in ranks if each.attempt < latest and each.pod.status.phase == "Failed"
            ]
            ranks = [each for each in ranks if each not in superseded]
        failed_pod, failed_rank = _failed(record, self.attempt)
        if failed_pod and not self.names_ranks:
            if culprits := [each for each in ranks if each.pod.name == failed_pod]:
                return culprits
            if failed_rank:
                return []  # Another rank's log would not show the error.
        return self.among(ranks, or_first)


class Output:
    """`show` is given the lines, and `remark` what a reader should know about them."""

    def __init__(self, api: Api, wanted: Wanted, courier: Courier, show: Show, remark: Show) -> None:
        self._api = api
        self._wanted = wanted
        self._courier = courier
        self._show = show
        self._remark = remark

    async def to_the_end(self, job: Applied) -> None:
        """Raises if the job cannot start. One that is suspended is waited for."""
        if await self._of_serve(job, follow=True):
            return
        job = await with_the_pods(self._api, job) if job.is_a(RAY_SERVICE) else job
        wanted, record = self._wanted, await job.record(self._api)
        if record and (record.outcome or (wanted.attempt or record.try_number) < record.try_number):
            await self.so_far(job)
            return

        if record and record.started and (wanted.rank or wanted.pod) and not Dispatch.of(record).run:
            meta = job.object.metadata
            _, pods = await parts(self._api, meta.namespace, meta.uid)
            if not wanted.among(ranks := ranks_of(pods), or_first=False):
                raise _no_such_pod(job, ranks)

        def show(task: Applied, line: str) -> None:
            self._show(line if task is job else f"[{task.object.metadata.name}] {line}")

        chosen = partial(wanted.among, or_first=_head_stands_in(job))
        listener = Listener(
            lambda _, news: self._remark(news),
            show,
            lambda *_: None,
            endless=True,
            ranks=chosen,
            tail=wanted.tail,
        )
        [conclusion] = await follow(self._api, [job], listener)
        if conclusion.waits:
            raise GanglineError(f"{job} cannot start: {conclusion.message}")
        if not conclusion.good:  # The error may be another rank's.
            self._remark(f"{job} has failed: {conclusion.in_full}")

    async def so_far(self, job: Applied) -> None:
        if job.resource == JOB_ARRAY:
            await self._of_array(job)
            return
        if await self._of_serve(job, follow=False):
            return
        job = await with_the_pods(self._api, job)
        meta, wanted = job.object.metadata, self._wanted
        workload, pods = await parts(self._api, meta.namespace, meta.uid)
        if not (record := Record.of(workload.metadata) if workload else None) or not record.attempt.number:
            self._remark(f"{job} has not started; `gangline why` tells why.")
            return
        log_dir, in_ray = ClaimPath.parse(meta.annotations.get(LOG_DIR, "")), record.log
        if Dispatch.of(record).run:  # Neither its claims nor Ray's dashboard can be reached from here.
            there = await elsewhere(self._api, meta.namespace, meta.uid)
            record, pods, log_dir, in_ray = there.record or record, there.pods, None, None
        ranks = ranks_of(pods)
        last = record.tries[-1].attempt if record.tries and record.outcome else record.try_number
        if wanted.attempt and wanted.attempt > last:
            raise GanglineError(f"{job} has had no attempt {wanted.attempt}, only {last}.")
        chosen = wanted.chosen(record, ranks, _head_stands_in(job))
        # Only the claim is sure to have every rank and try.
        if (
            log_dir
            and not wanted.pod
            and (not chosen or (wanted.everything and (last > 1 or not record.grant)))
        ):
            await self._from_claim(job, record, log_dir)
        elif in_ray and not (wanted.names_ranks or wanted.attempt):
            for line in await last_lines_from_ray(self._api, in_ray, wanted.tail):
                self._show(line)
        elif chosen:
            await self._from_pods(chosen, ranks)
        elif ranks and not wanted.attempt and not wanted.everything and wanted.names_ranks:
            raise _no_such_pod(job, ranks, has_ended=bool(record.outcome))
        elif record.grant and not record.outcome and (wanted.attempt or last) == last:
            self._remark(f"{job} has not begun to print; `gangline status` shows its pods.")
        else:
            remedy = "With --log-dir, a job keeps them on a claim. `gangline status` shows how it ended."
            self._remark(f"Those pods of {job} are gone, and their logs with them. {remedy}")

    async def _of_serve(self, job: Applied, follow: bool) -> bool:
        """False if a pod's own log is to be shown. That has nothing of Serve's, which is in files."""
        wanted = self._wanted
        if not job.is_a(RAY_SERVICE) or wanted.rank is not None or wanted.pod or wanted.attempt:
            return False
        if not await may_read_serve_logs(self._api, job):
            self._remark("This is its head's own log. Serve's takes the right to exec in its pods.")
            return False
        return await serve_logs(self._api, job, follow, wanted.tail, self._show)

    async def _from_pods(self, chosen: Sequence[Rank], ranks: Sequence[Rank]) -> None:
        wanted, printed = self._wanted, False
        for rank in chosen:
            previous = wanted.attempt in _tries_kept(rank)[:-1]
            async for line in log_lines(
                self._api, rank.pod, container_of(rank), False, wanted.tail, previous
            ):
                self._show(prefix(rank) * (len(chosen) > 1) + line)
                printed = True
        if not printed and wanted.tail != 0:
            self._remark(
                f"{'Its pods have' if len(chosen) > 1 else f'Pod {chosen[0].pod.name} has'} printed nothing."
            )
        if not wanted.names_ranks and len(chosen) == 1 and len(ranks) > 1:
            self._remark(f"That was pod {chosen[0].pod.name}, one of {len(ranks)}. --all shows them all.")

    async def _from_claim(self, job: Applied, record: Record, log_dir: ClaimPath) -> None:
        meta, wanted = job.object.metadata, self._wanted
        async with claims.opened(self._api, meta.namespace, log_dir.claim, self._courier) as claim:
            kept = await kept_logs(claim, log_dir, meta)
            attempt = wanted.attempt or (
                None if wanted.everything else max((e.attempt for e in kept), default=0)
            )
            rank = wanted.rank if wanted.names_ranks else _failed(record, wanted.attempt)[1]
            chosen = [each for each in kept if attempt in (None, each.attempt) and rank in (None, each.rank)]
            for log in chosen:
                label = f"[attempt {log.attempt}, rank {log.rank}] " * (len(chosen) > 1)
                await read_kept(claim, log, wanted.tail, partial(self._show_after, label))
        if not chosen:
            self._remark(
                f"{log_dir} holds no such log of {job}, only those of pods that have run its command."
            )
        elif len(kept) > 1 and not (wanted.names_ranks or wanted.attempt):
            self._remark(
                f"That was attempt {attempt}, rank {rank}, one of {len(kept)} logs. --all shows them all."
            )

    def _show_after(self, label: str, line: str) -> None:
        self._show(label + line)

    async def _of_array(self, array: Applied) -> None:
        """Its first task that has failed, or else all."""
        tasks, name = await children_of(self._api, array), array.object.metadata.name
        failed = [task_name(name, each) for each in indexes_in(array.object.status(ArrayStatus).failed)]
        first = next((each for each in tasks if each.object.metadata.name in failed[:1]), None)
        if first and not self._wanted.everything:
            await self.so_far(first)
            self._remark(
                f"That was {first}, the first of its tasks that have failed. --all shows every task."
            )
            return
        for task in tasks:
            show = partial(self._show_after, f"[{task.object.metadata.name}] ")
            await Output(self._api, self._wanted, self._courier, show, lambda remark: None).so_far(task)
        if not tasks:
            self._remark(f"{array} has no task; `gangline why` tells why.")


def _head_stands_in(job: Applied) -> bool:
    """A job that never ends, as a RayCluster, runs no program of its own, so its first pod's log is shown."""
    return not job.finishes


def _no_such_pod(job: Applied, ranks: Sequence[Rank], has_ended: bool = False) -> GanglineError:
    if has_ended:
        left = f"Of its ranks, only these have kept their pods and logs: {listing(ranks)}."
        return GanglineError(f"{job} has ended. {left} With --log-dir, a job keeps every rank's.")
    return GanglineError(f"{job} has no such pod now. Its ranks are {listing(ranks)}.")


def _failed(record: Record, attempt: int | None) -> tuple[str, int]:
    """The pod and the rank that have ended that try, or the job."""
    if attempt:
        return subject_of(next((each.message for each in record.tries if each.attempt == attempt), ""))
    return subject_of(record.outcome.message if record.outcome and not record.outcome.succeeded else "")


def _tries_kept(rank: Rank) -> range:
    """A kubelet keeps the log of a container's present run, and of the one before."""
    present = rank.attempt + rank.pod.container(rank.container).restart_count
    return range(max(rank.attempt, present - 1), present + 1)


def container_of(rank: Rank) -> str:
    """The one whose log to show: the rank's own or, if that has never run, the last init container to."""
    before = (each.name for each in reversed(rank.pod.status.init_container_statuses) if each.started)
    return rank.container if rank.pod.container(rank.container).started else next(before, rank.container)
