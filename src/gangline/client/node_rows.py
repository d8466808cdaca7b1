"""How nodes stand: what is free on each, who has the rest, and where it is."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from gangline.client.rows import JobRow
from gangline.controller import Survey
from gangline.health.api import NODE_HEALTH, Evidence, HealthStatus
from gangline.kinds.pods.roles import title_of_owner
from gangline.model.association import JOB_LABEL
from gangline.model.quantities import gpu_count, quantities
from gangline.model.resources import POD
from gangline.model.selectors import Labels
from gangline.scheduling import GPU_MODEL, SchedulerView

_MODELS = (
    GPU_MODEL,
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
)
_HOST = "kubernetes.io/hostname"


class Gpus(Struct, frozen=True, rename="camel"):
    total: int
    jobs: Mapping[str, int]
    """By the UID of each listed job that has a pod here, even one that takes none."""
    others: int
    """Taken by pods of no listed job."""
    reserved: int
    """Kept for jobs that wait, whether or not they are free yet."""


class NodeRow(Struct, frozen=True, rename="camel"):
    name: str
    state: str
    allocatable: Mapping[str, str]
    free: Mapping[str, str]
    reserved: Mapping[str, str]
    """Kept for jobs that wait."""
    jobs: Sequence[str]
    gpus: Gpus
    quarantined_until: str = ""
    evidence: Sequence[Evidence] = ()
    """What it is quarantined for."""
    holders: Mapping[str, int] = {}
    """GPUs, by the job or the owner of the pods that have them, whether or not it is listed."""
    kept_for: Sequence[str] = ()
    model: str = ""
    pool: str = ""
    """The flavor that it is of."""
    rack: str = ""
    labels: Labels = {}


def node_rows(survey: Survey, listed: Sequence[JobRow], everyone: Sequence[JobRow]) -> Iterator[NodeRow]:
    scheduler, shown = survey.feed.scheduler, {job.uid for job in listed}
    titles = {job.uid: f"{job.namespace}/{job.owner or job.name}" for job in everyone}
    quarantines = {each.metadata.name: each.status for each in survey.caches[NODE_HEALTH] if each.quarantined}
    of_jobs, holders = _holdings(survey, titles)
    closed = scheduler.under_maintenance(time.time())
    kept_for, levels = scheduler.kept_for(), _levels(scheduler)
    flavors = sorted(scheduler.flavors.items(), key=lambda pair: (-len(pair[1].labels), pair[0]))
    for name, node in sorted(scheduler.nodes.items()):
        held, reserved = scheduler.on_node(name), scheduler.on_node(name, kept_only=True)
        free = {resource: max(0, value - held[resource]) for resource, value in node.allocatable.items()}
        here = {job: gpus for job, gpus in sorted(of_jobs[name].items()) if job in shown}
        kept, labels = gpu_count(reserved), node.labels
        others = max(0, gpu_count(held) - kept - sum(here.values()))
        states = {"NotReady": not node.ready, "Quarantined": node.quarantined, "Cordoned": node.cordoned}
        states["Maintenance"] = name in closed
        health = quarantines.get(name, HealthStatus())
        racks = (*levels, *(key for key in labels if key.endswith(("rack", "subblock"))))
        pool = next((key for key, e in flavors if e.labels and e.labels.items() <= labels.items()), "")
        yield NodeRow(
            name,
            next((state for state, holds in states.items() if holds), "Ready"),
            quantities(node.allocatable),
            quantities(free),
            quantities(reserved),
            sorted({titles[uid] for uid in here}),
            Gpus(gpu_count(node.allocatable), here, others, kept),
            health.quarantined_until,
            health.evidence,
            holders=dict(holders[name].most_common()),
            kept_for=sorted(titles[job] for job in kept_for.get(name, ()) if job in titles),
            model=next((labels[key] for key in _MODELS if key in labels), pool),
            pool=pool,
            rack=next((labels[key] for key in racks if key in labels), ""),
            labels=labels,
        )


def _holdings(survey: Survey, titles: Mapping[str, str]) -> tuple[Mapping[str, Counter[str]], ...]:
    """GPUs on each node: by the UIDs of jobs, and by the titles of all who have any."""
    of_jobs, holders = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    grants = survey.feed.scheduler.grants
    for job in grants.keys() & titles.keys():
        for slot in grants[job].slots.values():
            of_jobs[slot.node][job] += (gpus := gpu_count(slot.requests))
            holders[slot.node][titles[job]] += gpus
    for pod in survey.caches[POD]:
        meta = pod.metadata
        if meta.labels.get(JOB_LABEL) not in grants and not pod.ended and (gpus := gpu_count(pod.requests)):
            owner = title_of_owner(meta) or f"pod/{meta.name}"
            holders[pod.spec.node_name][f"{meta.namespace}/{owner}"] += gpus
    return of_jobs, holders


def _levels(scheduler: SchedulerView) -> list[str]:
    """The label of each Topology's lowest level above a node, which is shown as the rack."""
    above = ([level for level in each.levels if level != _HOST] for each in scheduler.flavors.values())
    return [each[-1] for each in above if each]
