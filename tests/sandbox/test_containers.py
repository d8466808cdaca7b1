import asyncio

import pytest

from gangline.model.resources import CONFIG_MAP, POD

SHARED = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
VOLUMES = [{"name": "shared", "emptyDir": {}}]
IDLE = "while true; do sleep 0.05; done"
HELD = {"finalizers": ["example.com/hold"]}


async def test_each_ending_has_its_code_and_message(space):
    await space.pod(
        "a",
        "printf sorry > /dev/termination-log; exit 3",
        {"sh": "echo last words; exit 1", "terminationMessagePolicy": "FallbackToLogsOnError"},
        {"command": ["python", "-c", "import os; os.kill(os.getpid(), 9)"]},
        {"command": ["no-such-program"]},
        {"args": ["true"]},
    )
    status = await space.ended("a")
    ends = [each["state"]["terminated"] for each in status["containerStatuses"]]
    assert status["phase"] == "Failed"
    assert [each["exitCode"] for each in ends] == [3, 1, 137, 128, 0]
    assert [each["message"] for each in ends[:2]] == ["sorry", "last words\n"]
    assert ends[3]["reason"] == "StartError"
    assert "no-such-program" in ends[3]["message"]


async def test_a_failing_container_backs_off_and_restarts_with_fresh_files(space):
    script = """
        test ! -e /tmp/has-run; touch /tmp/has-run
        test -e /shared/x || { touch /shared/x; echo one; exit 7; }; echo two
    """
    await space.pod("a", {"sh": script, **SHARED}, volumes=VOLUMES, restartPolicy="OnFailure")
    await space.status(
        "a", lambda status: status["first"]["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    )
    status = await space.ended("a")
    assert (status["phase"], status["first"]["restartCount"]) == ("Succeeded", 1)
    assert status["first"]["lastState"]["terminated"]["exitCode"] == 7
    assert await space.kubectl("logs", "a") == "two\n"
    assert await space.kubectl("logs", "a", "--previous") == "one\n"


async def test_init_containers_go_in_order_and_a_sidecar_ends_last(space):
    sidecar = {
        "sh": f"trap 'echo stopped; exit' TERM; echo sidecar >> /shared/order; {IDLE}",
        "restartPolicy": "Always",
        "startupProbe": {"exec": {"command": ["grep", "sidecar", "/shared/order"]}},
    }
    init = [{"sh": "echo first > /shared/order"}, sidecar, {"sh": "echo third >> /shared/order"}]
    lines = await space.output(
        {"sh": "cat /shared/order", **SHARED},
        initContainers=[each | SHARED for each in init],
        volumes=VOLUMES,
    )
    assert lines == ["first", "sidecar", "third"]
    assert await space.kubectl("logs", "run", "-c", "i1") == "stopped\n"


async def test_a_failed_init_container_fails_the_pod(space):
    await space.pod("a", "true", initContainers=["exit 2"])
    status = await space.ended("a")
    assert (status["phase"], status["is"]["Initialized"]) == ("Failed", False)
    assert "waiting" in status["first"]["state"]


async def test_eviction_runs_the_hook_then_sends_sigterm_and_kills_after_the_grace_period(space):
    started = {"readinessProbe": {"exec": {"command": ["test", "-e", "/tmp/up"]}}}
    hook = {"lifecycle": {"preStop": {"exec": {"command": ["touch", "/tmp/hooked"]}}}}
    await space.pod(
        "a",
        {"sh": f"trap 'test -e /tmp/hooked && exit 42' TERM; touch /tmp/up; {IDLE}", **started, **hook},
        {"sh": f"trap '' TERM; touch /tmp/up; {IDLE}", **started},
        metadata=HELD,
        terminationGracePeriodSeconds=2,
    )
    await space.ready("a")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "a"}}
    await space.api.request("POST", POD.path(space.name, "a", "eviction"), eviction)
    status = await space.ended("a")
    assert [each["state"]["terminated"]["exitCode"] for each in status["containerStatuses"]] == [42, 137]
    assert status["is"].items() >= {("DisruptionTarget", True), ("PodScheduled", True), ("Ready", False)}
    await space.api.patch(POD, space.name, "a", {"metadata": {"finalizers": None}})
    await space.gone(POD, "a")


async def test_a_pod_fails_at_its_deadline(space):
    await space.pod("a", {"command": ["sleep", "600"]}, activeDeadlineSeconds=1, restartPolicy="Always")
    status = await space.ended("a")
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")


async def test_readiness_follows_its_probe_and_a_failed_liveness_probe_restarts(space):
    def probe(name):
        command = ["test", "!", "-e", f"{space.workdir}/{space.name}-{name}"]
        return {"exec": {"command": command}, "periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 9}

    container = {"command": ["sleep", "600"], "readinessProbe": probe("busy"), "livenessProbe": probe("dead")}
    await space.pod("a", container, restartPolicy="Always")
    await space.ready("a")
    (space.workdir / f"{space.name}-busy").touch()
    status = await space.status("a", lambda status: not status["is"]["Ready"])
    assert status["first"]["restartCount"] == 0
    (space.workdir / f"{space.name}-dead").touch()
    status = await space.status("a", lambda status: status["first"]["restartCount"])
    assert status["first"]["lastState"]["terminated"]["exitCode"] == 143


async def test_a_hook_sees_the_containers_processes_and_its_failure_ends_the_container(space):
    def with_hook(script):
        return {
            "command": ["sleep", "600"],
            "lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", script]}}},
        }

    await space.pod("a", with_hook("kill -USR1 2"), with_hook("false"))
    status = await space.ended("a")
    assert [each["state"]["terminated"]["exitCode"] for each in status["containerStatuses"]] == [138, 143]


async def test_a_container_runs_as_its_own_user_or_else_the_pods(space):
    script = "echo $(id -u) $(id -un) $(cat ~/ray_bootstrap_config.yaml); touch ~/made"
    own = [{"sh": script, "securityContext": {"runAsUser": user}} for user in (2000, 0)]
    assert await space.output(script, *own, securityContext={"runAsUser": 1000}) == ["1000 ray {}"]
    assert await space.kubectl("logs", "run", "-c", "c1") == "2000 ray {}\n"
    assert await space.kubectl("logs", "run", "-c", "c2") == "0 root {}\n"


async def test_probes_hooks_and_commands_run_as_the_containers_user(space):
    check = {"exec": {"command": ["sh", "-ec", "test $(id -u) = 1000; kill -0 2"]}}
    container = {"command": ["sleep", "600"], "readinessProbe": check, "lifecycle": {"postStart": check}}
    await space.pod("a", container, securityContext={"runAsUser": 1000})
    await space.ready("a")
    assert await space.kubectl("exec", "a", "--", "sh", "-c", "id -u; cat /proc/2/comm") == "1000\nsleep\n"


async def test_a_missing_config_map_is_reported_and_waited_for(space):
    source = {"configMapKeyRef": {"name": "late", "key": "k"}}
    await space.pod("a", {"sh": "test $V = v", "env": [{"name": "V", "valueFrom": source}]})
    status = await space.status("a", lambda status: status["first"]["state"]["waiting"]["message"])
    assert status["first"]["state"]["waiting"] == {
        "reason": "CreateContainerConfigError",
        "message": 'configmap "late" not found',
    }
    await space.create(CONFIG_MAP, "late", data={"k": "v"})
    assert (await space.ended("a"))["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("container", "said"),
    [
        ({}, "needs a command"),
        ({"sh": "true", **SHARED}, 'volume "shared" is of a type that the sandbox lacks'),
    ],
)
async def test_what_cannot_run_says_why_and_can_be_deleted(space, container, said):
    await space.pod("a", container, volumes=[{"name": "shared", "hostPath": {"path": str(space.workdir)}}])
    status = await space.status("a", lambda status: status["first"]["state"]["waiting"]["message"])
    assert said in status["first"]["state"]["waiting"]["message"]
    assert "waiting to start" in await space.kubectl("logs", "a")
    await space.kubectl("delete", "pod", "a", "--wait=false")
    await space.gone(POD, "a", seconds=20)


async def test_ignored_fields_are_named_in_a_condition(space):
    container = {"sh": "true", "securityContext": {"runAsUser": 1000, "runAsGroup": 0}}
    dns = {"searches": ["example.com"], "options": [{"name": "edns0"}]}
    await space.pod("a", container, shareProcessNamespace=True, dnsConfig=dns)
    status = await space.ended("a")
    [said] = [each["message"] for each in status["conditions"] if each["type"].endswith("/Supported")]
    assert said.endswith(
        "spec.shareProcessNamespace, spec.dnsConfig.options, spec.containers[0].securityContext.runAsGroup"
    )


async def test_following_a_log_streams_it_until_the_container_ends(space):
    await space.pod(
        "a", f"echo one; until test -e {space.name}; do sleep 0.05; done; echo two >&2; printf three"
    )
    await space.ready("a")
    async with space.api.open("GET", POD.path(space.name, "a", "log"), query={"follow": "true"}) as reply:
        assert await reply.content.readline() == b"one\n"
        (space.workdir / space.name).touch()
        assert await asyncio.wait_for(reply.content.read(), 30) == b"two\nthree"
    assert await space.kubectl("logs", "a", "-f", "--tail=2") == "two\nthree"
    assert await space.kubectl("logs", "a", "--limit-bytes=2", "--since=1h") == "on"
    assert (await space.kubectl("logs", "a", "--timestamps")).count("Z ") == 3
