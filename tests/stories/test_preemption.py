"""Who is evicted for whom, and what each is told."""

import json

from tests.builders import LINGER, flavor, priorities, queue, template
from tests.space import uids
from tests.stories.sharing import WORKERS, job_of, start, usage

PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}


async def test_a_high_priority_job_evicts_exactly_one_of_two_victims_which_is_told_why_and_returns(space):
    await space.nodes(2, gpus=4)
    await space.apply(flavor(), *queue("team", 8, **PREEMPTS), *priorities(low=1, middle=2, high=9))
    spared, victim = (
        await start(space, "spared", 4, priority="middle"),
        await start(space, "victim", 4, priority="low"),
    )
    before = await space.pods(spared)
    urgent = await start(space, "urgent", 4, priority="high")

    assert uids(await space.pods(spared)) == uids(before)
    assert not await space.pods(victim)
    await space.status(
        victim, lambda status: "Preempted for a job of priority 9 in ClusterQueue team" in status["reason"]
    )
    said = (await space.status(await space.workload(victim), lambda status: status["is"]["Preempted"]))[
        "said"
    ]
    assert (said["Evicted"]["reason"], said["Preempted"]["reason"]) == ("Preempted", "InClusterQueue")
    await space.delete(urgent)
    await space.running(victim, 2)


async def test_freed_room_is_kept_for_the_preemptor_across_a_restart(space):
    await space.nodes(gpus=4)
    await space.apply(flavor(), *queue("team", 4, **PREEMPTS), *priorities(high=9))
    victim = await start(space, "victim", 2, pod=template(gpus=2, annotations=LINGER))
    urgent = await space.apply(job_of("urgent", 4, priority="high"))
    await space.waits(victim, "Preempted")
    await space.running(victim, 0)
    await space.cluster.controller.kill()
    sneak = await space.apply(job_of("sneak", 2, queue=None))
    await space.cluster.controller.start()

    await space.waits(sneak, "held for a job that is ahead")
    assert not await space.pods(urgent)
    await space.delete((await space.pods(victim, WORKERS, terminating=True))[0], grace=0)
    await space.running(urgent, 2)


async def test_a_pod_of_eight_gpus_evicts_nothing_where_each_node_has_only_two_to_preempt(space):
    await space.nodes(4, gpus=8, cpus=32)
    await space.apply(flavor(), *queue("team", 32, **PREEMPTS), *priorities(low=1, high=5, top=9))
    await start(space, "fixed", 6, replicas=4, priority="top")
    for number in range(4):
        await start(space, f"low-{number}", 2, priority="low")
    before = await space.pods()
    await space.waits(
        await space.apply(job_of("whole", 8, priority="high")),
        "Preempting all that it may displace would not make room",
    )
    assert uids(await space.pods()) == uids(before)


async def test_a_borrower_gives_back_what_its_owner_needs_and_no_status_names_the_other_namespace(space):
    await space.nodes(2, gpus=4)
    terms = {"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}}
    other = await space.neighbor()
    lender, borrower = queue("lender", 4, **terms), queue("team", 4, **terms)
    await space.apply(flavor(), *borrower)
    await other.apply(*lender)
    await start(space, "own", 4)
    borrowing = await start(space, "borrowing", 4)
    await space.status(borrower[0], lambda status: usage(status)["any"]["borrowed"] == "4")

    await start(other, "secret-name", 4, queue="lender")
    await space.waits(borrowing, "in ClusterQueue lender")
    assert "secret-name" not in json.dumps([await space.get(borrowing), await space.workload(borrowing)])
