"""A real Prometheus that scrapes the controller, with the chart's alerts and the board's queries."""

import json

from tests.builders import flavor, priorities, queue
from tests.e2e.harness import free_port
from tests.kinds.pods.owners import lone_pod
from tests.kinds.training.jobs import training
from tests.programs import prometheus, rendered, series
from tests.space import eventually
from tests.stories.sharing import job_of, start


async def test_every_panel_has_data_and_alerts_fire_for_a_long_wait_and_a_stopped_controller(space, tmp_path):
    values = {"monitoring": {"alerts": True, "grafana": True, "longestWait": 2}}
    made = {each["kind"]: each for each in await rendered(values, "--show-only=templates/monitoring.yaml")}
    rules, board = made["PrometheusRule"]["spec"], json.loads(made["ConfigMap"]["data"]["gangline.json"])
    for rule in (each for each in rules["groups"][0]["rules"] if each.get("for", "h").endswith("m")):
        rule["for"] = "1s"
    address, controller = f"127.0.0.1:{free_port()}", space.cluster.controller
    await controller.start("--listen", address, "--patience", "0")

    async with prometheus(tmp_path, {"targets": [address]}, rules) as url:

        async def fire(*names):
            async def just_those():
                firing = await series(url, 'ALERTS{alertstate="firing"}')
                assert sorted(labels["alertname"] for labels, _ in firing) == sorted(names)
                return True

            await eventually(just_those)

        [node] = await space.nodes(gpus=8)
        await space.apply(flavor(), *queue("team", 7, preemption={"withinClusterQueue": "LowerPriority"}))
        failing = training("PyTorchJob", "failing", Worker=1, restart="Never")
        await space.end_pod(*await space.running(await space.apply(failing), 1), 1)
        await space.apply(lone_pod(nodeName=node))
        await start(space, "victim", 7)
        await space.apply(*priorities(high=9))
        await space.running(await space.apply(job_of("urgent", 4, priority="high")), 2)
        await space.nodes(gpus=2)
        await fire("GanglineJobWaitsTooLong")

        gpus = {labels["state"]: value for labels, value in await series(url, "gangline_gpus")}
        assert (gpus["used"], gpus["uncounted"], gpus["held"] + gpus["free"]) == (4, 1, 5)
        assert [labels["node"] for labels, _ in await series(url, "gangline_node_failures_total")] == [node]
        assert await series(url, 'gangline_watch_age_seconds{resource="pods"} < 60')
        for panel in board["panels"]:
            query = panel["targets"][0]["expr"].replace("$queue", ".*").replace("$__rate_interval", "1m")
            assert await series(url, query), panel["title"]

        await controller.kill()
        await fire("GanglineHasNoLeader")
