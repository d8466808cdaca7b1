"""What `queue`, `why` and `nodes` print for a company of six teams."""

import asyncio
import time
from pathlib import Path

import pytest

from gangline.cli._node_tables import group_table, grouped_by, node_table
from gangline.cli._queue_tables import queue_tables
from gangline.client.overview import overview
from gangline.client.wording import explanation
from gangline.install import read_teams, team_objects
from gangline.model.errors import Invalid
from tests.builders import GPU, flavor, queue, reservation, table, template
from tests.kinds.pods.owners import lone_pod
from tests.kinds.training.jobs import training
from tests.space import Space
from tests.stories.sharing import job_of
from tests.stories.test_time import row_of, team

TEAMS = Path(__file__).parents[2] / "examples" / "teams.yaml"
ON_H100 = {"key": "gpu_type", "operator": "In", "values": ["H100"]}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def train(name, workers, gpus=8, **pod):
    return training("PyTorchJob", name, Worker=workers, pod={"gpus": gpus, **pod}, restart="Never")


def rows(lines):
    """Each table, as the cells of its rows by their first."""
    tables = [[line.split() for line in each.splitlines()] for each in "\n".join(lines).split("\n\n")]
    return [{row[0]: dict(zip(header, row, strict=False)) for row in rest} for header, *rest in tables]


async def test_queue_has_a_row_for_each_team_and_the_cohort_and_one_name_for_a_queue(space):
    for each in (each for each in team_objects(read_teams(TEAMS)) if each["kind"] != "RoleBinding"):
        await space.cluster.create(each, each["metadata"].get("namespace", ""))
    await space.nodes(16, gpus=8, labels={"gpu_type": "A100"})
    speech, students, vision = (Space(space.cluster, name) for name in ("speech", "students", "vision"))
    await space.cluster.settle()
    await speech.running(await speech.apply(train("large", 5)), 5)
    await students.waits(await students.apply(train("greedy", 1)), "lets one user hold 4")
    await vision.end_pod(
        *await vision.running(await vision.apply(train("bad", 1)), 1), 1, message="KeyError: 'lr'"
    )
    await space.cluster.settle()

    seen = await overview(space.api, None)
    jobs, teams = rows(lines := list(queue_tables(seen.jobs, seen, wide=False)))
    assert {name: each["QUEUE"] for name, each in jobs.items()} == {
        name: name for name in ("speech", "students", "vision")
    }
    assert (jobs["vision"]["ENDED"][:2], lines[0].endswith("KeyError: 'lr'")) == ("20", True)
    assert len(teams) == 7
    assert list(teams["speech"].values())[1:5] == ["40/32", "8", "40/32", "-"]
    assert list(teams["cohort/teams"].values())[1:5] == ["40/256", "-", "40/128", "0/128"]
    assert (teams["students"]["WAITING"], teams["speech"]["RUNNING"]) == ("1", "1")
    assert "ephemeral-storage" in "".join(queue_tables(seen.jobs, seen, wide=True))
    assert "in queue students." in next(explanation(seen.jobs[1]))


@table(
    "pod",
    {
        "a selector": {"nodeSelector": {"gpu_type": "H100"}},
        "affinity": {
            "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [ON_H100]}]}}}
        },
        "a label rule": {"annotations": {"gangline.dev/node-labels": '{"hard": [{"gpu_type": "H100"}]}'}},
    },
)
@pytest.mark.parametrize("t4_nodes", [2, 0])
async def test_why_gives_the_quota_that_binds_and_no_flavor_that_the_job_rules_out(space, pod, t4_nodes):
    await space.nodes(labels={"pool": "cpu"})
    await space.apply(flavor("cpu", nodeLabels={"pool": "cpu"}))
    for name in ("t4", "a100", "h100"):
        if count := t4_nodes if name == "t4" else 2:
            await space.nodes(count, gpus=8, labels={"gpu_type": name.upper()})
        await space.apply(flavor(name, nodeLabels={"gpu_type": name.upper()}))
    await space.apply(*queue("team", {"cpu": 0, "t4": 16, "a100": 4, "h100": 12}))
    await space.running(await space.apply(job_of("first", 8, pod=template(gpus=8, **pod))), 2)
    await space.waits(job := await space.apply(job_of("next", 8, pod=template(gpus=8, **pod))), "quota")
    assert list(explanation(await row_of(space, job)))[1:3] == [
        f"Needs more quota than ClusterQueue team has free: 8 {GPU} of flavor h100, which has 4 left.",
        "  quota   h100: 8 nvidia.com/gpu needed, 4 free of 12",
    ]


async def test_a_list_of_flavors_that_is_cut_says_so(space):
    await space.nodes(gpus=8)
    await space.apply(*map(flavor, "abcdefg"), *queue("team", dict.fromkeys("abcdefg", 1)))
    await space.waits(job := await space.apply(job_of("job", 2)), "; and 4 more.")
    assert "  quota   and 2 more" in explanation(await row_of(space, job))


@pytest.mark.flags("--patience", "0")
async def test_nodes_gives_holders_models_racks_and_totals_and_sums_by_a_label(space):
    [one] = await space.nodes(gpus=8, labels={"nvidia.com/gpu.product": "H100", "example.com/rack": "r1"})
    [two] = await space.nodes(gpus=4, labels={"nvidia.com/gpu.product": "T4", "example.com/rack": "r1"})
    await space.running(await space.apply(train("train", 1, 6)), 1)
    pod = await space.apply(lone_pod(nodeName=two))
    await space.waits(await space.apply(train("next", 1)), "Room is held")

    nodes = (await overview(space.api, None)).nodes
    [listed] = rows(node_table(nodes))
    columns = "GPUS-FREE", "MODEL", "RACK", "KEPT-FOR", "HOLDERS"
    assert [listed[one][each] for each in columns] == [
        "0/8",
        "H100",
        "r1",
        f"{space.name}/next",
        f"{space.name}/train:6",
    ]
    assert listed[two]["HOLDERS"] == f"{space.name}/pod/{pod['metadata']['name']}:1"
    assert listed["total"]["GPUS-FREE"] == "3/12"
    for label, free in ("example.com/rack", {"r1": "3/12"}), ("Model", {"H100": "0/8", "T4": "3/4"}):
        [summed] = rows([group_table(nodes, grouped_by(nodes, label), label)])
        assert {name: each["GPUS-FREE"] for name, each in summed.items()} == {**free, "total": "3/12"}
    with pytest.raises(Invalid, match=r"did you mean example\.com/rack"):
        grouped_by(nodes, "example.com/rak")


async def test_a_stopped_local_queue_and_a_node_under_maintenance_do_not_look_open(space):
    await team(space, 8)
    await space.patch(await space.get(queue("team", 8)[1]), {"spec": {"stopPolicy": "Hold"}})
    await space.apply(reservation("now", time.time(), 3600, {"pool": space.name}))
    await space.cluster.settle()
    seen = await overview(space.api, None)
    assert seen.inactive == {"team": "LocalQueue team is stopped."}
    assert [(each.ready, each.free[GPU]) for each in grouped_by(seen.nodes, "pool")] == [(0, "0")]


async def test_a_job_that_got_over_a_failure_is_not_said_to_have_ended_with_it(space):
    await space.nodes(gpus=8)
    job = await space.apply(training("PyTorchJob", Worker=1, restart="OnFailure"))
    for code in (137, 0):
        await space.end_pod(*await space.running(job, 1), code)
        await asyncio.sleep(30)
    seen = await overview(space.api, None)
    [[row]] = (each.values() for each in rows(queue_tables(seen.jobs, seen, wide=False)))
    assert (row["STATE"], "ENDED" in row, "WITH" in row) == ("Succeeded", True, False)
