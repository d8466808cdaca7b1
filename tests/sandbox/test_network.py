import asyncio
from functools import partial

import aiohttp

from gangline.kube.streams import tunnel
from gangline.model.pods import Pod
from gangline.model.resources import POD, SERVICE

WEB = {"labels": {"app": "web"}}
SERVER = {
    "sh": "hostname > index.html; exec python -m http.server 80",
    "workingDir": "/site",
    "ports": [{"name": "http", "containerPort": 80}],
    "readinessProbe": {"httpGet": {"port": "http"}},
}


async def test_names_lead_to_the_pods_that_a_service_publishes(space):
    selector = {"selector": WEB["labels"]}
    await space.create(SERVICE, "ready", spec={**selector, "ports": [{"port": 80}]})
    await space.create(
        SERVICE, "all", spec={**selector, "clusterIP": "None", "publishNotReadyAddresses": True}
    )
    await space.pod("up", "sleep 600", metadata=WEB)
    never = {"sh": "sleep 600", "readinessProbe": {"tcpSocket": {"port": 1}}}
    await space.pod("down", never, metadata=WEB, hostname="h", subdomain="all")
    up = (await space.ready("up"))["podIP"]
    down = (await space.status("down", lambda status: status["podIP"]))["podIP"]
    script = """
import socket, sys
for name in sys.argv[1:]:
    try:
        print(*sorted(socket.gethostbyname_ex(name)[2]))
    except OSError:
        print("unknown")
"""
    names = ["ready", f"all.{space.name}.svc.cluster.local", "h.all", "run", "absent"]
    lines = await space.output({"command": ["python", "-c", script, *names]})
    own = (await space.ended("run"))["podIP"]
    assert lines == [up, " ".join(sorted([up, down])), down, own, "unknown"]


async def test_a_pods_own_search_domains_are_tried(space):
    await space.create(SERVICE, "all", spec={"selector": WEB["labels"], "clusterIP": "None"})
    await space.pod("up", "sleep 600", metadata=WEB, hostname="h", subdomain="all")
    address = (await space.ready("up"))["podIP"]
    dns = {"searches": [f"all.{space.name}.svc.cluster.local"]}
    assert await space.output("getent hosts h | cut -d ' ' -f 1", dnsConfig=dns) == [address]


async def test_a_pod_has_no_default_route(space):
    routes = await space.output("tail -n +2 /proc/net/route | cut -f 2")
    assert routes
    assert "00000000" not in routes


async def test_a_server_is_reached_by_its_neighbour_the_pod_proxy_and_a_forward(space):
    neighbour = {
        "command": [
            "bash",
            "-c",
            "until : > /dev/tcp/127.0.0.1/80; do sleep 0.1; done; sleep 600 & touch /tmp/ok; wait",
        ]
    }
    neighbour["readinessProbe"] = {"exec": {"command": ["test", "-e", "/tmp/ok"]}}
    await space.pod("web", SERVER, neighbour, metadata=WEB)
    await space.ready("web")
    assert await space.api.request("GET", POD.path(space.name, "web:80", "proxy/index.html")) == b"web\n"
    pod = await space.api.get(POD, space.name, "web", Pod)
    server = await asyncio.start_server(partial(tunnel, space.api, pod, 80), "127.0.0.1")
    async with (
        server,
        aiohttp.request("GET", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/") as reply,
    ):
        assert await reply.text() == "web\n"
