"""A kubeconfig that holds all it needs."""

import base64
import json
import socket
import ssl

import pytest
import trustme
import yaml
from aiohttp import web

from gangline.kube import InlineCredentials, connect_as
from gangline.model.errors import GanglineError
from tests.builders import table
from tests.stories.dispatching import kubeconfig

PLAIN = kubeconfig("https://east", {"token": "a-token\n"})


def data(blob):
    return base64.b64encode(blob.bytes()).decode()


async def test_certificates_that_are_given_as_data_prove_both_sides():
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED

    async def answer(request):
        return web.Response(text="in")

    runner, door = web.ServerRunner(web.Server(answer)), socket.create_server(("127.0.0.1", 0))
    await runner.setup()
    await web.SockSite(runner, door, ssl_context=tls).start()
    mine = authority.issue_cert("manager")
    user = {
        "client-certificate-data": data(mine.cert_chain_pems[0]),
        "client-key-data": data(mine.private_key_pem),
    }
    trust = {"certificate-authority-data": data(authority.cert_pem)}
    config = kubeconfig(f"https://127.0.0.1:{door.getsockname()[1]}/", user, **trust)
    try:
        async with connect_as(InlineCredentials(config.encode())) as api:
            assert await api.request("GET", "/version") == b"in"
    finally:
        await runner.cleanup()


@table(
    "saved",
    {
        "plain": PLAIN.encode(),
        "with a byte order mark": PLAIN.encode("utf-8-sig"),
        "by PowerShell": PLAIN.replace("\n", "\r\n").encode("utf-16"),
        "as JSON": json.dumps(yaml.safe_load(PLAIN)).encode(),
    },
)
async def test_it_is_read_however_it_was_saved(saved):
    credentials = InlineCredentials(saved)
    assert (credentials.server, await credentials.headers()) == (
        "https://east",
        {"Authorization": "Bearer a-token"},
    )


@table(
    "config, words",
    {
        "empty": ("", "not a kubeconfig"),
        "no current context": (PLAIN.replace("current-context", "other"), "does not say which context"),
        "a user that is not there": (PLAIN.replace("user: it", "user: he"), "has no user 'he'"),
        "a header in the token": (kubeconfig("https://east", {"token": "a\r\nX: b"}), "more than one line"),
        "no certificate": (kubeconfig("https://east", {"client-certificate-data": "bm8="}), "PEM"),
        "no base64": (kubeconfig("https://east", **{"certificate-authority-data": "!"}), "base64"),
    },
)
def test_what_cannot_be_used_is_named(config, words):
    with pytest.raises(GanglineError, match=words):
        InlineCredentials(config.encode())
