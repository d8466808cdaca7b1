"""A control plane with every default controller, each under its own identity, and CoreDNS."""

import secrets
import subprocess

import trustme
import yaml

ADDRESS = "10.77.0.1"
BRIDGE = "nodes"
SERVICES = "10.96.0.0/16"
_API_SERVICE = "10.96.0.1"


class ControlPlane:
    def __init__(self, directory, downloads, nodes):
        directory.mkdir()
        self.directory, self._downloads = directory, downloads
        self.programs = downloads / "kubernetes"
        self.kubectl = self.programs / "kubectl"
        self.kubeconfig = self.kubeconfig_of("admin")
        programs = ("kube-controller-manager", "kube-scheduler", "kube-proxy")
        self._issue_credentials(
            {"admin": "system:masters"}
            | {f"system:{each}": "" for each in programs}
            | {f"system:node:{each}": "system:nodes" for each in nodes}
        )

    def kubeconfig_of(self, user):
        return self.directory / f"{user.replace(':', '-')}.kubeconfig"

    def _issue_credentials(self, groups):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.directory / "ca.crt")
        server = authority.issue_cert(ADDRESS, _API_SERVICE, "kubernetes.default.svc")
        server.private_key_and_cert_chain_pem.write_to_path(self.directory / "server.pem")
        trustme.CA().private_key_pem.write_to_path(self.directory / "tokens.key")
        tokens = {user: secrets.token_hex() for user in groups}
        lines = (f"{token},{user},{user},{groups[user]}".rstrip(",") for user, token in tokens.items())
        (self.directory / "tokens.csv").write_text("\n".join(lines))
        cluster = {"server": f"https://{ADDRESS}:6443", "certificate-authority": f"{self.directory}/ca.crt"}
        for user, token in tokens.items():
            config = {
                "current-context": "nodes",
                "contexts": [{"name": "nodes", "context": {"cluster": "nodes", "user": user}}],
                "clusters": [{"name": "nodes", "cluster": cluster}],
                "users": [{"name": user, "user": {"token": token}}],
            }
            self.kubeconfig_of(user).write_text(yaml.safe_dump(config))

    def start_api_server(self):
        """What is started here ends with the namespaces that we run in."""
        for words in (
            f"link add {BRIDGE} type bridge",
            f"address add {ADDRESS}/24 dev {BRIDGE}",
            f"link set {BRIDGE} up",
        ):
            subprocess.run(["ip", *words.split()], check=True)
        etcd = {"data-dir": "/run/etcd", "experimental-watch-progress-notify-interval": "1s"}
        self._start(self.programs / "etcd", etcd)
        flags = {
            "etcd-servers": "http://127.0.0.1:2379",
            "advertise-address": ADDRESS,
            "service-cluster-ip-range": SERVICES,
            "tls-cert-file": "server.pem",
            "tls-private-key-file": "server.pem",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction,OwnerReferencesPermissionEnforcement",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "tokens.key",
            "service-account-signing-key-file": "tokens.key",
            "kubelet-preferred-address-types": "InternalIP",
        }
        self._start(self.programs / "kube-apiserver", flags)

    def start_its_clients(self):
        own = {
            "kube-scheduler": {},
            "kube-controller-manager": {
                "use-service-account-credentials": "true",
                "root-ca-file": "ca.crt",
                "service-account-private-key-file": "tokens.key",
                "flex-volume-plugin-dir": "/run/flex-volumes",
            },
        }
        for name, flags in own.items():
            common = {"kubeconfig": self.kubeconfig_of(f"system:{name}"), "secure-port": 0}
            self._start(self.programs / name, {**common, "leader-elect": "false", **flags})
        # As kubeadm has it, cache and all. With no upstream server, other names do not exist.
        (self.directory / "Corefile").write_text(
            f"""cluster.local in-addr.arpa {{
                bind {ADDRESS}
                kubernetes {{
                    kubeconfig {self.kubeconfig} nodes
                    pods insecure
                    ttl 30
                }}
                cache 30
            }}
            . {{
                bind {ADDRESS}
                template ANY ANY {{
                    rcode NXDOMAIN
                }}
            }}"""
        )
        self._start(self._downloads / "coredns", {})

    def _start(self, program, flags):
        with (self.directory / f"{program.name}.log").open("wb") as log:
            words = [program, *(f"--{key}={value}" for key, value in flags.items())]
            subprocess.Popen(words, cwd=self.directory, stdout=log, stderr=log)
