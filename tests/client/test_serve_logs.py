from gangline.client import serve_logs
from gangline.client.ranks import Rank
from gangline.model.objects import read
from gangline.model.pods import Pod


async def test_lines_are_whole_however_they_arrive_and_the_last_needs_no_end(monkeypatch):
    async def execute(api, pod, container, command, take, *ignored):
        for chunk in (b"one\ntw", b"o \xc3", b"\xa9\nthree"):
            await take(chunk)

    monkeypatch.setattr(serve_logs, "execute", execute)
    head, shown = Rank(read({"metadata": {"name": "head"}}, Pod), "ray", 0, 1), []
    await serve_logs._read(None, head, False, None, shown.append)
    assert shown == ["[head] one", "[head] two é", "[head] three"]
