"""Binding the PersistentVolumeClaims that host folders back, so that kube-scheduler places their pods."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from gangline.kube import Api, ApiError, Store, WorkQueue, watch
from gangline.model.objects import Manifest, Stored
from gangline.model.resources import EVENT, VOLUME, VOLUME_CLAIM
from gangline.sandbox._views import Claim, Pod

# A manifest may declare its claim just after the pod, and could not if we had made one first.
_DECLARATION_SECONDS = 1.0


class _Event(Stored, frozen=True):
    message: str = ""


class Claims:
    def __init__(self, api: Api, folders: Mapping[str, Path]) -> None:
        self._api = api
        self._folders = folders
        self._queue: WorkQueue[tuple[str, str]] = WorkQueue()
        self._claims = Store(Claim, self._changed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watch(self._api, VOLUME_CLAIM, self._claims))
            # A job that waits for its claim has no pod to show what it wants.
            missed = {"fieldSelector": "reason=ClaimNotFound"}
            tasks.create_task(watch(self._api, EVENT, Store(_Event, self._missed), query=missed))
            await self._claims.synced.wait()
            await self._queue.run(self._provide, workers=1)

    def wanted_by(self, pod: Pod) -> None:
        for volume in pod.spec.volumes:
            if (claim := volume.persistent_volume_claim) and claim.claim_name in self._folders:
                self._queue.add_after((pod.metadata.namespace, claim.claim_name), _DECLARATION_SECONDS)

    def _missed(self, old: _Event | None, new: _Event | None) -> None:
        for name in self._folders:
            if new and new.message.startswith(f"{VOLUME_CLAIM.kind} {name} "):
                self._queue.add_after((new.metadata.namespace, name), _DECLARATION_SECONDS)

    def _changed(self, old: Claim | None, new: Claim | None) -> None:
        if new and not old and new.metadata.name in self._folders:
            self._queue.add((new.metadata.namespace, new.metadata.name))

    async def _provide(self, key: tuple[str, str]) -> None:
        try:
            match self._claims.get(*key):
                case None:
                    await self._api.create(VOLUME_CLAIM, _claim(*key))
                case claim:
                    await self._api.create(VOLUME, _volume(claim, self._folders[claim.metadata.name]))
        except ApiError as error:
            if error.code not in (404, 409):  # The namespace is gone, or the object is there already.
                raise


def _claim(namespace: str, name: str) -> Manifest:
    return {
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}},
    }


def _volume(claim: Claim, folder: Path) -> Manifest:
    """A volume that is just what the claim asks for, and is reserved for it."""
    meta, spec = claim.metadata, claim.spec
    return {
        "metadata": {"name": spec.volume_name or f"pvc-{meta.uid}"},
        "spec": {
            "claimRef": {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid},
            "accessModes": spec.access_modes,
            "capacity": spec.resources.requests,
            "storageClassName": spec.storage_class_name,
            "hostPath": {"path": str(folder)},
            "persistentVolumeReclaimPolicy": "Retain",
        },
    }
