import pytest

from gangline.kube._proxy import proxy_for
from tests.kube.test_credentials import refusal

PROXY = "http://proxy.example:3128"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv("https_proxy", "proxy.example:3128")


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("", "api.example", False),
        ("", "localhost", True),
        ("", "127.0.0.9", True),
        ("", "[::1]", True),
        ("*", "api.example", True),
        ("*", "192.0.2.1", True),
        ("other, 192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/25", "192.0.2.200", False),
        ("192.0.2.0/24", "api.example", False),
        ("192.0.2.7", "192.0.2.7", True),
        ("2.7", "192.0.2.7", False),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("192.0.2.7:443", "192.0.2.7:6443", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("2001:db8::1", "[2001:db8::1]:6443", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("Corp.Example", "api.corp.example", True),
        ("corp.example", "corp.example", True),
        ("corp.example", "megacorp.example", False),
        (".corp.example", "corp.example", False),
        ("*.corp.example:443", "api.corp.example", True),
        (",,", "api.example", False),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(f"https://{host}", None) == (None if direct else PROXY)


def test_a_kubeconfigs_proxy_always_applies(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for("https://127.0.0.1", "http://own.example") == "http://own.example"


def test_a_plain_server_has_its_own_variable():
    assert proxy_for("http://api.example", None) is None


async def test_socks_is_refused(write_kubeconfig):
    cluster = {"server": "https://api.example", "proxy-url": "socks5://user:hush@localhost:1080"}
    said = await refusal(write_kubeconfig(cluster=cluster))
    assert "proxy-url names a socks5 proxy" in said
    assert "hush" not in said
