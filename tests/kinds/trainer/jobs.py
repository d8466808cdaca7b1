"""TrainJobs and their runtimes."""

from gangline.kinds.trainer.stock import stock_runtimes
from tests.builders import GPU, manifest
from tests.kinds.jobset.sets import entry

VERSION = "trainer.kubeflow.org/v1alpha1"


def runtime(name, *entries, policy=(), **job_set):
    spec = {"mlPolicy": dict(policy), "template": {"spec": {"replicatedJobs": list(entries), **job_set}}}
    return manifest(VERSION, "TrainingRuntime", name, spec)


def stock(framework):
    """As a namespace's own, so that it goes with its test."""
    [found] = (each for each in stock_runtimes() if each["metadata"]["name"] == f"{framework}-distributed")
    return found | {"kind": "TrainingRuntime"}


def step(name, label=None, **options):
    made = entry(name, **options)
    made["template"]["metadata"] = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": label or name}}
    made["template"]["spec"]["template"]["spec"]["containers"][0]["name"] = name
    return made


def train_job(name="j", uses="torch-distributed", nodes=2, gpus=0, trainer=(), spec=(), **metadata):
    resources = {"resourcesPerNode": {"limits": {GPU: gpus}}} if gpus else {}
    fields = {
        "runtimeRef": {"name": uses, "kind": "TrainingRuntime"},
        "trainer": {"numNodes": nodes, **resources, **dict(trainer)},
        **dict(spec),
    }
    return manifest(VERSION, "TrainJob", name, fields, **metadata)


def variables(pod):
    """Without the one that Kubernetes adds."""
    told = (each for each in pod["spec"]["containers"][0]["env"] if each["name"] != "JOB_COMPLETION_INDEX")
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in told}
