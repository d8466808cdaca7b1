"""Real Ray Serve."""

import asyncio
import shutil
import urllib.request

from gangline.kinds.ray.api import RAY_CLUSTER
from tests.builders import flavor, group, priorities, queue, ray_cluster
from tests.e2e.manual import ROOT, block, shell, typed
from tests.e2e.real_ray.driving import SLOW, autoscaled, patient, placed, ready, simulated_pods, small
from tests.e2e.real_ray.serving import answers, caller, config, drops_no_request
from tests.kinds.ray.services import ray_service
from tests.space import eventually_passes, is_ready
from tests.stories.serving import says

pytestmark = patient

SCALING = {
    "min_replicas": 1,
    "max_replicas": 3,
    "target_ongoing_requests": 1,
    "upscale_delay_s": 1,
    "look_back_period_s": 3,
    "metrics_interval_s": 1,
}


def called(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60).read().decode()


async def test_a_service_drops_no_request_grows_to_its_quota_and_answers_while_it_is_shrunk(space):
    pod = await simulated_pods(space)
    preempts = {"withinClusterQueue": "LowerPriority"}
    await space.apply(flavor(), *queue("team", 2, preemption=preempts), *priorities(urgent=100))
    spec = {"serveConfigV2": config("one"), "rayClusterDeletionDelaySeconds": 3}
    service = ray_service("svc", group(gpus=1, minReplicas=1, maxReplicas=3), spec=spec, queue="team")
    service["spec"]["rayClusterConfig"] |= autoscaled("v2")
    service = await space.apply(small(service))
    cluster, client = await drops_no_request(space, service, "unused", space.cluster.controller.start)
    word = f"three {cluster['metadata']['name']}"

    await space.patch(service, {"spec": {"serveConfigV2": config("three", autoscaling_config=SCALING)}})
    for number in range(3):
        await space.apply(caller(f"load-{number}", "unused", "?seconds=2"))
    await says(space, service, "Admitted", "1 more pod waits. Needs more quota", SLOW)

    async def both_serve():
        assert [is_ready(each) for each in await placed(space, cluster)] == [True, True]

    await eventually_passes(both_serve, SLOW)
    urgent = ray_cluster("urgent", group(pod=pod(gpus=1)), head=pod(), queue="team", priority="urgent")
    await ready(space, await space.apply(urgent))
    assert len(await placed(space, cluster)) == 1
    print(await answers(space, client, word))
    assert (await space.record(cluster)).attempt.number == 1


async def test_the_example_prints_an_address_and_serves_until_it_is_stopped():
    pipe, script = asyncio.subprocess.PIPE, f"exec {block('serving', 'gangline run')}"
    run = await asyncio.create_subprocess_exec(*shell(script), stdout=pipe, cwd=ROOT)
    try:
        async with asyncio.timeout(SLOW):
            address = (await run.stdout.readline()).decode().strip()
            logged = asyncio.create_task(run.stdout.readuntil(b"GET / 200"))
            while not (await asyncio.wait([logged], timeout=0.5))[0]:
                assert await asyncio.to_thread(called, f"{address}/?name=you") == "Hello, you!\n"
            await logged
    finally:
        run.terminate()  # A shell's background job ignores SIGINT.
    assert await run.wait() == 143


async def test_a_service_from_python_is_waited_for_reached_and_changed_in_place(space, tmp_path):
    more = """
        options = {"Greeter": {"user_config": {"greeting": "Welcome"}}}
        cluster.apply(RayService("greeter:app", name="greeter", deployments=options))[0].wait()
        print(urlopen(f"http://127.0.0.1:{port}").read().decode())
    assert "GET / 200" in list(service.logs(tail=1))[-1]
    options = {"Greeter": {"ray_actor_options": {"num_gpus": 1}}}
    try:
        cluster.apply(RayService("greeter:app", name="greeter", deployments=options))[0].wait()
    except Exception as error:
        print(error)
"""
    shutil.copy(ROOT / "examples/greeter.py", tmp_path)
    (tmp_path / "use.py").write_text(block("serving", "RayService(") + more)
    user = await space.user("edit")
    out, _ = await typed(
        "python use.py", cwd=tmp_path, KUBECONFIG=user, no_proxy="127.0.0.1", PYTHONDONTWRITEBYTECODE=1
    )
    assert out.split()[:4] == ["Hello,", "world!", "Welcome,", "world!"]
    assert "cannot start: A replica of Greeter needs 1 GPU, and no pod has more than 0." in out
    assert len(await space.list(RAY_CLUSTER)) == 1
