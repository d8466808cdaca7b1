"""Ways to break the controller on purpose, which show that the simulation can fail."""

from unittest import mock

from msgspec.structs import replace

from gangline.controller import _feed, _reconciler
from gangline.kinds.training import kind as training
from gangline.lifecycle import decide, phases, sync
from gangline.lifecycle.commands import Evict
from gangline.model.actions import Create
from gangline.model.resources import POD
from tests.faults.wire import Wire


def _grant_first():
    """Pods are made as soon as room is offered, and the grant is stored after them."""
    admit, store = decide.admit, _reconciler.Reconciler._store

    def admit_and_make(gang, terms, commands):
        admission = admit(gang, terms, commands)
        _, pods = sync.sync_pods(gang.with_record(admission.record), commands, {})
        return replace(admission, effects=[*admission.effects, *pods])

    async def store_last(self, *arguments):
        [decision] = (each for each in arguments if isinstance(each, decide.Decision))
        pods = [each for each in decision.effects if isinstance(each, Create) and each.resource == POD]
        await self._executor.carry_out(pods)
        return await store(self, *arguments)

    yield mock.patch.object(decide, "admit", admit_and_make)
    yield mock.patch.object(_reconciler.Reconciler, "_store", store_last)


def _preconditions():
    """A patch holds whatever version it was decided on."""
    apply = Wire.apply

    def blindly(self, method, target, query, body):
        if method == "PATCH" and isinstance(body, dict):
            body["metadata"].pop("resourceVersion", None)
        return apply(self, method, target, query, body)

    yield mock.patch.object(Wire, "apply", blindly)


def _terminating_pods():
    """A pod's room is free as soon as it is told to go."""
    active_pod_of = _feed.active_pod_of
    yield mock.patch.object(
        _feed, "active_pod_of", lambda p: None if p.metadata.terminating else active_pod_of(p)
    )


def _verdict_in_status():
    """Only its Workload remembers that a training job has finished."""
    yield mock.patch.multiple(training, stored_verdict=lambda job, success: None)


def _timeouts():
    """A gang waits for ever for the pods that it has lost."""
    after = phases.after

    def only_if_preempted(gang, commands):
        return after(
            gang, [each for each in commands if not isinstance(each, Evict) or each.reason == "Preempted"]
        )

    yield mock.patch.object(phases, "after", only_if_preempted)


def _releasing():
    """The scheduler never hears that a pod has gone."""
    set_pod = _feed.Scheduler.set_pod
    yield mock.patch.object(
        _feed.Scheduler, "set_pod", lambda self, uid, pod: pod and set_pod(self, uid, pod)
    )


WITHOUT = {
    "grant-first": _grant_first,
    "preconditions": _preconditions,
    "terminating-pods": _terminating_pods,
    "verdict-in-status": _verdict_in_status,
    "timeouts": _timeouts,
    "releasing": _releasing,
}
