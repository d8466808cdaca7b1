"""A sandbox's own certificate authority, and the kubeconfigs that it vouches for."""

import base64
from pathlib import Path

import trustme
import yaml

from gangline.sandbox._plan import API_ADDRESS, API_PORT, CLUSTER_NAME, DOMAIN, NODE_ADDRESS, Layout

_SERVER_NAMES = (
    "127.0.0.1",
    API_ADDRESS,
    NODE_ADDRESS,
    "localhost",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    f"kubernetes.default.svc.{DOMAIN}",
)


def issue_credentials(layout: Layout, host_port: int) -> None:
    authority = trustme.CA(organization_name="Gangline sandbox")
    server = authority.issue_cert(*_SERVER_NAMES)
    admin = authority.issue_cert("admin", common_name="admin", organization_name="system:masters")
    files = {
        layout.credential("ca.crt"): authority.cert_pem.bytes(),
        layout.credential("server.pem"): server.private_key_and_cert_chain_pem.bytes(),
        layout.credential("admin.pem"): admin.private_key_and_cert_chain_pem.bytes(),
        layout.credential("tokens.key"): trustme.CA().private_key_pem.bytes(),
        layout.inner_kubeconfig: _kubeconfig(authority, admin, API_PORT),
        layout.kubeconfig: _kubeconfig(authority, admin, host_port),
    }
    for path, content in files.items():
        path.parent.mkdir(exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(content)


def issue_for_token(layout: Layout, token: str, namespace: str) -> Path:
    """Writes a kubeconfig for the companion, and returns one for the host."""
    on_host = layout.credential("account.kubeconfig")
    for source, target in (
        (layout.kubeconfig, on_host),
        (layout.inner_kubeconfig, layout.companions_kubeconfig),
    ):
        config = yaml.safe_load(source.read_bytes())
        config["users"][0]["user"] = {"token": token}
        config["contexts"][0]["context"]["namespace"] = namespace
        draft = layout.credential("draft")
        draft.touch(mode=0o600)
        draft.write_text(yaml.safe_dump(config))
        draft.replace(target)
    return on_host


def _kubeconfig(authority: trustme.CA, user: trustme.LeafCert, port: int) -> bytes:
    def encoded(blob: trustme.Blob) -> str:
        return base64.b64encode(blob.bytes()).decode()

    name = CLUSTER_NAME
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority-data": encoded(authority.cert_pem),
    }
    identity = {
        "client-certificate-data": encoded(user.cert_chain_pems[0]),
        "client-key-data": encoded(user.private_key_pem),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": identity}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": "default"}}],
    }
    return yaml.safe_dump(config).encode()
