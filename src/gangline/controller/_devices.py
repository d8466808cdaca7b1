"""Tells the scheduler who has the devices that ResourceClaims have been given."""

from gangline.controller._caches import Caches
from gangline.lifecycle.active_pods import active_pod_of
from gangline.lifecycle.slots import SlotRef
from gangline.model.association import JOB_LABEL
from gangline.model.devices import DEVICE_CLAIM, DeviceClaim
from gangline.model.inventory import Inventory
from gangline.model.pods import Pod
from gangline.model.quantities import total
from gangline.model.resources import POD
from gangline.scheduling import ActivePod, Charge, Scheduler


def tell_of_pod(scheduler: Scheduler, caches: Caches, inventory: Inventory, last: Pod) -> None:
    """A pod with claims has changed, or gone."""
    meta, claims = last.metadata, caches[DEVICE_CLAIM]
    pod, own = _current(caches, meta.namespace, meta.name, meta.uid), claims.indexed(meta.uid)
    scheduler.set_pod(meta.uid, active_pod_of(pod, total(map(inventory.taken_by, own))) if pod else None)
    named = (claims.get(meta.namespace, each.resource_claim_name) for each in last.spec.resource_claims)
    for claim in filter(None, (*own, *named)):
        scheduler.set_pod(claim.metadata.uid, _as_a_pod(caches, inventory, claim))


def tell_of_claim(scheduler: Scheduler, caches: Caches, inventory: Inventory, last: DeviceClaim) -> None:
    meta = last.metadata
    claim = caches[DEVICE_CLAIM].get(meta.namespace, meta.name)
    scheduler.set_pod(meta.uid, claim and _as_a_pod(caches, inventory, claim))
    if (owner := meta.controller) and (pod := _current(caches, meta.namespace, owner.name, owner.uid)):
        tell_of_pod(scheduler, caches, inventory, pod)


def _as_a_pod(caches: Caches, inventory: Inventory, claim: DeviceClaim) -> ActivePod | None:
    """What it takes of its node, unless its pod is counted with that."""
    if not claim.node or not (taken := inventory.taken_by(claim)):
        return None
    users = (_current(caches, claim.metadata.namespace, e.name, e.uid) for e in claim.status.reserved_for)
    live = [pod.metadata for pod in users if pod and not pod.ended]
    refs = (
        SlotRef.of(each)
        for each in live
        if JOB_LABEL in each.labels and claim.metadata.controlled_by(each.uid)
    )
    if any(ref and taken.keys() <= ref.devices.keys() for ref in refs):
        return None
    return ActivePod(Charge(claim.node, taken), terminating=all(each.terminating for each in live))


def _current(caches: Caches, namespace: str, name: str, uid: str) -> Pod | None:
    pod: Pod | None = caches[POD].get(namespace, name)
    return pod if pod and pod.metadata.uid == uid else None
