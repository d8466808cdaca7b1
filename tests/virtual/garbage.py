"""The garbage collector, and the controller that empties a deleted namespace."""

import time
from collections import defaultdict

from gangline.model.objects import seconds_of
from gangline.model.resources import NAMESPACE
from tests.virtual.objects import finalizers_of, is_terminating, key_of, name_of, owners_of, uid_of
from tests.virtual.patches import merged
from tests.virtual.server import FOREGROUND, ORPHAN

NAMESPACE_DELAY = 5
"""Seconds for which the real controller leaves a deleted namespace's contents alone."""


def collect(server):
    """One round. Each change that it makes asks for another."""
    everything, dependents = server.everything(), defaultdict(list)
    for _, each in everything:
        for owner in owners_of(each):
            dependents[owner["uid"]].append(owner)
    leaving = {
        finalizer: {
            uid_of(each)
            for _, each in everything
            if is_terminating(each) and finalizer in finalizers_of(each)
        }
        for finalizer in (FOREGROUND, ORPHAN)
    }

    def is_gone(owner):
        # An owner of a type that is not served cannot be looked up, and so keeps its dependents.
        return owner["uid"] not in server.uids and server.catalog.resource(owner["apiVersion"], owner["kind"])

    for resource, each in everything:
        uid, owners = uid_of(each), owners_of(each)
        awaited = any(owner["uid"] in leaving[FOREGROUND] for owner in owners)
        if len(kept := [owner for owner in owners if owner["uid"] not in leaving[ORPHAN]]) < len(owners):
            server.update(resource, each, merged(each, {"metadata": {"ownerReferences": kept or None}}))
        elif uid in leaving[ORPHAN] and not dependents[uid]:
            server.remove_finalizer(resource, each, ORPHAN)
        elif uid in leaving[FOREGROUND] and not any(
            owner.get("blockOwnerDeletion") for owner in dependents[uid]
        ):
            server.remove_finalizer(resource, each, FOREGROUND)
        elif (
            owners
            and not is_terminating(each)
            and all(is_gone(o) or o["uid"] in leaving[FOREGROUND] for o in owners)
        ):
            server.delete(
                resource,
                *key_of(each),
                propagation="Foreground" if awaited and dependents[uid] else "Background",
            )


def empty_namespaces(server):
    for namespace in filter(is_terminating, server.all(NAMESPACE)):
        if time.time() >= seconds_of(namespace["metadata"]["deletionTimestamp"]) + NAMESPACE_DELAY:
            for resource, each in server.everything(name_of(namespace)):
                server.delete(resource, *key_of(each))
            if not server.everything(name_of(namespace)):
                server.update(NAMESPACE, namespace, namespace | {"spec": {}})
