"""Real faults during a burst of mixed jobs. `conclude` checks the promise, and names what restarted."""

import asyncio
import json
import random
import signal

import pytest

from gangline.install import NAMESPACE as SYSTEM
from gangline.kube import ApiError
from gangline.model.resources import LEASE, NAMESPACE, NODE
from gangline.sandbox import Fault
from tests.builders import manifest, priorities, queue, template
from tests.e2e.harness import ControllerProcess, installed
from tests.faults.burst import LONG, QUOTA, burst_in
from tests.faults.gpus import gpus_of, node_of
from tests.faults.oracle import is_over, job_of
from tests.faults.proxy import proxy_for
from tests.space import conditions, eventually, eventually_passes, is_ready, uids
from tests.virtual.objects import name_of

FIRST, LATER = ("ray", "torch", "wrapped-torch"), ("job", "wrapped-job", "torch", "ray")

pytestmark = [pytest.mark.timeout(900), pytest.mark.load_sensitive, pytest.mark.no_ray]


@pytest.fixture(scope="module")
async def cluster():
    """One of its own, since its control plane is shaken."""
    async with installed() as cluster:
        yield cluster


@pytest.fixture
async def burst(space):
    async with burst_in(space) as burst:
        yield burst


@pytest.fixture
async def second(space, tmp_path):
    """Another controller, not started yet."""
    process = ControllerProcess(space.cluster.controller.kubeconfig, tmp_path / "second.log")
    yield process
    await process.kill()
    if process.log.exists():
        print(logged := process.log.read_text())
        assert "Traceback" not in logged


@pytest.fixture
async def proxy(space, second, tmp_path):
    """The second controller runs behind it, in place of the first."""
    await space.cluster.controller.kill()
    async with proxy_for(second.kubeconfig, tmp_path) as proxy:
        second.kubeconfig = proxy.kubeconfig
        await second.start()
        yield proxy
        await second.kill()


async def under_way(burst):
    """The three jobs that fill the quota, once they run and others wait behind them."""
    first = await burst.submit(*FIRST)
    for each in first:
        await burst.running(each)
    await burst.submit(*LATER)
    return first


async def worker_of(burst, job):
    return next(pod for pod in await burst.running(job) if gpus_of(pod))


async def jobs_on(burst, node):
    held = {job_of(pod) for pod in await burst.space.pods() if node_of(pod) == node}
    return {job.name for job in burst.jobs.values() if job.uid in held}


async def test_killing_the_controller_in_the_middle_of_its_writes_restarts_no_pod(burst, proxy, second):
    await burst.submit(*FIRST)
    for kind in LATER:
        sent, countdown = asyncio.Event(), iter(range(3, -99, -1))

        async def kill_at_a_write(request, body, sent=sent, countdown=countdown):
            if request.method != "GET" and not next(countdown):
                await second.kill()
                sent.set()

        proxy.intercept = kill_at_a_write
        await burst.submit(kind, "torch")
        await burst.advance()
        await asyncio.wait_for(sent.wait(), LONG)
        proxy.intercept = None
        await second.start()
    assert await burst.conclude() == set()


async def test_a_leader_that_resumes_after_its_lease_has_gone_disturbs_nothing(burst, second):
    flags, first = ("--leader-elect", "--lease-duration", "10"), burst.space.cluster.controller
    await first.start(*flags)
    await second.start(*flags, wait=False)
    await under_way(burst)
    await burst.advance()
    first.process.send_signal(signal.SIGSTOP)

    async def has_taken_over():
        return "Serving " in second.log.read_text()

    await eventually(has_taken_over, LONG)
    await burst.submit("torch", "ray")
    await burst.advance()
    first.process.send_signal(signal.SIGCONT)
    assert await first.process.wait() == 1
    assert await burst.conclude() == set()
    await second.kill()
    await burst.space.api.request("DELETE", LEASE.path(SYSTEM, "gangline"))


async def test_a_leader_that_is_paused_in_the_middle_of_a_renewal_says_that_it_is_late(space, proxy, second):
    flags, rival = ("--leader-elect", "--lease-duration", "6"), space.cluster.controller
    await second.start(*flags)

    async def pause_at_a_renewal(request, body):
        if request.method == "PUT" and "/leases/" in request.path:
            proxy.intercept = None
            second.process.send_signal(signal.SIGSTOP)
            raise ApiError(503, "The renewal was lost on its way.")

    proxy.intercept = pause_at_a_renewal
    await rival.start(*flags)
    second.process.send_signal(signal.SIGCONT)
    assert await second.process.wait() == 1
    await rival.kill()
    await space.api.request("DELETE", LEASE.path(SYSTEM, "gangline"))
    assert "was not renewed in time" in second.log.read_text()


async def test_a_restart_of_the_api_server_restarts_no_pod(burst):
    await under_way(burst)
    await burst.advance()
    await burst.space.cluster.box.suffer(Fault.RESTART_API_SERVER)
    await burst.submit("torch")
    assert await burst.conclude() == set()


async def test_compacting_etcd_restarts_no_pod(burst):
    box = burst.space.cluster.box
    await under_way(burst)
    for kind in LATER:
        await burst.advance()
        await burst.submit(kind)
        await box.suffer(Fault.COMPACT_ETCD)
    assert "finished scheduled compaction" in (box.directory / "etcd.log").read_text()
    assert await burst.conclude() == set()


async def test_a_server_that_turns_away_many_requests_only_slows_the_burst(burst, proxy):
    dice, refused = random.Random(0), []

    async def throttle(request, body):
        if dice.random() < 0.25:
            refused.append(request.method)
            raise ApiError(429, "Too many requests, please try again later.", "TooManyRequests", 1)

    proxy.intercept = throttle
    await under_way(burst)
    assert await burst.conclude() == set()
    assert {"POST", "PATCH"} <= set(refused)


async def test_draining_a_node_moves_only_the_jobs_that_were_on_it(burst):
    _, torch, _ = await under_way(burst)
    node = node_of(await worker_of(burst, torch))
    hit = await jobs_on(burst, node)
    code, _, said = await burst.space.cluster.kubectl("drain", node, "--delete-emptydir-data", "--force")
    assert code == 0, said
    assert node not in map(node_of, await burst.running(torch))
    assert {name_of(torch)} <= await burst.conclude() <= hit


async def test_deleting_a_node_moves_only_the_jobs_that_were_on_it(burst):
    ray, *_ = first = await under_way(burst)
    node = node_of(await worker_of(burst, ray))
    hit = await jobs_on(burst, node)
    await burst.space.api.request("DELETE", NODE.path(name=node))

    async def all_have_moved():
        for each in first:
            assert node not in map(node_of, await burst.running(each))

    await eventually_passes(all_have_moved, LONG)
    assert {name_of(ray)} <= await burst.conclude() <= hit


async def test_a_pod_whose_place_a_foreign_pod_takes_is_placed_again(burst, proxy):
    space, strangers = burst.space, []

    async def get_there_first(request, body):
        if request.method == "POST" and request.path.endswith("/pods") and "worker-0" in body:
            proxy.intercept = None
            spec = template(gpus=3, nodeName=node_of(json.loads(body)))["spec"]
            strangers.append(await space.apply(manifest("v1", "Pod", "stranger", spec)))

    proxy.intercept = get_there_first
    [torch] = await burst.submit("torch")

    async def is_unschedulable():
        return any(conditions(pod)["PodScheduled"]["status"] == "False" for pod in await space.pods(torch))

    await eventually(is_unschedulable, LONG)
    await burst.submit(*LATER)
    assert await burst.conclude() == {name_of(torch)}
    [stranger] = strangers
    assert is_ready(await space.get(stranger))


async def test_deleting_a_namespace_frees_the_quota_of_its_jobs(burst):
    space, other = burst.space, await burst.space.neighbor()
    await other.apply(queue("team", QUOTA)[1])
    doomed = await burst.submit(*FIRST, space=other)
    for each in doomed:
        await burst.running(each, other)
    doomed += await burst.submit("torch", space=other)
    await burst.submit(*LATER)
    await space.api.request("DELETE", NAMESPACE.path(name=other.name))
    for each in doomed:
        await other.gone(each, LONG)
        del burst.jobs[name_of(each)]
    assert await burst.conclude() <= {name_of(each) for each in doomed}


async def test_deleting_a_queue_stops_no_job_and_those_that_wait_say_so(burst):
    space, first = burst.space, await under_way(burst)
    [waiting] = await burst.submit("torch")
    for each in queue("team", QUOTA):
        await space.delete(each)
        await space.waits(waiting, f"{each['kind']} team does not exist", LONG)
    for each in first:
        await burst.running(each)
    await space.apply(*queue("team", QUOTA))
    assert await burst.conclude() == set()


async def test_deleting_its_workload_sends_a_job_back_to_the_queue_unless_it_has_finished(burst):
    space = burst.space
    finished = await burst.submit("torch", "job", "wrapped-job")
    await eventually(burst.advance, LONG)
    running = await under_way(burst)
    before = {uid for each in running for uid in uids(await burst.running(each))}
    for each in (*finished, *running):
        await space.delete(await space.workload(each))

    async def old_pods_are_gone():
        return not before & uids(await space.pods(terminating=True))

    await eventually(old_pods_are_gone, LONG)
    assert await burst.conclude() == set(map(name_of, running))
    assert [is_over(await space.get(each)) for each in finished] == [True] * 3


async def test_deleting_a_running_pod_costs_its_job_no_retry_and_not_its_place(burst):
    space, first = burst.space, await under_way(burst)
    for each in first:
        await space.delete(pod := await worker_of(burst, each))
        await space.gone(pod, LONG)
        await burst.running(each)
        assert (await space.record(each)).attempt.number == 1
    assert await burst.conclude() == set(map(name_of, first))


@pytest.mark.parametrize("grows", [False, True], ids=["start", "growth"])
async def test_of_two_controllers_grants_of_the_same_quota_the_later_is_revoked(burst, proxy, second, grows):
    space, on_its_way, arrives = burst.space, asyncio.Event(), asyncio.Event()
    await space.apply(*priorities(high=9))
    await space.patch(smaller := queue("team", 4)[0], {"spec": smaller["spec"]})
    ray, _ = first = await burst.submit("ray", "torch")
    for each in first:
        await burst.running(each)
    if grows:
        late = ray
        await space.status(await space.workload(ray), lambda status: status["is"]["PodsReady"])
        await space.patch(ray, [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 4}])
        burst.jobs[name_of(ray)].size = 4
    else:
        [late] = await burst.submit("ray")
    await space.waits(late, "quota", LONG)
    await burst.quiet()
    pods, serial = await space.pods(late), (await space.record(late)).serial

    async def hold_the_grant(request, body):
        if f"/workloads/raycluster-{name_of(late)}-" in request.path:
            on_its_way.set()
            await arrives.wait()

    async def is_revoked():
        record = await space.record(late)
        return record.serial > serial and sum(not slot.vacant for slot in record.slots()) == len(pods)

    proxy.intercept = hold_the_grant
    await space.patch(smaller, {"spec": queue("team", QUOTA)[0]["spec"]})
    await asyncio.wait_for(on_its_way.wait(), LONG)
    await second.kill()
    [urgent] = await burst.submit("torch", priority="high")
    await space.cluster.controller.start()
    await burst.running(urgent)

    arrives.set()
    await eventually(is_revoked, LONG)
    assert uids(await space.pods(late)) == uids(pods)
    assert await burst.conclude(double_grant=True) == set()
