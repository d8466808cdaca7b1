"""One node: containerd, a kubelet, kube-proxy and a pretend GPU, and the ways to break it."""

import json
import resource
import subprocess

from tests.nodes.control_plane import ADDRESS, BRIDGE, SERVICES
from tests.nodes.device_plugin import DevicePlugin
from tests.nodes.images import PAUSE
from tests.nodes.isolation import stop

NAMES = ("node-1", "node-2", "node-3")
_SOCKET = "/run/containerd/containerd.sock"


def _address(name):
    return f"10.77.0.1{name[-1]}"


def _pod_range(name):
    return f"10.78.{name[-1]}.0/24"


def _ip(*words):
    subprocess.run(["ip", *words], check=True)


class Node:
    def __init__(self, name, machine, folder, control_plane):
        self.name, self.machine, self._folder, self._control_plane = name, machine, folder, control_plane
        self._kubelet = None
        self.gpu = DevicePlugin(folder / "var/lib/kubelet/device-plugins")
        for each in ("/run", "/var/lib", "/var/log"):
            (own := folder / each[1:]).mkdir(parents=True)
            machine.bind(own, each)
        machine.run("mount", "--make-rshared", "/")
        machine.run("hostname", name)
        self._plug_in()
        self._start_containerd()
        self._start_kube_proxy()

    def load(self, archives):
        for each in archives:
            self.machine.run("ctr", "--namespace=k8s.io", "images", "import", each)

    def start_kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "featureGates": {"KubeletInUserNamespace": True},
            "containerRuntimeEndpoint": f"unix://{_SOCKET}",
            "clusterDNS": [ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "volumePluginDir": "/var/lib/flex-volumes",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            # A user namespace may not lower the one or raise the other.
            "oomScoreAdj": 0,
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            # The disk and the swap are the machine's, and no concern of a node.
            "failSwapOn": False,
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
        }
        (file := self._folder / "kubelet.json").write_text(json.dumps(config))
        kubeconfig = self._control_plane.kubeconfig_of(f"system:node:{self.name}")
        flags = f"--config={file}", f"--kubeconfig={kubeconfig}", f"--node-ip={_address(self.name)}"
        self._kubelet = self._start(self._control_plane.programs / "kubelet", *flags)

    async def stop_kubelet(self):
        """Its containers run on."""
        stop(self._kubelet)
        self._kubelet = None
        await self.gpu.stop()

    def cut_off(self):
        _ip("link", "set", self.name, "down")

    async def mend(self):
        _ip("link", "set", self.name, "up")
        self.gpu.failing = False
        if not self._kubelet:
            self.start_kubelet()
            await self.gpu.start()

    def containers(self, namespace):
        """The IDs of those that run, whatever the API server believes."""
        ctr, wanted = ("ctr", "--namespace=k8s.io"), f'labels."io.kubernetes.pod.namespace"=={namespace}'
        made = self.machine.run(*ctr, "containers", "list", "--quiet", wanted).split()
        return set(made) & set(self.machine.run(*ctr, "tasks", "list", "--quiet").split())

    def _plug_in(self):
        _ip("link", "add", self.name, "type", "veth", "peer", "eth0", "netns", str(self.machine.pid))
        _ip("link", "set", self.name, "master", BRIDGE, "up")
        _ip("route", "add", _pod_range(self.name), "via", _address(self.name))
        self.machine.run("ip", "address", "add", f"{_address(self.name)}/24", "dev", "eth0")
        self.machine.run("ip", "link", "set", "eth0", "up")
        routes = {_pod_range(each): _address(each) for each in NAMES if each != self.name}
        for network, gateway in (routes | {SERVICES: ADDRESS}).items():
            self.machine.run("ip", "route", "add", network, "via", gateway)

    def _start_containerd(self):
        # It turns on forwarding too.
        bridge = {
            "type": "bridge",
            "isDefaultGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": _pod_range(self.name)},
        }
        (networks := self._folder / "cni").mkdir()
        network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
        (networks / "pods.conflist").write_text(json.dumps(network))
        (file := self._folder / "containerd.toml").write_text(
            f"""version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            disable_hugetlb_controller = true
            cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{networks}" }}
            """
        )
        self._start("containerd", f"--config={file}")

    def _start_kube_proxy(self):
        # At 0, it leaves these settings of the machine alone.
        untouched = ("max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait")
        self._start(
            self._control_plane.programs / "kube-proxy",
            f"--kubeconfig={self._control_plane.kubeconfig_of('system:kube-proxy')}",
            "--oom-score-adj=0",
            *(f"--conntrack-{each}=0{'s' * ('timeout' in each)}" for each in untouched),
        )

    def _start(self, program, *flags):
        with (self._folder / f"{str(program).rpartition('/')[2]}.log").open("ab") as log:
            return self.machine.start(program, *flags, stdout=log, stderr=log)
