"""Jobs small enough for nodes that all share this machine's processors."""

import sys
from pathlib import Path

from gangline.model.resources import POD
from tests.builders import GPU
from tests.kinds.training.jobs import pytorch
from tests.nodes.images import PYTHON, RAY
from tests.space import eventually_passes

SLOW = 240
_PROGRAMS = Path(__file__).parents[1] / "kinds/training/programs"
# The default would wait five minutes for a lost node.
_IMPATIENT = [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 5}]


def pod(*command, gpus=1, limits=(), container=(), **spec):
    """Options for `template`."""
    resources = {"requests": {"cpu": "100m"}, "limits": {GPU: gpus, **dict(limits)}}
    main = {"image": PYTHON, "command": list(command), "resources": resources, **dict(container)}
    return {"container": main, "tolerations": _IMPATIENT, "terminationGracePeriodSeconds": 3, **spec}


def ray_pod(gpus=0):
    return pod(gpus=gpus, container={"image": RAY})


def torchrun(folder, **options):
    """Two ranks that run until `folder` has a file `stop`. PyTorch is the machine's, mounted read-only."""
    paths = dict.fromkeys(["/usr", sys.base_prefix, sys.prefix, str(_PROGRAMS), str(folder)])
    named = {f"host-{number}": path for number, path in enumerate(paths)}
    mounts = [{"name": name, "mountPath": path, "readOnly": True} for name, path in named.items()]
    ranks = pod(
        f"{sys.prefix}/bin/torchrun",
        str(_PROGRAMS / "count_ranks.py"),
        container={"volumeMounts": mounts, "workingDir": str(folder)},
        volumes=[{"name": name, "hostPath": {"path": path}} for name, path in named.items()],
    )
    return pytorch(workers=1, pod=ranks, spec={"nprocPerNode": "1"}, **options)


async def prints(space, pod, words):
    async def printed():
        assert words in (await space.api.request("GET", POD.path(space.name, name, "log"))).decode()

    name = pod["metadata"]["name"]
    await eventually_passes(printed, SLOW)
