"""Writes a sample of what this version stores: `python -m tests.stored.capture most-kinds|job-sets FILE`.

Run it when the stored format gains something, and keep the older samples.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

from gangline import Command
from gangline.health.api import NODE_HEALTH
from gangline.kinds import KINDS
from gangline.model.resources import CONFIG_MAP, JOB, NAMESPACE, NODE, POD, SERVICE, VOLUME, VOLUME_CLAIM
from gangline.queues.api import DEFINITIONS
from gangline.queues.policy import USER
from tests.builders import (
    LINGER,
    default_queue,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    queue_policy,
    ray_cluster,
    ray_job,
    template,
)
from tests.e2e.harness import Space, installed
from tests.kinds.jobset.sets import EXCLUSIVE, entry, job_set, up
from tests.kinds.mpi.jobs import mpi_job, started
from tests.kinds.pods.owners import GATED, lone_pod, member, split, stateful_set
from tests.kinds.trainer.jobs import stock, train_job
from tests.kinds.training.jobs import pytorch
from tests.stories.storage import RWO, bound, mounting, spread


def jobs():
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "other"}}}
    particular = template(
        gpus=1,
        annotations={
            "gangline.dev/node-labels": '{"hard": [{"rack": "b"}, {"rack": "a"}]}',
            "kueue.x-k8s.io/podset-required-topology": "rack",
        },
        container={"ports": [{"containerPort": 80, "hostPort": 8000}]},
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
    )
    once, ranks = (
        template(restartPolicy="Never"),
        {"Master": {"template": template(name="pytorch")}, "Worker": {"template": template(name="pytorch")}},
    )
    item = {
        "completionstatus": "Complete",
        "generictemplate": manifest("batch/v1", "Job", "item", {"template": once}),
    }
    inner = manifest("kubeflow.org/v1", "PyTorchJob", "inner", {"pytorchReplicaSpecs": ranks})
    high = {"queue": "team", "priority": "high"}
    yield ray_cluster("particular", group(pod=particular), **high), 2
    stored = {**mounting("data"), "topologySpreadConstraints": [spread("rack", job="stored")]}
    yield pytorch("stored", workers=1, pod=stored), 2
    yield ray_job("interactive", spec={"submissionMode": "InteractiveMode"}), 1
    yield manifest("kubeflow.org/v1", "PyTorchJob", "restarted", {"pytorchReplicaSpecs": ranks}), 2
    yield manifest("kubeflow.org/v1", "PyTorchJob", "finished", {"pytorchReplicaSpecs": ranks}), 2
    yield manifest("batch/v1", "Job", "batch", {"suspend": True, "template": once}, **high), 1
    yield manifest("mcad.ibm.com/v1beta1", "AppWrapper", "older", {"resources": {"GenericItems": [item]}}), 1
    yield (
        manifest(
            "workload.codeflare.dev/v1beta2", "AppWrapper", "newer", {"components": [{"template": inner}]}
        ),
        2,
    )
    yield Command("true", name="retried", retries=1, working_dir=None).manifests()[0], 1
    yield (
        ray_cluster(
            "victim",
            group(pod=template(gpus=1, annotations=LINGER, terminationGracePeriodSeconds=3600)),
            queue="team",
        ),
        2,
    )


async def plain_pods(space):
    [node] = await space.nodes(cpus=64, gpus=1, labels={"rack": "c"})
    await space.apply(
        *default_queue("people", 1),
        queue_policy("people", perUser={"maxWaiting": 1}),
        lone_pod("charged", annotations={USER: "researcher"}, nodeName=node),
        stateful_set(**GATED),
        *(member(f"member-{number}", 2, gpus=0) for number in range(2)),
    )
    await split(space, 2, 0, "app=db")
    await space.waits(await space.apply(lone_pod("gated", 2, **GATED)), "quota")


async def most_kinds(space):
    await space.nodes(cpus=64, gpus=2, labels={"rack": "a"})
    tolerant = flavor(nodeLabels={"rack": "a"}, tolerations=[{"key": "gpu", "operator": "Exists"}])
    await space.apply(
        tolerant,
        *queue("team", 2, preemption={"withinClusterQueue": "LowerPriority"}),
        *priorities(high=9),
    )
    await plain_pods(await space.neighbor())
    await bound(space, "data", RWO)
    pods = {
        job["metadata"]["name"]: await space.running(await space.apply(job), count) for job, count in jobs()
    }
    await space.end_pod(pods["restarted"][1], code=137, reason="OOMKilled")
    await space.end_pod(pods["finished"][0])
    await space.end_pod(pods["retried"][0], code=1, message="diverged")
    array = await space.apply(*Command("true", name="sweep", array="0-9%1", working_dir=None).manifests())
    await space.end_pod((await space.running(None, 1, "job-name=sweep-0"))[0])
    await space.status(array, lambda status: status["succeeded"] and status["running"])
    await asyncio.sleep(12)  # Kubernetes' pause before the failed pod's successor.
    await space.waits(
        await space.apply(ray_cluster("preemptor", group(gpus=1), queue="team", priority="high")),
        "are leaving",
    )
    await space.waits(await space.apply(ray_cluster("refused", group(gpus=3))), "needs 1 pod")
    await space.waits(await space.apply(ray_cluster("inactive", spec={"suspend": True})), "suspended")


async def job_sets(space):
    await space.nodes(cpus=64, gpus=4, labels={"pool": "a"})
    staged = await space.apply(job_set("staged", entry("first"), entry(gpus=1, after={"first": "Complete"})))
    await space.end_pod((await up(space, staged, 1))[0])
    restarted = await space.apply(job_set("restarted", entry(pods=2), restarts=1))
    await space.end_pod((await up(space, restarted, 2))[0], 1, message="diverged")
    await up(space, restarted, 2, restarts=1)
    await up(space, await space.apply(stock("deepspeed"), train_job("train", "deepspeed-distributed")), 2)
    await space.waits(await space.apply(job_set("alone", entry(), annotations={EXCLUSIVE: "pool"})), "")
    mpi = await space.apply(mpi_job("mpi"))
    await space.evict((await started(space, mpi))[1][0])
    await space.status(mpi, lambda status: not status["is"].get("Running"))
    await started(space, mpi)


async def capture(scene):
    async with installed() as cluster:
        space = await Space(cluster).open()
        await cluster.controller.start()
        await scene(space)
        await cluster.falls_quiet()
        resources = {
            str(each): each
            for each in (
                *(kind.resource for kind in reversed(KINDS)),
                *(each.resource for each in DEFINITIONS),
                NODE,
                NODE_HEALTH,
                VOLUME,
                VOLUME_CLAIM,
                NAMESPACE,
                POD,
                SERVICE,
                CONFIG_MAP,
                JOB,
            )
        }
        objects = {name: await cluster.api.items(each, dict) for name, each in resources.items()}
    for each in (one for some in objects.values() for one in some):
        each["metadata"].pop("managedFields", None)
    return {"now": time.time(), "objects": {name: some for name, some in objects.items() if some}}


if __name__ == "__main__":
    scene = {"most-kinds": most_kinds, "job-sets": job_sets}[sys.argv[1]]
    Path(sys.argv[2]).write_text(json.dumps(asyncio.run(capture(scene)), indent=1) + "\n")
