import asyncio
import json

import pytest

from gangline.kube import Store, connect, watch
from gangline.model.objects import Stored
from gangline.model.resources import POD

pytestmark = pytest.mark.usefixtures("pauses")

GONE = ("ERROR", {"code": 410, "message": "too old"})


class Sized(Stored, frozen=True):
    size: int = 0


def thing(name, version, **parts):
    return {"metadata": {"name": name, "uid": name, "resourceVersion": str(version)}, **parts}


async def follow(server, api):
    """Watch until the server has no more to say. Gives the versions in the store, by name."""
    store = Store(Sized)
    async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(watch(api, POD, store))
        await server.exhausted.wait()
        watching.cancel()
    return {each.metadata.name: int(each.metadata.resource_version) for each in store}


def steps(server):
    """Each request: "list", or the version from which it watched."""
    return [int(each.query["resourceVersion"]) if "watch" in each.query else "list" for each in server.seen]


async def test_events_follow_the_list_and_the_next_watch_follows_the_events(server, client):
    server.lists(5, thing("a", 1), more="next")
    server.lists(5, thing("b", 2))
    server.streams(("ADDED", thing("c", 6)), ("MODIFIED", thing("a", 7)), "", ("DELETED", thing("b", 8)))
    assert await follow(server, client) == {"a": 7, "c": 6}
    assert steps(server) == ["list", "list", 5, 8]


async def test_a_watch_resumes_from_its_bookmark(server, client):
    server.lists(5, thing("a", 1))
    server.streams(("BOOKMARK", {"metadata": {"resourceVersion": "90"}}))
    assert await follow(server, client) == {"a": 1}
    assert steps(server) == ["list", 5, 90]
    assert server.seen[1].query["allowWatchBookmarks"] == "true"


async def test_a_broken_connection_costs_no_list(server, client):
    server.lists(5)
    server.streams(("ADDED", thing("a", 6)), broken=True)
    server.streams(("ADDED", thing("a", 6)))
    assert await follow(server, client) == {"a": 6}
    assert steps(server).count("list") == 1


@pytest.mark.parametrize(
    "mishap",
    [
        lambda server: server.refuses(410),
        lambda server: server.streams(GONE),
        lambda server: server.streams("<p>Please log in</p>"),
    ],
    ids=["410 as the answer", "410 as an event", "nonsense"],
)
async def test_a_watch_that_cannot_resume_lists_again_and_finds_what_it_missed(server, client, mishap):
    server.lists(5, thing("a", 1), thing("b", 2))
    mishap(server)
    server.lists(20, thing("b", 12), thing("c", 13))
    assert await follow(server, client) == {"b": 12, "c": 13}
    assert steps(server) == ["list", 5, "list", 20]


async def test_a_list_that_expires_half_way_starts_over(server, client):
    server.lists(5, thing("a", 1), more="next")
    server.refuses(410)
    server.lists(9, thing("b", 8))
    assert await follow(server, client) == {"b": 8}
    assert [each.query["continue"] for each in server.seen[:3]] == ["", "next", ""]


async def test_a_server_restored_from_a_backup_is_believed(server, client):
    server.lists(50, thing("a", 40), thing("b", 41))
    server.refuses(504)
    server.lists(10, thing("a", 3))
    server.streams(("ADDED", thing("c", 11)))
    assert await follow(server, client) == {"a": 3, "c": 11}


async def test_pauses_grow_while_the_server_fails_and_shrink_once_it_works(server, client, pauses):
    server.lists(5)
    for _ in range(12):
        server.refuses(503)
    server.streams(("ADDED", thing("a", 6)), ("ERROR", {"code": 500}))
    await follow(server, client)
    assert steps(server) == ["list", *13 * [5], 6]
    assert pauses[0] < pauses[3] < pauses[11] <= 10
    assert pauses[12] < pauses[3]


async def test_a_watch_waits_as_long_as_it_is_told(server, client, pauses):
    server.lists(5)
    server.refuses(429, headers={"Retry-After": "17"})
    server.streams(("ERROR", {"code": 429, "details": {"retryAfterSeconds": 13}}))
    await follow(server, client)
    assert pauses == [17, 13]


async def test_watches_that_end_at_once_do_not_spin(server, client, pauses):
    server.lists(5)
    server.streams()
    server.streams()
    await follow(server, client)
    assert len(pauses) == 2


async def test_a_watch_that_has_no_bookmarks_and_no_news_is_opened_again_with_no_warning(
    server, client, caplog, monkeypatch
):
    monkeypatch.setattr("gangline.kube._watch._LONGEST_SILENCE", 0.5)
    server.lists(5)
    for version in (6, 7):
        server.falls_silent()
        server.refuses(410)
        server.lists(version)
    await follow(server, client)
    assert (steps(server), caplog.text) == (["list", 5, 5, "list", 6, 6, "list", 7], "")


async def test_a_list_that_is_forbidden_or_garbled_is_tried_until_it_works(server, client):
    server.refuses(403)
    server.answers("<p>Please log in</p>")
    server.lists(5, thing("a", 1))
    assert await follow(server, client) == {"a": 1}


async def test_a_watch_outlasts_credentials_that_are_unusable_for_a_while(server, write_kubeconfig, pauses):
    path = write_kubeconfig()
    async with connect(path) as api, asyncio.TaskGroup() as tasks:
        server.token = "new"
        server.lists(5, thing("a", 1))
        path.unlink()
        following = tasks.create_task(follow(server, api))
        while not pauses:
            await asyncio.sleep(0.001)
        write_kubeconfig({"token": "new"})
    assert following.result() == {"a": 1}


async def test_an_unreadable_object_is_left_out_and_stops_no_other(server, client, caplog):
    odd = thing("odd", 7)
    odd["metadata"]["creationTimestamp"] = "yesterday"
    server.lists(5, thing("bad", 1, size="big"), thing("spoilt", 2), thing("a", 3))
    server.streams(
        ("MODIFIED", thing("spoilt", 6, size=[])),
        ("ADDED", odd),
        ("MODIFIED", thing("bad", 8, size=1)),
        ("ADDED", thing("b", 9)),
    )
    assert await follow(server, client) == {"a": 3, "bad": 8, "b": 9}
    assert all(f"Cannot read /{name}" in caplog.text for name in ("bad", "spoilt", "odd"))


async def test_an_object_nested_beyond_the_stack_stops_no_other(server, client):
    def deepened(value):
        return json.dumps(value).replace('"DEEP"', 9000 * '["]\\"",' + "0" + 9000 * "]")

    items = [thing("a", 1, spec="DEEP"), thing("b", 2)]
    server.answers(deepened({"metadata": {"resourceVersion": "5"}, "items": items}))
    server.streams(deepened({"type": "ADDED", "object": thing("c", 6, spec="DEEP")}))
    assert await follow(server, client) == {"a": 1, "b": 2, "c": 6}
