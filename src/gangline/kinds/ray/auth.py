"""Token authentication. Ray 2.61 will not start without a token, so a cluster that says nothing gets one."""

from collections.abc import Iterator
from typing import Any, TypeVar

from gangline.kinds.ray.layout import Layout
from gangline.model.actions import Create, PodRequest
from gangline.model.objects import Manifest
from gangline.model.pods import Pod
from gangline.model.resources import SECRET
from gangline.model.templates import Variables, append, default_variables, variables_of

TOKEN_VARIABLE = "RAY_AUTH_TOKEN"
TOKEN_HEADER = "x-ray-authorization"

R = TypeVar("R", bound=PodRequest)

_KEY = "auth_token"
_VOLUME = "ray-token"


def authenticate(cluster: Layout, pod_spec: Manifest, container: Manifest) -> None:
    """Let a container that runs or calls Ray prove itself as the head expects."""
    default_variables(container, _variables(cluster))
    options = cluster.spec.auth_options
    if options and options.kubernetes_tokens:
        if not any(each.get("name") == _VOLUME for each in container.get("volumeMounts", ())):
            path = "/var/run/secrets/ray.io/serviceaccount"
            append(container, "volumeMounts", [{"name": _VOLUME, "mountPath": path, "readOnly": True}])
        if not any(each.get("name") == _VOLUME for each in pod_spec.get("volumes", ())):
            sources = [{"serviceAccountToken": {"path": "token"}}]
            append(pod_spec, "volumes", [{"name": _VOLUME, "projected": {"sources": sources}}])


def to_dashboard(cluster: Layout, head: Pod, path: str, form: type[R], **more: Any) -> R:
    """A request that carries the cluster's token."""
    meta = head.metadata
    more |= {"token_header": TOKEN_HEADER, "token_variable": TOKEN_VARIABLE}
    address = meta.namespace, meta.name, meta.uid, head.status.pod_ip, cluster.dashboard_port
    return form(*address, path, **more)


def token_secret(cluster: Layout) -> Iterator[Create]:
    options, job = cluster.spec.auth_options, cluster.job
    if options:
        generated = options.mode == "token" and not (options.secret_name or options.kubernetes_tokens)
    else:
        generated = not _users_own(cluster)
    if generated:
        body = {"stringData": {_KEY: job.world.secret()}}
        yield job.create(SECRET, job.name[-50:].lstrip("-"), body, cluster.all_pods.labels)


def _variables(cluster: Layout) -> Variables:
    options = cluster.spec.auth_options
    secret = (options and options.secret_name) or cluster.job.name[-50:].lstrip("-")
    token = {TOKEN_VARIABLE: {"valueFrom": {"secretKeyRef": {"name": secret, "key": _KEY}}}}
    if options is None:
        return _users_own(cluster) or token  # Whether the token is demanded is left to Ray's own default.
    if options.mode == "disabled":
        return {"RAY_AUTH_MODE": "disabled"}
    return {
        "RAY_AUTH_MODE": "token",
        **({"RAY_ENABLE_K8S_TOKEN_AUTH": "true"} if options.kubernetes_tokens else token),
    }


def _users_own(cluster: Layout) -> Variables:
    given = variables_of(cluster.head_container)
    return {
        name: entry for name, entry in given.items() if name.startswith(("RAY_AUTH_", "RAY_ENABLE_K8S_TOKEN"))
    }
