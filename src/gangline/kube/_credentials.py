"""Who we are to the API server. The Kubernetes client library reads the sources; this keeps them fresh."""

import asyncio
import contextlib
import os
import ssl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from gangline.kube._proxy import proxy_for
from gangline.model.errors import GanglineError

_IN_CLUSTER_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_RECHECK_SECONDS = 30


class Credentials:
    """From the given kubeconfig, else `KUBECONFIG`, else `~/.kube/config`, else the pod's own account."""

    def __init__(self, kubeconfig: Path | None, context: str | None) -> None:
        default = Path("~/.kube/config").expanduser()
        self._files = str(kubeconfig or os.environ.get("KUBECONFIG") or (default if default.exists() else ""))
        self._context = context
        self._lock = asyncio.Lock()
        self._checked = float("-inf")
        self._headers: dict[str, str] = {}
        self.cluster_name = ""
        self._load()

    async def headers(self) -> dict[str, str]:
        async with self._lock:
            if time.monotonic() - self._checked > _RECHECK_SECONDS:
                # In a thread, because the library runs an exec plug-in when its token has expired.
                with self._explained():
                    auth = await asyncio.to_thread(self._config.auth_settings)
                self._headers = {
                    each["key"]: each["value"].strip() for each in auth.values() if each["value"]
                }
                self._checked = time.monotonic()
        return self._headers

    async def renew(self, refused: dict[str, str]) -> None:
        """Read everything again after a 401, unless another request has already done so."""
        async with self._lock:
            if refused is self._headers:
                await asyncio.to_thread(self._load)
                self._headers = {}
                self._checked = float("-inf")

    def _load(self) -> None:
        from kubernetes import client, config  # Slow to import, and most commands' `--help` needs none of it.

        settings: Any = client.Configuration()
        with self._explained():
            if self._files:
                self.cluster_name, self.namespace, proxy_url = _load_kubeconfig(
                    self._files, self._context, settings
                )
            elif "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(settings)
                self.namespace, proxy_url = _IN_CLUSTER_NAMESPACE.read_text().strip(), None
            else:
                raise GanglineError("No cluster is configured: pass --kubeconfig, or set KUBECONFIG.")
            self.proxy = proxy_for(settings.host, proxy_url)
            self.tls = _tls(settings)
        self._config = settings
        self.server: str = settings.host
        self.server_name: str | None = settings.tls_server_name

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        from kubernetes.config import ConfigException

        try:
            yield
        except yaml.YAMLError:
            # The parser's own message quotes the file, which may hold a token.
            raise GanglineError(f"{self._files}: not valid YAML") from None
        except (AttributeError, LookupError, TypeError):
            raise GanglineError(f"{self._files}: not a kubeconfig") from None
        except (ConfigException, OSError, ValueError) as error:
            raise GanglineError(f"{self._files or 'The service account'} cannot be used: {error}") from None


def _load_kubeconfig(files: str, context: str | None, settings: Any) -> tuple[str, str, str | None]:
    """Fill `settings`, and return the cluster, namespace and proxy. Refuses what the library passes over."""
    from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

    merged = KubeConfigMerger(files)
    if merged.config is None:
        raise ValueError("there is no such file")
    # Loading may persist a refreshed token, as kubectl does.
    loader = KubeConfigLoader(
        merged.config, context, config_base_path=None, config_persister=merged.save_changes
    )
    chosen = loader.current_context["context"]

    def entry(kind: str) -> Any:
        entries = merged.config.safe_get(f"{kind}s") and merged.config[f"{kind}s"]
        found = entries and entries.get_with_name(chosen.get(kind), safe=True)
        return (found and found.safe_get(kind)) or {}

    user = entry("user")
    if not entry("cluster").get("server"):
        raise ValueError(f"the cluster {chosen['cluster']} has no server")
    if user.get("as"):
        raise ValueError("Gangline does not impersonate, and would act with more rights than `as` gives")
    loader.load_and_set(settings)
    if "exec" in user and not (settings.api_key or settings.cert_file):
        raise ValueError(f"its plug-in {user['exec'].get('command')} gave no credentials")
    return chosen["cluster"], chosen.get("namespace") or "default", entry("cluster").get("proxy-url")


def _tls(settings: Any) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return relaxed(tls, settings.verify_ssl)


def relaxed(tls: ssl.SSLContext, verifies: bool) -> ssl.SSLContext:
    # Clusters' own authorities often lack the extensions that Python 3.13 began to demand.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not verifies:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    return tls
