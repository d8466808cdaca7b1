"""What `why`, `queue` and `nodes` tell an administrator and a user of one namespace."""

import json

from tests.builders import GPU, flavor, priorities, queue
from tests.space import eventually
from tests.stories.sharing import job_of, start


async def test_why_queue_and_nodes_tell_an_administrator_all_and_a_user_what_is_stored(space):
    [node] = await space.nodes(gpus=4, labels={"gpu": "A100"})
    await space.apply(flavor(), *queue("team", 8), *priorities(high=9))
    await start(space, "running", 3)
    for job in (job_of("later", 2), job_of("sooner", 2, priority="high")):
        await space.waits(await space.apply(job), "needs 1 pod")

    _, told, _ = await space.gangline("why", "later")
    assert "2nd in queue team." in told
    assert "workers: needs 1 pod of 2 nvidia.com/gpu; 0 fit." in told
    assert "quota   any: 2 nvidia.com/gpu needed, 5 free of 8" in told
    assert "nodes   1 in all: 1 has only 1 nvidia.com/gpu free" in told
    listed = json.loads((await space.gangline("queue", "-o", "json"))[1])
    assert [(each["name"], each["place"]) for each in listed["jobs"]] == [
        ("running", None),
        ("sooner", 1),
        ("later", 2),
    ]
    assert {
        "queue": "team",
        "flavor": "any",
        "resource": GPU,
        "used": "3",
        "quota": "8",
        "limit": "8",
        "borrowed": "0",
    } in listed["quotas"]
    assert (await space.gangline("nodes"))[1].splitlines()[1].split()[:3] == [node, "Ready", "1/4"]

    user = await space.user("gangline-user")
    _, told, _ = await space.gangline("why", "raycluster/later", kubeconfig=user)
    assert "needs 1 pod of 2 nvidia.com/gpu" in told
    assert "These figures are from 20" in told

    async def is_told_its_place():
        return "2nd in queue team" in (await space.gangline("why", "later", kubeconfig=user))[1]

    await eventually(is_told_its_place)
    assert "raycluster/sooner" in (await space.gangline("queue", kubeconfig=user))[1]
    for words, problem in [
        (["nodes"], "needs rights to read the whole cluster"),
        (["why", "nobody"], "knows no job nobody"),
        (["status", "later"], "role edit, which includes gangline-user"),
    ]:
        code, _, error = await space.gangline(*words, kubeconfig=user)
        assert (code, problem in error) == (1, True)


async def test_queue_says_which_queues_admit_nothing_before_any_job_finds_out(space):
    await space.apply(flavor(), *queue("sound", 1))
    for stored in (
        await space.apply(*queue("misspelt", {"a100": 1})),
        await space.apply(*queue("halted", 1, stopPolicy="Hold")),
    ):
        await space.status(stored, lambda status: not status["is"]["Active"])
    for kubeconfig in (None, await space.user("gangline-user")):
        lines = (await space.gangline("queue", kubeconfig=kubeconfig))[1].splitlines()
        assert [each for each in lines if "admits nothing" in each] == [
            "Queue halted admits nothing: ClusterQueue halted is stopped.",
            "Queue misspelt admits nothing: "
            "ClusterQueue misspelt names ResourceFlavor a100, which does not exist.",
        ]
