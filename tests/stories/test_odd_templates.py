"""Extreme and ill-typed values in each field of a template that Gangline reads."""

import asyncio
import contextlib
import copy
import json
import random

import pytest

from gangline.kube import ApiError
from gangline.model.objects import at
from tests.builders import GPU, KUEUE, flavor, group, manifest, priorities, queue, ray_cluster, ray_job
from tests.kinds.appwrapper import wrapping
from tests.kinds.jobset.sets import EXCLUSIVE, entry, job_set
from tests.kinds.mpi.jobs import mpi_job
from tests.kinds.training.jobs import pytorch

REQUIREMENTS = [
    {"key": "rack", "operator": "NotIn", "values": ["z"]},
    {"key": "size", "operator": "Gt", "values": ["1"]},
]
NODE_TERM = {
    "matchExpressions": REQUIREMENTS,
    "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["x"]}],
}
POD_TERM = {
    "topologyKey": "kubernetes.io/hostname",
    "labelSelector": {"matchLabels": {"app": "a"}, "matchExpressions": REQUIREMENTS[:1]},
    "namespaces": ["ns"],
    "namespaceSelector": {"matchLabels": {"team": "a"}},
    "matchLabelKeys": ["app"],
    "mismatchLabelKeys": ["other"],
}
RESOURCES = {"requests": {"cpu": "100m", "memory": "1Gi"}, "limits": {"cpu": "1", "memory": "1Gi", GPU: 1}}
REQUIRED, PREFERRED = (f"{each}DuringSchedulingIgnoredDuringExecution" for each in ("required", "preferred"))
FULL = {
    "metadata": {
        "labels": {"app": "a"},
        "annotations": {
            "gangline.dev/node-labels": '{"hard": [{"rack": "a"}], "soft": [{"rack": "a"}]}',
            f"{KUEUE}/podset-preferred-topology": "rack",
            f"{KUEUE}/podset-group-name": "group",
        },
    },
    "spec": {
        "containers": [
            {
                "name": "pytorch",
                "image": "unused",
                "command": ["run"],
                "args": ["now"],
                "env": [{"name": "A", "value": "b"}],
                "resources": RESOURCES,
                "ports": [
                    {
                        "name": "web",
                        "containerPort": 80,
                        "hostPort": 80,
                        "protocol": "TCP",
                        "hostIP": "0.0.0.0",
                    }
                ],
                "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            }
        ],
        "initContainers": [
            {
                "name": "side",
                "image": "unused",
                "restartPolicy": "Always",
                "resources": {"requests": {"cpu": "100m"}},
            }
        ],
        "resources": {"limits": {"cpu": "4"}},
        "overhead": {},
        "nodeName": "",
        "nodeSelector": {"rack": "a"},
        "affinity": {
            "nodeAffinity": {
                REQUIRED: {"nodeSelectorTerms": [NODE_TERM]},
                PREFERRED: [{"weight": 1, "preference": NODE_TERM}],
            },
            "podAffinity": {REQUIRED: [POD_TERM]},
            "podAntiAffinity": {REQUIRED: [POD_TERM | {"labelSelector": {"matchLabels": {"app": "b"}}}]},
        },
        "tolerations": [
            {"key": "a", "operator": "Equal", "value": "b", "effect": "NoExecute", "tolerationSeconds": 1}
        ],
        "hostNetwork": False,
        "priority": 0,
        "priorityClassName": "",
        "runtimeClassName": "",
        "schedulerName": "default-scheduler",
        "serviceAccountName": "default",
        "restartPolicy": "Never",
        "activeDeadlineSeconds": 1000,
        "schedulingGates": [],
        "topologySpreadConstraints": [],
        "resourceClaims": [],
        "volumes": [{"name": "data", "emptyDir": {}}],
    },
}
ODD = [
    *(None, True, 0, -1, 2**31, 2**63 - 1, 10**19, -(10**19), 0.5, 1e308),
    *("", " ", "x" * 5000, "\x00", "\uff11\uff12", "-1", "1Ei", "9" * 40, "1e999999", "NaN", "{}", "[[["),
    *([], [None], [[]], [{}], ["a"] * 300, {}, {"": ""}, {"a": {"b": []}}, {"memory": "1Ei", "pods": 10**18}),
]


def paths(value, steps=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [steps, *(path for key, child in children for path in paths(child, (*steps, key)))]


FIELDS = paths(FULL)[1:]
TERMS = {"queue": "team", "priority": "high"}


def as_ray_cluster(name, pod):
    return ray_cluster(name, group(pod=pod), **TERMS)


def as_ray_job(name, pod):
    return ray_job(name, head=pod, **TERMS)


def as_training_job(name, pod):
    job = pytorch(name, 1, metadata=TERMS)
    job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"] = pod
    return job


def as_wrapped_job(name, pod):
    return wrapping.newer(name, manifest("batch/v1", "Job", name, {"template": pod}), **TERMS)


def as_job_set(name, pod):
    given = entry(job={"template": pod})
    return job_set(name, given, annotations={EXCLUSIVE: "rack"} if name[-1] in "02468" else {}, **TERMS)


def as_mpi_job(name, pod):
    job = mpi_job(name, 1, metadata=TERMS)
    job["spec"]["mpiReplicaSpecs"]["Worker" if name[-1] in "b02468" else "Launcher"]["template"] = pod
    return job


KINDS = [as_ray_cluster, as_ray_job, as_training_job, as_wrapped_job, as_job_set, as_mpi_job]
SEEDS = 8


@pytest.fixture
def site(space):
    async def built():
        await space.nodes(2, cpus=64, gpus=8, labels={"rack": "a", "size": "2"})
        await space.apply(flavor(), *queue("team", 16), *priorities(high=9))

    return built


@pytest.mark.parametrize("kind", KINDS)
async def test_the_template_that_is_spoilt_below_runs_as_it_is(space, site, kind):
    await site()
    job = await space.apply(kind("job", FULL))
    await space.cluster.settle()
    assert (await space.record(job)).started


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_a_neighbour_starts_whatever_a_template_holds(space, site, seed):
    """Each field is spoilt under two seeds. The test also fails if the controller logs a traceback."""
    dice = random.Random(seed)
    await site()
    fields = FIELDS[seed % (SEEDS // 2) :: SEEDS // 2]
    for number, steps in enumerate(fields):
        pod = json.loads(json.dumps(FULL))
        at(pod, steps[:-1])[steps[-1]] = value = copy.deepcopy(dice.choice(ODD))
        print(f"job{number}", steps, repr(value)[:40])
        with contextlib.suppress(ApiError):
            job = await space.apply(dice.choice(KINDS)(f"job{number}", pod))
            await asyncio.sleep(3)
            record = await space.record(job)
            assert record.grant or record.wait or record.outcome, "it neither runs nor says why not"
            neighbour = await space.apply(ray_cluster(f"neighbour{number}", queue="team"))
            await space.running(neighbour, 1, seconds=5)
            for each in (job, neighbour):
                await space.delete(each)
