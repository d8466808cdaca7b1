"""What a kubelet says of pods that end or cannot begin. The sandbox's agent must say the same."""

from tests.builders import manifest
from tests.kinds.training.jobs import pytorch
from tests.space import conditions, eventually_passes


def _shell(script, **fields):
    return {"command": ["sh", "-c", script], **fields}


_FAILS, _ENDS = _shell("exit 3"), _shell("true")
_POLITE = _shell("trap 'exit 0' TERM; sleep 600 & wait")
_RUDE = _shell("trap '' TERM; sleep 600 & wait")
_UNSET = _shell("true", env=[{"name": "V", "valueFrom": {"configMapKeyRef": {"name": "late", "key": "k"}}}])
_MOUNTS = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
_LATE_VOLUME = {"volumes": [{"name": "v", "secret": {"secretName": "late"}}]}

# The containers, the rest of the spec, what is said, and for some what is said after a deletion.
_FACTS = {
    "succeeds": ([_ENDS], {}, "Succeeded PodCompleted: Completed 0", None),
    "fails": ([_FAILS], {}, "Failed PodFailed: Error 3", None),
    "half-fails": ([_FAILS, _POLITE], {}, "Running ContainersNotReady: Error 3, running", None),
    "cannot-start": ([{"command": ["no-such"]}], {}, "Failed PodFailed: StartError 128 from 1970", None),
    "init-fails": ([_ENDS], {"initContainers": [_FAILS]}, "Failed PodFailed: Error 3, PodInitializing", None),
    "overdue": (
        [_POLITE],
        {"activeDeadlineSeconds": 20},
        "Failed DeadlineExceeded PodFailed: Completed 0",
        None,
    ),
    "polite": (
        [_POLITE],
        {"restartPolicy": "Always"},
        "Running: running",
        "Succeeded PodCompleted: Completed 0",
    ),
    "rude": ([_RUDE], {}, "Running: running", "Failed PodFailed: Error 137"),
    "crashes": (
        [_FAILS],
        {"restartPolicy": "OnFailure"},
        "Running ContainersNotReady: CrashLoopBackOff",
        "Failed PodFailed: Error 3",
    ),
    "lacks-a-variable": (
        [_UNSET],
        {},
        "Pending ContainersNotReady: CreateContainerConfigError",
        "Failed: ContainerStatusUnknown 137",
    ),
    "lacks-a-volume": (
        [_ENDS | _MOUNTS],
        _LATE_VOLUME,
        "Pending ContainersNotReady: ContainerCreating",
        None,
    ),
}


def _said(pod):
    status = pod["status"]
    containers = [*status.get("initContainerStatuses", ()), *status["containerStatuses"]]
    states = [_state(*each["state"].popitem()) for each in containers]
    # Why a pod that never ran is not ready depends on the order of a kubelet's last two writes.
    unready = conditions(pod)["Ready"].get("reason") if "Unknown" not in states[0] else None
    return f"{' '.join(filter(None, (status['phase'], status.get('reason'), unready)))}: {', '.join(states)}"


def _state(name, state):
    words = state.get("reason", name), state.get("exitCode")
    return " ".join(str(each) for each in words if each is not None) + " from 1970" * (
        (state.get("startedAt") or "").startswith("1970")
    )


async def kubelets_say_what_is_known_of_them(space, image):
    pods = {}
    for name, (containers, more, *_) in _FACTS.items():
        spec = {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 2,
            "containers": containers,
            **more,
        }
        for key in ("containers", "initContainers"):
            spec[key] = [
                {"name": f"{key[0]}{n}", "image": image, **e} for n, e in enumerate(spec.get(key, ()))
            ]
        pod = manifest("v1", "Pod", name, spec)
        pod["metadata"]["finalizers"] = ["example.com/hold"]
        pods[name] = await space.apply(pod)

    async def comes_to(pod, words):
        async def said():
            assert _said(await space.get(pod)) == words, pod["metadata"]["name"]

        await eventually_passes(said, 120)

    try:
        for name, (*_, first, then) in _FACTS.items():
            await comes_to(pods[name], first)
            if then:
                await space.delete(pods[name])
                await comes_to(pods[name], then)
    finally:
        for pod in pods.values():
            await space.patch(pod, {"metadata": {"finalizers": None}})


async def a_job_names_the_volume_that_its_kubelet_cannot_mount(space, image):
    container = {"image": image, "resources": {}, **_POLITE, **_MOUNTS}
    job = await space.apply(pytorch(workers=0, pod={"container": container, **_LATE_VOLUME}))
    await space.waits(job, 'failed for volume "v" : secret "late" not found')
    await space.apply(manifest("v1", "Secret", "late"))
    await space.running(job, 1, seconds=120)


STORIES = [kubelets_say_what_is_known_of_them, a_job_names_the_volume_that_its_kubelet_cannot_mount]
