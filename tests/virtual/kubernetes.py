"""Runs the models of Kubernetes' own controllers, each a moment after a change that concerns it."""

import asyncio
import contextvars
import time
from collections import Counter

from msgspec import Struct

from gangline.kube import ApiError
from gangline.model.resources import (
    DEPLOYMENT,
    JOB,
    LEASE,
    NAMESPACE,
    NODE,
    POD,
    REPLICA_SET,
    RESOURCE_QUOTA,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
)
from tests.builders import GPU
from tests.virtual import garbage, kubelet, node_faults, quota, replicas
from tests.virtual.jobs import TRACKING, JobController
from tests.virtual.node_faults import CRASHES, DEAD, EVICTED_AFTER, MARKED_AFTER, REJECTS, fault_of
from tests.virtual.objects import (
    finalizers_of,
    has_ended,
    is_terminating,
    key_of,
    name_of,
    namespace_of,
    owner_of,
    owners_of,
    uid_of,
)
from tests.virtual.quantities import demand_of
from tests.virtual.scheduler import schedule

_POD_COLLECTION = 20


class Timing(Struct, frozen=True):
    """The longest delays, in seconds. Where there are several, one is drawn each time."""

    reaction: float = 0.02
    collection: float = 0.02
    start: tuple[float, ...] = (0.02,)
    stop: tuple[float, ...] = (0.02,)
    killed: float = 0
    """The chance that a deleted pod is seen to fail before it goes."""


class Kubernetes:
    def __init__(self, server, dice, timing):
        self._server, self._dice, self._timing = server, dice, timing
        self._due = set()
        self._refusals = Counter()
        self._syncs = {
            JOB: JobController().sync,
            DEPLOYMENT: replicas.sync_deployment,
            REPLICA_SET: replicas.sync_replica_set,
            STATEFUL_SET: replicas.sync_stateful_set,
        }
        server.listeners.append(self._changed)

    def _soon(self, work, *arguments, within=None, at=None):
        def do():
            self._due.remove((work, arguments, at))
            work(*arguments)

        if (work, arguments, at) not in self._due:
            self._due.add((work, arguments, at))
            delay = self._dice.uniform(0, within or self._timing.reaction) + (at - time.time() if at else 0)
            asyncio.get_running_loop().call_later(delay, do, context=contextvars.Context())

    def _changed(self, resource, old, new):
        server, stored = self._server, new or old
        if resource == LEASE:
            return
        if not new or is_terminating(new) or owners_of(new) != (owners_of(old) if old else []):
            self._soon(garbage.collect, server, within=self._timing.collection)
            self._soon(garbage.empty_namespaces, server)
        if resource.namespaced and server.all(RESOURCE_QUOTA, namespace_of(stored)):
            self._soon(quota.refresh_statuses, server, namespace_of(stored))
        if resource in self._syncs:
            self._soon(self._sync, resource, *key_of(stored))
        for owner in owners_of(stored) if resource in (POD, REPLICA_SET) else ():
            for each in self._syncs:
                if (each.api_version, each.kind) == (owner["apiVersion"], owner["kind"]):
                    self._soon(self._sync, each, namespace_of(stored), owner["name"])
        if resource in (POD, JOB) and not (resource == JOB and new and not is_terminating(new)):
            self._soon(self._release_orphans)
        if resource in (POD, NODE):
            self._soon(schedule, server, self._dice)
        if resource == POD and new:
            self._pod_changed(new)
        elif resource == NODE and not (old and new):
            for pod in (each for each in server.all(POD) if each["spec"].get("nodeName") == name_of(stored)):
                self._pod_changed(pod) if new else self._soon(self._stop, *key_of(pod), uid_of(pod), True)
        elif resource == NODE and fault_of(old) != fault_of(new) == DEAD:
            marked = time.time() + MARKED_AFTER
            self._soon(node_faults.mark, server, name_of(new), at=marked)
            self._soon(node_faults.evict, server, name_of(new), at=marked + EVICTED_AFTER)
        elif resource == NODE and fault_of(new) != fault_of(old) == DEAD:
            self._soon(node_faults.mark, server, name_of(new))
            for pod in (each for each in server.all(POD) if each["spec"].get("nodeName") == name_of(new)):
                self._pod_changed(pod)
        elif resource == NAMESPACE and not old:
            server.create(SERVICE_ACCOUNT, {"metadata": {"name": "default", "namespace": name_of(new)}})
        elif resource == NAMESPACE and new and is_terminating(new):
            self._soon(garbage.empty_namespaces, server, at=time.time() + garbage.NAMESPACE_DELAY)

    def _pod_changed(self, pod):
        if is_terminating(pod) and not (pod["spec"].get("nodeName") or has_ended(pod)):
            self._soon(self._collect_unbound, *key_of(pod), uid_of(pod), within=_POD_COLLECTION)
        if not self._server.find(NODE, "", pod["spec"].get("nodeName")):
            return
        if is_terminating(pod):
            self._soon(self._stop, *key_of(pod), uid_of(pod), within=self._dice.choice(self._timing.stop))
        elif pod["status"]["phase"] == "Pending":
            self._soon(self._start, *key_of(pod), uid_of(pod), within=self._dice.choice(self._timing.start))

    def _collect_unbound(self, namespace, name, uid):
        """No kubelet will give it the last phase that its finalizer's holder may wait for."""
        if uid in self._server.uids:
            self._server.set_status(POD, namespace, name, {"phase": "Failed"})

    def _start(self, namespace, name, uid):
        pod = self._server.find(POD, namespace, name)
        if uid in self._server.uids and not is_terminating(pod) and pod["status"]["phase"] == "Pending":
            fault, has_gpus = self._fault_under(pod), demand_of(pod["spec"])[GPU] > 0
            if fault == REJECTS and has_gpus:
                kubelet.reject(self._server, pod)
            elif fault != DEAD:
                kubelet.start(self._server, pod)
            if fault == CRASHES and has_gpus:
                self._soon(self._crash, namespace, name, uid, at=time.time() + 1)

    def _crash(self, namespace, name, uid):
        if uid in self._server.uids and not has_ended(pod := self._server.find(POD, namespace, name)):
            kubelet.end(self._server, pod, 137)

    def _fault_under(self, pod):
        return fault_of(self._server.find(NODE, "", pod["spec"]["nodeName"]))

    def _stop(self, namespace, name, uid, node_is_gone=False):
        pod = self._server.find(POD, namespace, name)
        if uid in self._server.uids and (
            node_is_gone or not (kubelet.lingers(pod) or self._fault_under(pod) == DEAD)
        ):
            if not node_is_gone and not has_ended(pod) and self._dice.random() < self._timing.killed:
                pod = kubelet.end(self._server, pod, 137)
            kubelet.remove(self._server, pod)

    def _sync(self, resource, namespace, name):
        if not (stored := self._server.find(resource, namespace, name)):
            return
        try:
            times = self._syncs[resource](self._server, stored) or ()
            del self._refusals[uid_of(stored)]
        except ApiError:  # A pod was refused.
            self._refusals[uid_of(stored)] += 1
            times = [int(time.time()) + min(2 ** self._refusals[uid_of(stored)], 60)]
        for at in (each for each in times if each > time.time()):
            self._soon(self._sync, resource, namespace, name, at=at)

    def _release_orphans(self):
        """Nobody is left to count the pods of a Job that is gone."""
        if tracked := [each for each in self._server.all(POD) if TRACKING in finalizers_of(each)]:
            jobs = {uid_of(each) for each in self._server.all(JOB)}
            for pod in (each for each in tracked if owner_of(each) not in jobs):
                self._server.remove_finalizer(POD, pod, TRACKING)
