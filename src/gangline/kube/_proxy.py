"""Which proxy leads to the API server, by the rules of Go's clients, so that kubectl and Gangline agree."""

import ipaddress
import os

from yarl import URL


def proxy_for(server: str, proxy_url: str | None) -> str | None:
    """A kubeconfig's `proxy-url` always applies. Raises `ValueError` for a proxy that cannot be used."""
    target = URL(server)
    if not (proxy := proxy_url or _from_environment(target)):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if (scheme := URL(proxy).scheme) not in ("http", "https"):
        source = "proxy-url" if proxy_url else f"{target.scheme.upper()}_PROXY"
        raise ValueError(f"{source} names a {scheme} proxy, and Gangline can use only http and https ones")
    return proxy


def _from_environment(target: URL) -> str:
    exceptions = ["localhost", "127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
    direct = any(_covers(each.strip(), target) for each in exceptions if each.strip())
    return "" if direct else _variable(f"{target.scheme.upper()}_PROXY")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _covers(entry: str, target: URL) -> bool:
    """An entry is `*`, a CIDR, or an address or a domain with an optional port."""
    host = target.host or ""
    name, _, port = entry.rpartition(":")
    if not (port.isdecimal() and (":" not in name or name.endswith("]"))):
        name, port = entry, ""
    if port and int(port) != target.port:
        return False
    if name == "*":
        return True
    if address := _network(host):
        return (network := _network(name.strip("[]"))) is not None and address.network_address in network
    # With a leading dot, a domain stands for its subdomains alone.
    return name == host or host.endswith("." + name.removeprefix("*").removeprefix("."))


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
