"""Credentials from a kubeconfig that someone else may have written, and that so must hold all it needs."""

import os
import ssl
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from gangline.kube._credentials import relaxed
from gangline.kube._proxy import proxy_for
from gangline.model.errors import GanglineError

_REFUSED = {
    **dict.fromkeys(("exec", "auth-provider"), "would run a program"),
    **dict.fromkeys(
        ("tokenFile", "client-certificate", "client-key", "certificate-authority"), "would read a file"
    ),
    **dict.fromkeys(("as", "as-uid", "as-groups", "username"), "is not supported"),
}


class _Cluster(Struct, frozen=True, rename="kebab"):
    server: str
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None


class _User(Struct, frozen=True, rename="kebab"):
    token: str = ""
    client_certificate_data: bytes = b""
    client_key_data: bytes = b""


class InlineCredentials:
    """Not by the Kubernetes client library, which would run plug-ins, and writes certificates to disk."""

    namespace = "default"

    def __init__(self, kubeconfig: bytes) -> None:
        try:
            self.cluster_name, cluster, user = _chosen(yaml.safe_load(kubeconfig))
            self.proxy, self.tls = proxy_for(cluster.server, cluster.proxy_url), _tls(cluster, user)
        except yaml.MarkedYAMLError as error:
            # The parser's own message quotes the file, which holds a token.
            where = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise GanglineError(f"it is not valid YAML{where}") from None
        except (yaml.YAMLError, AttributeError, LookupError, TypeError, RecursionError):
            raise GanglineError("it is not a kubeconfig, with clusters, users and contexts") from None
        except (OSError, ValueError) as error:
            raise GanglineError(str(error)) from None
        self.server, self.server_name = cluster.server.rstrip("/"), cluster.tls_server_name
        self._headers = {"Authorization": f"Bearer {user.token.strip()}"} if user.token else {}

    async def headers(self) -> dict[str, str]:
        return self._headers

    async def renew(self, refused: dict[str, str]) -> None:
        """Its owner connects again, with whatever it finds then."""


def _chosen(config: Any) -> tuple[str, _Cluster, _User]:
    entries = {
        kind: {each["name"]: each[kind] for each in config[f"{kind}s"]}
        for kind in ("context", "cluster", "user")
    }
    for entry in (*entries["cluster"].values(), *entries["user"].values()):
        for field in (each for each in _REFUSED if entry.get(each)):
            raise ValueError(f"its field {field} {_REFUSED[field]}; give a token, or certificates as data")

    def named(kind: str, name: object) -> Any:
        if name not in entries[kind]:
            raise ValueError(
                f"it has no {kind} {name!r}" if name else f"it does not say which {kind} is to be used"
            )
        return entries[kind][name]

    context = named("context", config.get("current-context"))
    cluster = msgspec.convert(named("cluster", context.get("cluster")), _Cluster)
    user = msgspec.convert(named("user", context.get("user")), _User)
    if not cluster.server.startswith("https://"):
        raise ValueError("its server must begin with https://")
    if not user.token.strip().isprintable():
        raise ValueError("its token is more than one line")
    return context["cluster"], cluster, user


def _tls(cluster: _Cluster, user: _User) -> ssl.SSLContext:
    tls = ssl.create_default_context(cadata=cluster.certificate_authority_data.decode() or None)
    if user.client_certificate_data:
        # Python reads a key only from a file, and the controller's file system is read-only.
        with os.fdopen(os.memfd_create("client"), "wb", buffering=0) as file:
            file.write(user.client_certificate_data + b"\n" + user.client_key_data)
            tls.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
    return relaxed(tls, verifies=not cluster.insecure_skip_tls_verify)
