"""Admission checks that somebody else's controller serves."""

import asyncio
import time

import pytest

from gangline.install import crds as crds_of
from gangline.kinds import KINDS
from gangline.lifecycle.record import Phase
from tests.builders import (
    flavor,
    needs_reference,
    priorities,
    queue,
    queue_policy,
    table,
    template,
    upstream_crds,
)
from tests.kinds.appwrapper import wrapping
from tests.stories.checks import Approver, check, checked_queue, entries, entry_is, reserved, true
from tests.stories.nodes import node_of
from tests.stories.sharing import WORKERS, job_of, start, usage


async def approving(space, gpus=4, **spec):
    approver = await Approver(space).start()
    await space.apply(flavor(), *checked_queue("team", gpus, {"approval": []}, **spec))
    return approver


async def test_a_check_holds_retries_rejects_and_releases_a_job(space):
    await space.nodes(2, gpus=2)
    approver = await approving(space)
    job = await space.apply(job_of("job", 2, replicas=2))
    await reserved(space, job)
    await approver.say(job, "Pending", "Asking the budget's owner")
    await space.waits(job, "It waits for admission check approval: Asking the budget's owner.")
    cluster_queue = queue("team", 0)[0]
    status = await space.status(cluster_queue, lambda status: status["reservingWorkloads"] == 1)
    assert (status["admittedWorkloads"], status["pendingWorkloads"]) == (0, 0)
    assert [usage(status, each)["any"]["total"] for each in ("flavorsReservation", "flavorsUsage")] == [
        "4",
        "0",
    ]
    assert not await space.pods()

    await approver.say(job, "Retry", "No budget today", requeueAfterSeconds=4)
    began = time.time()
    await space.waits(job, "has it try again from")
    await space.status(cluster_queue, lambda status: status["reservingWorkloads"] == 0)
    await reserved(space, job)
    assert time.time() >= began + 3
    assert (await entry_is(space, job, "approval", "Pending"))["retryCount"] == 1

    await approver.say(job, "Rejected", "Never")
    await space.waits(job, "It is parked")
    assert "Admission check approval rejected it: Never." in (await space.record(job)).wait.message
    assert "retryCount" not in await entry_is(space, job, "approval", "Pending")
    assert "AdmissionCheckRejected" in {each["reason"] for each in await space.events(job)}
    assert not await space.pods()

    await space.patch(await space.workload(job), {"spec": {"active": True}})
    await reserved(space, job)
    await approver.say(job, "Ready")
    await space.running(job, 3)
    await space.status(await space.workload(job), lambda status: status["is"]["Admitted"])
    assert (await space.record(job)).attempt.number == 1


class TestOnUpstreamsCrds:
    @pytest.fixture
    def crds(self):
        return [*crds_of(KINDS), *upstream_crds("kueue", "capacity")]

    @needs_reference
    async def test_the_same_story_holds(self, space):
        await test_a_check_holds_retries_rejects_and_releases_a_job(space)


async def test_a_queue_is_inactive_until_its_check_exists_and_is_active(space):
    await space.nodes(gpus=1)
    cluster_queue, local = checked_queue("team", 1, {"approval": []})
    await space.apply(flavor(), cluster_queue, local)
    job = await space.apply(job_of("job", 1))
    await space.waits(job, "names AdmissionCheck approval, which does not exist")
    stored = await space.apply(check("approval"))
    await space.status(
        cluster_queue, lambda status: status["said"]["Active"]["reason"] == "AdmissionCheckInactive"
    )
    await space.waits(job, "Its controller, example.com/approval, has not said that it is")
    await space.patch(stored, {"status": {"conditions": [true("Active")]}}, subresource="status")
    await reserved(space, job)


async def test_a_job_in_checks_holds_quota_and_no_node(space):
    await space.nodes(gpus=4)
    approver = await approving(space)
    first, second = [await space.apply(job_of(name, 4)) for name in ("a", "b")]
    await reserved(space, first)
    await space.waits(second, "Needs more quota")
    other = await start(space, "other", 4, queue=None)
    await approver.say(first, "Ready")
    await space.waits(first, "Its quota is reserved, and its checks are passed. workers: needs 1 pod")
    await space.delete(other)
    await space.running(first, 2)


async def test_all_checks_must_be_ready_and_none_is_overwritten(space):
    await space.nodes(gpus=1)
    one, two = [await Approver(space, name).start() for name in ("one", "two")]
    await space.apply(flavor(), *checked_queue("team", 1, {"one": [], "two": []}))
    job = await space.apply(job_of("job", 1))
    said = await one.say(job, "Ready", "Paid", theirOwnField="kept")
    await two.say(job, "Pending", "Scanning")
    wait = await space.waits(job, "check two: Scanning.")
    assert "check one" not in wait.message
    await space.cluster.controller.start()
    await space.cluster.settle()
    assert not await space.pods()
    await two.say(job, "Ready")
    await space.running(job, 2)
    await space.cluster.settle()
    assert (await entries(space, job))["one"].items() >= {
        k: v for k, v in said.items() if k != "theirOwnField"
    }.items()
    writes = await space.cluster.writes()
    await asyncio.sleep(3600)
    assert await space.cluster.writes() == writes


@table("state, words", {"retry": ("Retry", "has it try again"), "rejection": ("Rejected", "rejected it")})
async def test_a_check_ends_a_job_that_runs_and_its_old_word_does_not_start_it_again(space, state, words):
    await space.nodes(gpus=1)
    approver, other = await Approver(space).start(), await Approver(space, "other").start()
    await space.apply(flavor(), *checked_queue("team", 1, {"approval": [], "other": []}))
    job = await space.apply(job_of("job", 1))
    for each in (approver, other):
        await each.say(job, "Ready", podSetUpdates=[{"name": "workers", "labels": {"a": "b"}}])
    await space.running(job, 2)
    await space.cluster.controller.kill()
    await approver.say(job, state)
    await space.cluster.controller.start()
    await space.waits(job, words)
    await space.cluster.settle()
    await asyncio.sleep(60)
    assert not await space.pods()
    for entry in (await entries(space, job)).values():
        assert (entry["state"], "podSetUpdates" in entry) == ("Pending", False)


async def test_a_rejection_before_any_quota_parks_the_job_at_once(space):
    await space.nodes(gpus=1)
    approver = await approving(space, gpus=1)
    await space.apply(job_of("first", 1))
    job = await space.apply(job_of("second", 1))
    await space.waits(job, "Needs more quota")
    await approver.say(job, "Rejected", "No")
    await space.waits(job, "It is parked")
    await asyncio.sleep(60)
    await entry_is(space, job, "approval", "Rejected")  # Or its controller would say so again and again.
    await space.patch(await space.workload(job), {"spec": {"active": True}})
    await entry_is(space, job, "approval", "Pending")
    await space.waits(job, "Needs more quota")


async def test_a_misspelt_flavor_does_not_turn_a_check_off_and_a_check_named_twice_is_one(space):
    await Approver(space).start()
    cluster_queue, local = checked_queue("team", 1, {"approval": ["ayn"]})
    await space.apply(flavor(), cluster_queue, local)
    job = await space.apply(job_of("job", 1))
    await space.waits(job, "has no flavor ayn, on which it uses AdmissionCheck approval; did you mean any?")
    twice = [{"name": "approval", "onFlavors": ["any"]}, {"name": "approval"}]
    await space.patch(cluster_queue, {"spec": {"admissionChecksStrategy": {"admissionChecks": twice}}})
    assert len((await reserved(space, job))["admissionChecks"]) == 1


async def test_a_check_on_one_flavor_spares_a_job_that_gets_another(space):
    await space.nodes(gpus=2, labels={"pool": "own"})
    [rented] = await space.nodes(gpus=2, labels={"pool": "rented"})
    approver = await Approver(space).start()
    flavors = [flavor(each, nodeLabels={"pool": each}) for each in ("own", "rented")]
    await space.apply(*flavors, *checked_queue("team", {"own": 8, "rented": 8}, {"approval": ["rented"]}))
    first = await start(space, "first", 2)
    assert await entries(space, first) == {}
    second = await space.apply(job_of("second", 2))
    await approver.say(second, "Ready")
    assert [node_of(each) for each in await space.running(second, 1, WORKERS)] == [rented]


async def test_a_job_cannot_grow_into_a_flavor_whose_check_it_has_not_passed(space):
    await space.nodes(labels={"pool": "own"})
    await space.nodes(gpus=2, labels={"pool": "rented"})
    await Approver(space).start()
    flavors = [flavor(each, nodeLabels={"pool": each}) for each in ("own", "rented")]
    await space.apply(*flavors, *checked_queue("team", {"own": 0, "rented": 8}, {"approval": ["rented"]}))
    pod = template(gpus=1, nodeSelector={"pool": "rented"})
    job = await start(space, "job", 1, replicas=0, pod=pod)
    await space.patch(job, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1}])
    await space.waits(job, "has an admission check, which only a job that starts can pass")
    assert not await space.pods(job, WORKERS)


@table(
    "make, pod_set",
    {
        "pods that Gangline makes": (lambda: job_of("job", 1), "workers"),
        "a batch Job": (lambda: wrapping.job("job", gpus=1, queue="team", spec={"suspend": True}), "main"),
    },
)
async def test_what_a_check_adds_reaches_the_pods_and_steers_them(space, make, pod_set):
    await space.nodes(gpus=1)
    taint = {"key": "paid", "effect": "NoSchedule"}
    [special] = await space.nodes(gpus=1, labels={"rack": "7"}, taints=[taint])
    approver = await approving(space)
    job = await space.apply(make())
    update = {
        "name": pod_set,
        "labels": {"cost-center": "42"},
        "annotations": {"ticket": "T-1"},
        "nodeSelector": {"rack": "7"},
        "tolerations": [{"key": "paid", "operator": "Exists"}],
    }
    await approver.say(job, "Ready", podSetUpdates=[update])
    [pod] = await space.running(job, 1, "cost-center=42")
    assert (node_of(pod), pod["metadata"]["annotations"]["ticket"]) == (special, "T-1")
    assert pod["spec"]["nodeSelector"] == {"rack": "7"}
    await space.cluster.settle()
    assert (await space.record(job)).attempt.number == 1


@table(
    "update, words",
    {
        "the template's": ({"nodeSelector": {"rack": "8"}}, "and it is '7' already"),
        "Gangline's": ({"labels": {"gangline.dev/job-uid": "x"}}, "that key is Gangline's"),
    },
)
async def test_a_check_may_change_no_key(space, update, words):
    await space.nodes(gpus=1, labels={"rack": "7"})
    approver = await approving(space)
    job = await space.apply(job_of("job", 1, pod=template(gpus=1, nodeSelector={"rack": "7"})))
    await approver.say(job, "Ready", podSetUpdates=[{"name": "workers", **update}])
    assert words in (await space.waits(job, "It is parked")).message
    assert "FailedToStart" in {each["reason"] for each in await space.events(job)}
    assert not await space.pods()


async def test_a_job_that_grows_after_its_approval_is_checked_again(space):
    await space.nodes(gpus=4)
    approver, other = await Approver(space).start(), await Approver(space, "other").start()
    await space.apply(flavor(), *checked_queue("team", 4, {"approval": [], "other": []}))
    job = await space.apply(job_of("job", 1))
    await reserved(space, job)
    await approver.say(job, "Ready")
    await space.patch(job, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 4}])
    await entry_is(space, job, "approval", "Pending")
    await other.say(job, "Ready")
    await space.cluster.settle()
    assert not await space.pods()
    assert (await reserved(space, job))["admission"]["podSetAssignments"][1]["count"] == 4


async def test_a_suspended_job_gives_its_quota_back(space):
    await approving(space)
    first, second = [await space.apply(job_of(name, 4)) for name in ("a", "b")]
    await reserved(space, first)
    await space.patch(first, {"spec": {"suspend": True}})
    await reserved(space, second)
    assert (await space.record(first)).phase is Phase.INACTIVE


async def test_reserved_quota_is_preempted_and_nodes_are_preempted_for_once_checks_are_passed(space):
    await space.nodes(gpus=2)
    approver = await approving(space, preemption={"withinClusterQueue": "LowerPriority"})
    await space.apply(*priorities(low=1, high=9))
    running = await space.apply(job_of("running", 2, priority="low"))
    await approver.say(running, "Ready")
    await space.running(running, 2)
    waiting = await space.apply(job_of("waiting", 2, priority="low"))
    await reserved(space, waiting)
    urgent = await space.apply(job_of("urgent", 2, priority="high"))
    await reserved(space, urgent)
    await space.waits(waiting, "Preempted for a job of priority 9")
    await space.running(running, 2)
    await approver.say(urgent, "Ready")
    await space.running(urgent, 2)


async def test_a_job_with_its_quota_passes_the_limits_that_it_has_met_once(space):
    await space.nodes(gpus=2)
    approver = await approving(space, gpus=2, queueingStrategy="StrictFIFO")
    await space.apply(queue_policy("team", perUser={"maxResources": {"nvidia.com/gpu": 2}, "maxWaiting": 1}))
    await space.apply(*priorities(high=9))
    job = await space.apply(job_of("job", 2))
    await reserved(space, job)
    await space.waits(await space.apply(job_of("ahead", 2, priority="high")), "team")
    await approver.say(job, "Ready")
    await space.running(job, 2)


@pytest.mark.flags("--ready-timeout=100")
async def test_quota_is_given_back_if_no_nodes_come(space):
    approver = await approving(space)
    job = await space.apply(job_of("job", 1))
    await approver.say(job, "Ready")
    await space.waits(job, "It passed its checks, and found no nodes within 100 s", 200)
    assert not (await space.record(job)).reserved


async def test_a_check_that_is_added_spares_what_runs_and_one_that_is_removed_frees_what_waits(space):
    await space.nodes(gpus=2)
    await Approver(space).start()
    cluster_queue, local = queue("team", 2)
    await space.apply(flavor(), cluster_queue, local)
    first = await start(space, "first", 1)
    await space.patch(cluster_queue, {"spec": {"admissionChecks": ["approval"]}})
    second = await space.apply(job_of("second", 1))
    await reserved(space, second)
    await space.patch(cluster_queue, {"spec": {"admissionChecks": None}})
    await space.running(second, 2)
    assert [(await space.record(each)).attempt.number for each in (first, second)] == [1, 1]


async def test_to_delete_its_queue_is_no_way_round_a_check(space):
    await space.nodes(gpus=1)
    await approving(space)
    job = await space.apply(job_of("job", 1))
    await reserved(space, job)
    await space.delete(queue("team", 0)[0])
    await space.waits(job, "ClusterQueue team does not exist")
    assert not await space.pods()
