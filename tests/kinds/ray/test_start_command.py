import shlex

from tests.builders import group, ray_cluster, table, template
from tests.kinds.ray.driving import launch

EVERYWHERE = ["--block", "--dashboard-agent-listen-port=52365", "--metrics-export-port=8080"]
ULIMIT = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; "


def generated(pod):
    return next(
        each["value"]
        for each in pod["spec"]["containers"][0]["env"]
        if each["name"] == "KUBERAY_GEN_RAY_START_CMD"
    )


async def test_the_head_and_a_worker_get_the_usual_flags_in_order(space):
    manifest = ray_cluster("ray", group(), spec={"enableInTreeAutoscaling": True})
    manifest["spec"]["headGroupSpec"]["rayStartParams"] = {"port": "7000"}
    cluster = await launch(space, manifest)
    assert generated(cluster.pod("head")) == (
        "ray start --head --block --dashboard-agent-listen-port=52365 --dashboard-host=0.0.0.0 "
        "--metrics-export-port=8080 --no-monitor --num-cpus=1 --port=7000"
    )
    assert generated(cluster.pod("worker")) == (
        "ray start --address=ray-head-svc.ns.svc.cluster.local:7000 --block "
        "--dashboard-agent-listen-port=52365 --metrics-export-port=8080 --num-cpus=1"
    )


@table(
    ("resources", "fields", "flags"),
    {
        "a CPU limit, rounded up": (
            {"limits": {"cpu": "1500m"}, "requests": {"cpu": 1}},
            {},
            ["--num-cpus=2"],
        ),
        "else the request": ({"requests": {"cpu": 3, "memory": "1Gi"}}, {}, ["--num-cpus=3"]),
        "a memory limit": ({"limits": {"memory": "1Gi"}}, {}, ["--memory=1073741824"]),
        "the first GPU that is not zero": (
            {"limits": {"amd.com/gpu": 0, "nvidia.com/gpu": 2}},
            {},
            ["--num-gpus=2"],
        ),
        "a slice of a GPU": ({"limits": {"nvidia.com/mig-1g.5gb": 1}}, {}, ["--num-gpus=1"]),
        "a TPU": ({"limits": {"google.com/tpu": 4}}, {}, ['--resources={"TPU":4}']),
        "a TPU beside the user's resources": (
            {"limits": {"google.com/tpu": 4}},
            {"rayStartParams": {"resources": r'"{\"a\": 1}"'}},
            ['--resources={"a":1,"TPU":4}'],
        ),
        "the user's count of TPUs": (
            {"limits": {"google.com/tpu": 4}},
            {"resources": {"TPU": "2"}},
            ['--resources={"TPU":2}'],
        ),
        "parameters before limits": (
            {"limits": {"cpu": 4}},
            {"rayStartParams": {"num-cpus": "0"}},
            ["--num-cpus=0"],
        ),
        "the group's resources before limits": (
            {"limits": {"cpu": 4}},
            {"resources": {"CPU": "2", "GPU": "1", "Memory": "1Ki", "seat": "500m"}},
            ["--memory=1024", "--num-cpus=2", "--num-gpus=1", '--resources={"seat":0.5}'],
        ),
        "labels, sorted": ({}, {"labels": {"b": "2", "a": "1"}}, ["--labels=a=1,b=2"]),
        "true and false": (
            {},
            {"rayStartParams": {"a": "TRUE", "b": "false", "log-color": "false", "block": "false"}},
            ["--a", "--log-color=false"],
        ),
        "a variable, left to the shell": (
            {},
            {"rayStartParams": {"node-ip-address": "$IP"}},
            ["--node-ip-address=$IP"],
        ),
    },
)
async def test_flags_follow_from_the_group_and_its_container(space, resources, fields, flags):
    cluster = await launch(
        space, ray_cluster("ray", group(pod=template(container={"resources": resources}), **fields))
    )
    words = shlex.split(generated(cluster.pod("worker")))
    assert [each for each in words[2:] if each not in EVERYWHERE and "--address" not in each] == flags


@table(
    ("container", "before"),
    {"no command": ({}, ""), "the user's first": ({"command": ["echo"], "args": ["a", "b"]}, "echo a b && ")},
)
async def test_ray_starts_in_a_shell(space, container, before):
    head = (await launch(space, ray_cluster("ray", head=template(container=container)))).pod("head")
    ray = head["spec"]["containers"][0]
    assert (ray["command"], ray["args"]) == (["/bin/bash", "-c", "--"], [before + ULIMIT + generated(head)])


OWN = {"ray.io/overwrite-container-cmd": "true"}


@table(
    ("command", "on_cluster", "on_pod"),
    {
        "it starts Ray": (["sh", "-c", "ray start --head"], {}, {}),
        "the cluster says so": (["mine"], OWN, {}),
        "the template says so": (["mine"], {}, OWN),
    },
)
async def test_a_command_is_left_alone(space, command, on_cluster, on_pod):
    head = template(container={"command": command}, annotations=on_pod)
    ray = (await launch(space, ray_cluster("ray", head=head, annotations=on_cluster))).pod("head")["spec"][
        "containers"
    ][0]
    assert (ray["command"], ray.get("args")) == (command, None)
