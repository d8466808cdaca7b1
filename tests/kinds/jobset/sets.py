"""JobSets, and watching them run."""

from gangline.model.resources import JOB
from tests.builders import manifest, template
from tests.space import eventually, is_ready

LABEL = "jobset.sigs.k8s.io/"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"


def entry(name="workers", pods=1, replicas=1, after=(), job=(), **shape):
    """`after` gives the status that it awaits of each earlier entry."""
    pod = template(**{"restartPolicy": "Never", **shape})
    spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": pod, **dict(job)}
    depends = [{"name": other, "status": status} for other, status in dict(after).items()]
    return {"name": name, "replicas": replicas, "template": {"spec": spec}} | (
        {"dependsOn": depends} if after else {}
    )


def job_set(name, *entries, restarts=None, rules=(), spec=(), **metadata):
    policy = {} if restarts is None else {"failurePolicy": {"maxRestarts": restarts, "rules": list(rules)}}
    fields = {"replicatedJobs": list(entries), **policy, **dict(spec)}
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", name, fields, **metadata)


def of(name):
    return f"{LABEL}replicatedjob-name={name}"


async def up(space, job, count, restarts=0, entry=None):
    """Its pods that have not ended, once there are so many, all ready and of this restart."""

    async def ready():
        pods = await space.pods(job, of(entry) if entry else "")
        pods = [each for each in pods if each["status"]["phase"] not in ("Succeeded", "Failed")]
        seen = [(each["metadata"]["labels"][LABEL + "restart-attempt"], is_ready(each)) for each in pods]
        assert seen == [(str(restarts), True)] * count, job and (await space.get(job)).get("status")
        return [sorted(pods, key=lambda each: each["metadata"]["name"])]

    return (await eventually(ready, 120))[0]


async def jobs(space):
    return {each["metadata"]["name"]: each for each in await space.list(JOB)}


async def ended(space, job, how):
    return (await space.status(job, lambda status: status["is"][how], 180))["said"][how]


async def finish(space, pods):
    for each in pods:
        await space.end_pod(each)
