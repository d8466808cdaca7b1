"""etcd, the API server, the scheduler and the controller manager: how each is started and kept."""

import asyncio
import base64
import contextlib
import subprocess
from typing import NoReturn

from gangline.model.errors import GanglineError
from gangline.sandbox._plan import API_PORT, DOMAIN, NODE_ADDRESS, SERVICE_NETWORK, Plan

_ETCD = "http://127.0.0.1:2379"
_QUIET_SECONDS = 0.5


class Program:
    """One program of the control plane, started at once."""

    def __init__(self, plan: Plan, name: str, flags: dict[str, object]) -> None:
        self._layout = plan.layout
        self._name = name
        self._command = [str(plan.binaries / name), *(f"--{key}={value}" for key, value in flags.items())]
        self._layout.log(name).unlink(missing_ok=True)
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._layout.log(self._name).open("ab") as log:
            # Collecting garbage less often buys a quicker start with a little memory.
            return subprocess.Popen(self._command, stdout=log, stderr=log, env={"GOGC": "300"})

    async def guard(self) -> NoReturn:
        """Raise, with the end of its log, if the program stops."""
        while (code := self._process.poll()) is None:
            await asyncio.sleep(0.25)
        raise GanglineError(
            f"{self._name} exited with status {code}. Its log ends:\n{self._layout.log_end(self._name)}"
        )

    async def restart_on(self, wanted: asyncio.Event) -> NoReturn:
        """Restart the program once for each burst of times that `wanted` is set."""
        while True:
            await wanted.wait()
            with contextlib.suppress(TimeoutError):
                while True:
                    wanted.clear()
                    await asyncio.wait_for(wanted.wait(), _QUIET_SECONDS)
            self.restart()

    def restart(self) -> None:
        self._process.kill()
        self._process.wait()
        self._process = self._start()


def etcd(plan: Plan) -> Program:
    flags: dict[str, object] = {
        "data-dir": plan.layout.memory / "etcd",
        "listen-client-urls": _ETCD,
        "advertise-client-urls": _ETCD,
        "listen-peer-urls": "http://127.0.0.1:2380",
        # A lone member still waits out an election before it serves.
        "heartbeat-interval": 20,
        "election-timeout": 100,
        # This etcd cannot be asked for a watch's progress, without which the API server's caches stall.
        "experimental-watch-progress-notify-interval": "1s",
    }
    return Program(plan, "etcd", flags)


async def compact_etcd() -> None:
    import aiohttp  # Slow to import, and etcd is started first.

    async with aiohttp.ClientSession(_ETCD, raise_for_status=True) as session:
        # A write of our own, since a revision cannot be compacted twice.
        stored = await session.post("/v3/kv/put", json={"key": base64.b64encode(b"compacted").decode()})
        revision = (await stored.json())["header"]["revision"]
        await session.post("/v3/kv/compaction", json={"revision": revision, "physical": True})


def api_server(plan: Plan) -> Program:
    credential = plan.layout.credential
    flags: dict[str, object] = {
        "etcd-servers": _ETCD,
        "advertise-address": NODE_ADDRESS,
        "secure-port": API_PORT,
        "service-cluster-ip-range": SERVICE_NETWORK,
        "tls-cert-file": credential("server.pem"),
        "tls-private-key-file": credential("server.pem"),
        "client-ca-file": credential("ca.crt"),
        "authorization-mode": "RBAC",
        "allow-privileged": "true",
        "service-account-issuer": f"https://kubernetes.default.svc.{DOMAIN}",
        "service-account-key-file": credential("tokens.key"),
        "service-account-signing-key-file": credential("tokens.key"),
        "kubelet-certificate-authority": credential("ca.crt"),
        "kubelet-client-certificate": credential("admin.pem"),
        "kubelet-client-key": credential("admin.pem"),
        "kubelet-preferred-address-types": "InternalIP",
        # Without the node lifecycle controller, nothing would lift a new node's not-ready taint.
        "disable-admission-plugins": "TaintNodesByCondition",
        "profiling": "false",
        # The first is on by default only from 1.36. The second would speak SPDY to the agent.
        "feature-gates": "MutatingAdmissionPolicy=true,TranslateStreamCloseWebsocketRequests=false",
        "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
    }
    return Program(plan, "kube-apiserver", flags)


def scheduler(plan: Plan) -> Program:
    return Program(plan, "kube-scheduler", _client_flags(plan))


def controller_manager(plan: Plan) -> Program:
    flags: dict[str, object] = {
        # Nodes send no heartbeats, and have no kubelet to read the annotation that the TTL controller writes.
        "controllers": "*,-node-lifecycle-controller,-ttl-controller",
        "root-ca-file": plan.layout.credential("ca.crt"),
        "service-account-private-key-file": plan.layout.credential("tokens.key"),
        "flex-volume-plugin-dir": plan.layout.memory / "flex-volumes",
    }
    return Program(plan, "kube-controller-manager", _client_flags(plan) | flags)


def _client_flags(plan: Plan) -> dict[str, object]:
    return {
        "kubeconfig": plan.layout.inner_kubeconfig,
        "leader-elect": "false",
        "secure-port": 0,
        "kube-api-qps": 5000,
        "kube-api-burst": 5000,
    }
