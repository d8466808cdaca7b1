"""Whom the server answers."""

import aiohttp
import pytest

from gangline.model.errors import GanglineError
from gangline.web._guard import guarded_application
from gangline.web._server import listening
from gangline.web._viewers import Login
from tests.builders import table
from tests.web.generated import crowd, showing


@pytest.fixture
async def ask():
    async with showing(crowd(1, 3)) as site, aiohttp.ClientSession(site.url) as session:

        async def ask(path, headers=(), method="GET"):
            async with session.request(method, path, headers=dict(headers)) as reply:
                return reply

        yield ask


@pytest.mark.parametrize("host", ["127.0.0.1:8270", "localhost", "LOCALHOST:9000", "[::1]:8270"])
async def test_a_loopback_host_is_answered_on_any_port(ask, host):
    assert (await ask("/", {"Host": host})).status == 200


@pytest.mark.parametrize(
    "host", ["site.example", "127.0.0.1.site.example", "localhost.site.example:80", "localhost@site.example"]
)
async def test_any_other_host_is_refused(ask, host):
    assert {(await ask(path, {"Host": host})).status for path in ("/", "/state", "/jobs/x/log")} == {403}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_another_site_may_link_to_the_page_but_read_nothing(ask, headers):
    followed = {**headers, "Sec-Fetch-Dest": "document"}
    assert (await ask("/", followed)).status == 200
    assert (await ask("/state", followed)).status == 403
    assert (await ask("/", {**headers, "Sec-Fetch-Dest": "iframe"})).status == 403


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
async def test_only_get_is_answered(ask, method):
    assert (await ask("/state", method=method)).status == 405


async def test_only_the_pages_files_and_listed_jobs_are_found(ask):
    assert {(await ask(path)).status for path in ("/..%2F_guard.py", "/_guard.py", "/jobs/a,b/log")} == {404}


@pytest.mark.parametrize("path", ["/", "/state", "/missing"])
async def test_every_answer_carries_the_policy_and_no_leave_to_share(ask, path):
    headers = (await ask(path)).headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert "Access-Control-Allow-Origin" not in headers


async def test_a_port_that_is_taken_is_told_with_the_remedy():
    async with listening(guarded_application(), 0) as url:
        port = int(url.rstrip("/").rpartition(":")[2])
        with pytest.raises(GanglineError, match=f"Cannot use port {port}: Address already in use.*--port"):
            async with listening(guarded_application(), port):
                pass


@table(
    "headers, status",
    {
        "a user": ([("User", "a")], 200),
        "by the public name": ([("User", "a"), ("Host", "a.example"), ("Origin", "https://a.example")], 200),
        "by another": ([("User", "a"), ("Host", "b.example")], 403),
        "nobody": ([], 401),
        "an empty name": ([("User", " ")], 401),
        "a client's own beside the proxy's": ([("User", "a"), ("User", "b")], 401),
        "one of Kubernetes' own": ([("User", "system:admin")], 403),
    },
)
async def test_behind_a_proxy_a_request_must_name_one_user(headers, status):
    async with (
        showing(crowd(1, 1), login=Login("User"), public_url="https://a.example/") as site,
        aiohttp.request("GET", site.url, headers=headers) as reply,
    ):
        assert reply.status == status
