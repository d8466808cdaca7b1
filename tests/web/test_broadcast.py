"""When a state is made."""

import asyncio
from types import SimpleNamespace

import pytest

from gangline.web._broadcast import Broadcast


@pytest.fixture
async def source():
    source = SimpleNamespace(value="first", calls=[])

    def render(key):
        source.calls.append(key)
        return f"{source.value} for {key}"

    source.broadcast = Broadcast(lambda: source.calls.append("refresh"), render, interval=0.01)
    running = asyncio.create_task(source.broadcast.run())
    yield source
    running.cancel()


async def test_nothing_is_rendered_until_someone_reads_and_then_once_for_all_who_see_the_same(source):
    source.broadcast.touch()
    await source.broadcast.round_ended.wait()
    assert source.calls == []
    assert [source.broadcast.latest(key) for key in "aba"] == ["first for a", "first for b", "first for a"]
    assert source.calls == ["refresh", "a", "b"]


async def test_a_burst_of_changes_is_rendered_once(source):
    for number in range(100):
        source.value = number
        source.broadcast.touch()
        assert source.broadcast.latest("a") == "0 for a"
    await source.broadcast.round_ended.wait()
    assert (source.broadcast.latest("a"), source.calls.count("a")) == ("99 for a", 2)
