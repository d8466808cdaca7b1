"""Where the values of a pod's variables and files come from: the API, the pod itself, and its node."""

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping

import msgspec

from gangline.kube import Api, ApiError
from gangline.model.errors import GanglineError
from gangline.model.names import digest
from gangline.model.quantities import amount
from gangline.model.resources import CONFIG_MAP, EVENT, POD, SECRET, SERVICE_ACCOUNT
from gangline.sandbox._plan import NODE_ADDRESS
from gangline.sandbox._views import ConfigMap, Node, Pod, Reference, ResourceRef, Secret, Token, ValueSource


class ConfigError(GanglineError):
    """A container cannot be set up as written. The message goes into its status."""


class NotFound(ConfigError):
    """A ConfigMap or a Secret that may yet be made."""


class Sources:
    def __init__(self, api: Api, pod: Pod, node: Node) -> None:
        self.pod = pod
        self.address = ""
        self._api = api
        self._node = node
        self._tokens: dict[Token, tuple[bytes, float]] = {}

    async def config_map(self, name: str, optional: bool) -> Mapping[str, bytes]:
        found = await self._api.get(CONFIG_MAP, self.pod.metadata.namespace, name, ConfigMap)
        if found is None and not optional:
            raise NotFound(f'configmap "{name}" not found')
        found = found or ConfigMap()
        return {**found.binary_data, **{key: text.encode() for key, text in found.data.items()}}

    async def secret(self, name: str, optional: bool) -> Mapping[str, bytes]:
        found = await self._api.get(SECRET, self.pod.metadata.namespace, name, Secret)
        if found is None and not optional:
            raise NotFound(f'secret "{name}" not found')
        return found.data if found else {}

    async def warn(self, reason: str, message: str) -> None:
        meta = self.pod.metadata
        about = {"apiVersion": "v1", "kind": POD.kind, "namespace": meta.namespace, "name": meta.name}
        event = {
            "metadata": {
                "name": f"{meta.name[:200].rstrip('.-')}.{digest(meta.uid, message)}",
                "namespace": meta.namespace,
            },
            "involvedObject": {**about, "uid": meta.uid},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "kubelet"},
        }
        with contextlib.suppress(ApiError):  # It has been told before.
            await self._api.create(EVENT, event)

    async def value(self, source: ValueSource, container: str = "") -> bytes | None:
        """What a `valueFrom` stands for, or None if that is optional and absent."""
        if field := source.field_ref:
            return self._field(field.field_path).encode()
        if resource := source.resource_field_ref:
            return str(self._resource(resource, resource.container_name or container)).encode()
        if key := source.config_map_key_ref:
            return pick(await self.config_map(key.name, key.optional), "ConfigMap", key)
        if key := source.secret_key_ref:
            return pick(await self.secret(key.name, key.optional), "Secret", key)
        raise ConfigError("the sandbox reads values only from fields, resources, ConfigMaps and Secrets")

    async def token(self, wanted: Token) -> bytes:
        """A token of the pod's service account, renewed when half of its life has passed."""
        if wanted not in self._tokens or self._tokens[wanted][1] < time.time():
            meta = self.pod.metadata
            spec = {
                "audiences": [wanted.audience] if wanted.audience else [],
                "expirationSeconds": wanted.expiration_seconds,
                "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": meta.name, "uid": meta.uid},
            }
            path = SERVICE_ACCOUNT.path(meta.namespace, self.pod.spec.service_account_name, "token")
            answer = msgspec.json.decode(await self._api.request("POST", path, {"spec": spec}))
            self._tokens[wanted] = (
                answer["status"]["token"].encode(),
                time.time() + wanted.expiration_seconds / 2,
            )
        return self._tokens[wanted][0]

    def _field(self, path: str) -> str:
        meta, spec = self.pod.metadata, self.pod.spec
        maps = {"metadata.labels": meta.labels, "metadata.annotations": meta.annotations}
        if path in maps:
            return "\n".join(f"{key}={json.dumps(value)}" for key, value in sorted(maps[path].items()))
        if entry := re.fullmatch(r"(.*?)\['(.*)'\]", path):
            return maps[entry[1]].get(entry[2], "")
        return {
            "metadata.name": meta.name,
            "metadata.namespace": meta.namespace,
            "metadata.uid": meta.uid,
            "spec.nodeName": spec.node_name,
            "spec.serviceAccountName": spec.service_account_name,
            "status.hostIP": NODE_ADDRESS,
            "status.hostIPs": NODE_ADDRESS,
            "status.podIP": self.address,
            "status.podIPs": self.address,
        }[path]

    def _resource(self, wanted: ResourceRef, container: str) -> int:
        spec = self.pod.spec
        resources = {each.name: each.resources for each in (*spec.init_containers, *spec.containers)}
        if container not in resources:
            raise ConfigError(f"resourceFieldRef names no container of this pod: {container}")
        side, _, name = wanted.resource.partition(".")
        limits = {**self._node.status.allocatable, **resources[container].limits}
        size = (limits if side == "limits" else resources[container].requests).get(name, 0)
        return math.ceil(amount(name, size) / (amount(name, wanted.divisor) or amount(name, 1)))


def pick(data: Mapping[str, bytes], kind: str, reference: Reference) -> bytes | None:
    if reference.key not in data and not reference.optional:
        raise ConfigError(f'{kind} "{reference.name}" has no key "{reference.key}"')
    return data.get(reference.key)
