"""The one state table of both dialects.

Phase       Its work                         Leaves for
Queued      remove what an attempt left      Deploying, once granted
Deploying   create the items                 Running; Failed, if one is refused
Running     watch items and pods             Holding, Succeeded; Resetting, Queued or Failed, if unhealthy
Holding     let the other pods run           Succeeded, once none does
Resetting   remove the items, keep the room  Deploying, after a pause
Succeeded, Failed: free the room, and in time remove the items

Every phase that holds room leaves for Queued when the grant is lost or the wrapper suspended.
"""

import math
from collections.abc import Generator, Iterator, Sequence

from msgspec.structs import replace

from gangline.kinds.appwrapper import health
from gangline.kinds.appwrapper.completion import End, completion, ending
from gangline.kinds.appwrapper.demand import Part
from gangline.kinds.appwrapper.health import Work
from gangline.kinds.appwrapper.model import Wrapper
from gangline.kinds.appwrapper.state import Move, Phase, State
from gangline.kinds.timers import passed
from gangline.lifecycle.commands import (
    EndTry,
    Evict,
    Finish,
    Release,
    Remember,
    Restart,
    Stall,
    Step,
    WithholdPods,
    of_child,
    suspend,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import Wait
from gangline.model.actions import Create, Delete, Effect
from gangline.model.keys import HOLD_LIMIT
from gangline.model.objects import Object
from gangline.model.resources import POD, Resource

_FOR_GOOD = (400, 404, 409, 422)
"""Refusals of an item that waiting will not change."""


class WrapperStep:
    """One step of one wrapper. `state` is what it is to remember, once `advance` has run."""

    def __init__(
        self, wrapper: Wrapper, parts: Sequence[Part], gang: Gang, state: State, allowed: Sequence[Resource]
    ) -> None:
        self.wrapper = wrapper
        self.parts = parts
        self.gang = gang
        self.state = state
        self._resources = {str(each): each for each in allowed}

    def advance(self) -> Step:
        """The phase's work. A move changes what is remembered, so the next phase's follows at once."""
        table = {
            Phase.QUEUED: self._queued,
            Phase.DEPLOYING: self._deploying,
            Phase.RUNNING: self._running,
            Phase.HOLDING: self._running,
            Phase.RESETTING: self._resetting,
            Phase.SUCCEEDED: self._over,
            Phase.FAILED: self._over,
        }
        if move := self._refusal() or self._interruption() or (yield from table[self.state.phase]()):
            retries = self.state.retries + move.counts_as_retry
            self._note(
                phase=move.to, since=self.gang.now, reason=move.reason, message=move.message, retries=retries
            )
            if move.to is Phase.RESETTING:
                yield from (EndTry(move.reason, move.message), Restart(self.gang.slots()))
        yield Remember(self.state)
        if self.state.phase not in (Phase.DEPLOYING, Phase.RUNNING, Phase.HOLDING):
            yield WithholdPods()

    def _note(self, **changes: object) -> None:
        self.state = replace(self.state, **changes)

    @property
    def objects(self) -> list[tuple[Resource, Object]]:
        """All that it has made and that is still there."""
        named = {(str(part.item.resource), part.item.name) for part in self.parts}.union(self.state.named)
        places = ((self._resources[key], name) for key, name in sorted(named) if key in self._resources)
        return [
            (resource, made) for resource, name in places if (made := self.wrapper.job.child(resource, name))
        ]

    def account(self) -> str:
        """How each tracked item stands."""
        state = self.state

        def of(part: Part) -> str:
            if done := state.done.get(part.item.key):
                return done.how
            ended = state.ended.get(part.item.key)
            return f"{ended.how}, which its completionstatus does not name" if ended else "not done"

        return " ".join(f"{part.item}: {of(part)}." for part in self.parts if part.item.tracked)

    def ignored_fields(self) -> list[str]:
        inner = (each for part in self.parts if part.kind for each in part.item.pod_sets)
        annotated = ["the annotations of podSets, on Ray and training jobs: put them in the pods' templates"]
        return self.wrapper.ignored_fields() + annotated * any(each.annotations for each in inner)

    def refused(self) -> str:
        """Why an item is not there yet, if the API server has said."""
        refusals = (each for each in self.wrapper.job.world.rejections if isinstance(each.action, Create))
        return next((each.message for each in refusals if self.gang.granted), "")

    # What ends any phase.

    def _refusal(self) -> Move | None:
        refused = {
            (each.action.resource, each.action.manifest["metadata"]["name"]): each.message
            for each in self.wrapper.job.world.rejections
            if isinstance(each.action, Create) and each.code in _FOR_GOOD
        }
        for item in self.wrapper.items if self.state.phase is not Phase.FAILED else ():
            if message := refused.get((item.resource, item.name)):
                return Move(Phase.FAILED, "CreateFailed", f"{item.path}: {item} cannot be made: {message}")
        return None

    def _interruption(self) -> Move | None:
        gang = self.gang
        if self.state.phase in (Phase.QUEUED, Phase.SUCCEEDED, Phase.FAILED):
            return None
        if gang.granted and not self.wrapper.spec.suspend:
            return None
        if self.state.phase is Phase.HOLDING:
            return Move(Phase.SUCCEEDED, "HoldEnded", self.account())
        eviction = None if gang.granted else gang.record.eviction
        return Move(Phase.QUEUED, eviction.reason, eviction.message) if eviction else Move(Phase.QUEUED)

    # The phases.

    def _queued(self) -> Work:
        if self.gang.record.attempt.adopted and not self.wrapper.spec.suspend:
            return (yield from self._deploy())  # Another controller has made the items, and they are kept.
        remains = yield from self._tear_down()
        if self.wrapper.spec.suspend or remains:
            yield suspend("spec.suspend") if self.wrapper.spec.suspend else Release()
            return None
        return (yield from self._deploy()) if self.gang.granted else None

    def _resetting(self) -> Work:
        if (yield from self._tear_down()):
            return None
        if not (yield from passed(self.gang.now, self.state.since + self.wrapper.policy.retry_pause)):
            return None
        if not all(self.gang.of_child(part.item.key).granted for part in self.parts):
            yield Evict("Reset", "An item that had given up its room needs it again.")
            return Move(Phase.QUEUED, self.state.reason, self.state.message)
        return None if any(each.vacant for each in self.gang.slots()) else (yield from self._deploy())

    def _deploy(self) -> Work:
        self._note(deployed=self.gang.now, short_since=None, named=(), made=(), ended={}, done={})
        yield from (Remember(None, child=part.item.key) for part in self.parts)
        return Move(Phase.DEPLOYING)

    def _deploying(self) -> Work:
        self._observe()
        if all(part.item.key in self.state.made for part in self.parts):
            return Move(Phase.RUNNING)
        yield from self._sync_items()
        return None

    def _running(self) -> Work:
        self._observe()
        if move := (yield from self._completion()) if self.wrapper.older else self._success():
            return move
        syncing = list(self._sync_items())
        watched = self.gang if self.wrapper.older else health.without_restarting(self.gang, syncing)
        if self.state.phase is Phase.RUNNING:
            self._note(short_since=health.short_since(self.wrapper, watched, self.state))
        if not (move := (yield from health.check(self.wrapper, self.parts, watched, self.state))):
            yield from syncing
        return move

    def _over(self) -> Work:
        state, policy = self.state, self.wrapper.policy
        good = state.phase is Phase.SUCCEEDED
        yield Finish(good and all(each.succeeded for each in state.done.values()), state.message)
        kept = policy.kept_after_success if good else policy.kept_after_failure
        # What is kept of a failure still runs, so it is kept only as long as its room is.
        unwanted = state.reason == "CreateFailed" or self.wrapper.spec.suspend or not self.gang.granted
        if (unwanted and not good) or (yield from passed(self.gang.now, state.since + kept)):
            yield Release()
            yield from self._tear_down()
        elif good:
            yield Release()
            for part in (each for each in self.parts if each.made):
                if part.item.key in state.ended:
                    yield from self._sync_item(part)
                elif self._cut_short(part):
                    yield from _removal(part)
        return None

    # Their parts.

    def _observe(self) -> None:
        """Remember which items exist, have ended and are done."""
        made, ended, done = list(self.state.made), dict(self.state.ended), dict(self.state.done)
        for part in self.parts:
            item, stored = part.item, part.made
            if stored and item.key not in made:
                made.append(item.key)
            if stored and item.key not in ended and (end := ending(item, stored) or self._by_pods(part)):
                ended[item.key] = replace(end, at=self.gang.now)
            if stored and item.tracked and item.key not in done and (end := completion(item, stored)):
                done[item.key] = end
        self._note(made=tuple(made), ended=ended, done=done)

    def _by_pods(self, part: Part) -> End | None:
        """In v1beta2, which tracks no conditions, a kind that is not known has succeeded with its pods."""
        if part.known or self.wrapper.older:
            return None
        specs = self.gang.of_child(part.item.key).specs()
        pods = [pod for pod in self.gang.pods if any(spec.pods.holds(pod.metadata) for spec in specs)]
        enough = 0 < sum(spec.count for spec in specs) <= len(pods)
        return End(True, "Succeeded") if enough and all(p.status.phase == "Succeeded" for p in pods) else None

    def _success(self) -> Move | None:
        """The rule of v1beta2: every item that has work to do has succeeded."""
        working = (part for part in self.parts if part.pod_sets() or part.finishes)
        endings = [self.state.ended.get(part.item.key) for part in working]
        if endings and all(each and each.succeeded for each in endings):
            return Move(Phase.SUCCEEDED, "FoundSucceededPods", "All its items have succeeded.")
        return None

    def _completion(self) -> Work:
        """The rule of v1beta1: its tracked items are done, and it holds while others still run pods."""
        state, gang = self.state, self.gang
        tracked = [item.key for item in self.wrapper.items if item.tracked]
        if not tracked or any(key not in state.done for key in tracked):
            never_done = any(key in state.ended and key not in state.done for key in tracked)
            if never_done and not self.wrapper.policy.min_available:
                yield Stall(Wait("NeverCompletes", self.account(), hopeless=True))
            return None
        if not (busy := list(filter(self._busy, self.parts))):
            return Move(Phase.SUCCEEDED, "PodsCompleted", self.account())
        if state.phase is Phase.RUNNING:
            return Move(Phase.HOLDING, "SomeItemsCompleted", self.account())
        if (yield from passed(gang.now, state.since + self.wrapper.policy.hold_limit)):
            return Move(Phase.SUCCEEDED, "HoldEnded", self.account())
        if math.isinf(self.wrapper.policy.hold_limit) and not any(part.finishes for part in busy):
            # Nothing more will happen by itself, so whoever follows the wrapper has its verdict.
            keeps = f"Its other pods run on, and keep their room, since it has no annotation {HOLD_LIMIT}."
            yield Finish(all(each.succeeded for each in state.done.values()), self.account(), keeps)
        return None

    def _busy(self, part: Part) -> bool:
        """Whether it has pods that have not ended, or is about to."""
        key, gang = part.item.key, self.gang.of_child(part.item.key)
        over = key in self.state.ended or not part.made or (key in self.state.done and not part.known)
        return bool(gang.live_pods()) or (
            not over and (part.finishes or any(spec.count for spec in gang.specs()))
        )

    def _cut_short(self, part: Part) -> bool:
        """Whether it would go on running pods, or making ones that wait for ever."""
        key = part.item.key
        idle = key in self.state.done and not part.known and not self.gang.of_child(key).leftovers()
        return self.state.reason == "HoldEnded" and not idle and any(spec.count for spec in part.pod_sets())

    def _sync_items(self) -> Step:
        job = self.wrapper.job
        for part in self.parts:
            item, gang = part.item, self.gang.of_child(part.item.key)
            if part.made:
                yield from self._sync_item(part)
            elif item.key in self.state.made:
                yield Release(child=item.key)
            elif gang.granted:
                self._note(named=tuple(sorted({*self.state.named, (str(item.resource), item.name)})))
                yield job.create(item.resource, item.name, part.manifest())
        wanted = {(part.item.resource, part.item.name) for part in self.parts}
        yield from _deletions(
            [each for each in self.objects if (each[0], each[1].metadata.name) not in wanted]
        )

    def _sync_item(self, part: Part) -> Step:
        if part.kind:
            yield from of_child(part.item.key, part.kind.step(part.inner, self.gang.of_child(part.item.key)))
        elif (end := self.state.ended.get(part.item.key)) and part.ttl is not None:
            if (yield from passed(self.gang.now, end.at + part.ttl)):
                yield from _removal(part)

    def _tear_down(self) -> Generator[Effect, None, bool]:
        """Returns whether anything is left."""
        objects = self.objects
        yield from _deletions(objects)
        for meta in (pod.metadata for pod in self.gang.pods):
            if meta.deletion_timestamp and (grace := meta.deletion_grace_period_seconds):
                asked = meta.deletion_timestamp.timestamp() - grace
                if (yield from passed(self.gang.now, asked + self.wrapper.policy.force_after)):
                    yield Delete(POD, meta, grace=0)
            elif not meta.terminating and not meta.owner_references:
                yield Delete(POD, meta)  # An orphan, as a Job leaves when it is deleted without a policy.
        return bool(objects or self.gang.pods)


def _removal(part: Part) -> Iterator[Delete]:
    if part.made and not part.made.metadata.terminating:
        yield Delete(part.item.resource, part.made.metadata)


def _deletions(objects: Sequence[tuple[Resource, Object]]) -> Iterator[Delete]:
    return (Delete(resource, made.metadata) for resource, made in objects if not made.metadata.terminating)
