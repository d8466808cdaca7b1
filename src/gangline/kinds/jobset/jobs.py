"""A JobSet's children: its Jobs with their pod sets, its Service and its claims."""

import hashlib
from collections.abc import Iterator

from msgspec.structs import replace

from gangline.kinds.builtin.batch_job import with_logs_annotation
from gangline.kinds.builtin.child_jobs import inherited_pods, new_job
from gangline.kinds.jobset.api import ALPHA, LABEL, RESTART_ATTEMPT
from gangline.kinds.jobset.layout import Entry, Layout
from gangline.kinds.jobset.validation import ClaimTemplate, coordinator_address, mounts
from gangline.lifecycle.demand import MAX_POD_SETS
from gangline.lifecycle.pod_sets import PodSetSpec, gated
from gangline.lifecycle.podgroups import in_pod_group
from gangline.model.actions import Create
from gangline.model.association import Association
from gangline.model.errors import require
from gangline.model.objects import Manifest, at, encoded, read, without_nulls
from gangline.model.pod_failures import FIRST_RANK_ANNOTATION
from gangline.model.pod_specs import REQUIRED
from gangline.model.resources import SERVICE, VOLUME_CLAIM
from gangline.model.templates import append, editable, labelled
from gangline.model.volumes import Claim

_JOB_KEY = LABEL + "job-key"
_TOPOLOGY = "kueue.x-k8s.io/podset-required-topology"


def pod_sets(layout: Layout) -> Iterator[PodSetSpec]:
    claims = {name: read(given, ClaimTemplate).spec for name, given, _ in _claims(layout)}
    singles = sum(len(each.jobs) for each in layout.entries.values() if _is_placed_singly(each))
    problem = f"at most {MAX_POD_SETS} Jobs can each be placed by rules of their own"
    require(singles <= MAX_POD_SETS, "spec.replicatedJobs", problem)
    for entry in layout.entries.values():
        jobs, due, singly = list(entry.jobs.values()), layout.is_due(entry), _is_placed_singly(entry)
        for index, some in enumerate([[each] for each in jobs] if singly else [jobs] if jobs else []):
            template, pods = _pod_template(layout, entry, index)
            count = sum(map(entry.pods_for, some))
            yield PodSetSpec(
                name=_pod_set_name(entry, index),
                path=f"{entry.path}.template.spec.template",
                template=template,
                count=count if due else 0,
                later=0 if due else count,
                stage=entry.stage,
                stays_for=layout.stages_served_by(entry),
                keeps_age=True,
                pods=pods,
                external=True,
                inherited=inherited_pods(layout.job, some),
                exclusive=_has_own_domain(layout, entry),
                # Another gang scheduler would hold the first pods back for those that wait for them.
                awaited=not (layout.job.pod_group and any(e.status == "Ready" for e in entry.depends_on)),
                own_claims=claims,
            )


def child_job(layout: Layout, entry: Entry, index: int, restarts: int, suspended: bool = False) -> Create:
    job = layout.job
    of_this_start = {LABEL + "jobset-uid": job.meta.uid, RESTART_ATTEMPT: str(restarts)}
    rank = {FIRST_RANK_ANNOTATION: str(_first_rank(layout, entry) + index * _ranks_in_a_job(entry))}
    pod = labelled(_pod_template(layout, entry, index)[0], of_this_start, of_this_start | rank)
    identity = _identity(layout, entry, index) | of_this_start
    template = labelled(without_nulls(entry.written), identity, identity)
    template["spec"] = {"completionMode": "Indexed", **template["spec"], "template": pod}
    return new_job(job, f"{job.name}-{entry.name}-{index}", template, layout.digest, suspended)


def service(layout: Layout) -> Iterator[Create]:
    """One of that name that the user or another JobSet has made will do as well."""
    job, unready = layout.job, layout.spec.network.publish_not_ready_addresses
    if layout.subdomain and not job.child(SERVICE, layout.subdomain):
        selector = {LABEL + "jobset-name": job.name}
        spec = {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": unready}
        yield replace(job.create(SERVICE, layout.subdomain, {"spec": spec}), any_owner=True)


def missing_claims(layout: Layout) -> Iterator[Create]:
    job = layout.job
    for name, given, retained in _claims(layout):
        found = job.world.get(VOLUME_CLAIM, job.meta.namespace, name, Claim)
        if not found or not (retained or found.metadata.controlled_by(job.meta.uid)):
            body = labelled(without_nulls(given), {LABEL + "jobset-name": job.name})
            unowned = {
                **body["metadata"],
                "name": name,
                "namespace": job.meta.namespace,
                "ownerReferences": [],
            }
            yield (
                Create(VOLUME_CLAIM, {**body, "metadata": unowned})
                if retained
                else job.create(VOLUME_CLAIM, name, body)
            )


def _claims(layout: Layout) -> Iterator[tuple[str, Manifest, bool]]:
    """Each one's name and template, and whether it outlasts the JobSet."""
    for policy in layout.spec.volume_claim_policies:
        for given in policy.templates:
            retained = policy.retention_policy.when_deleted == "Retain"
            yield f"{given['metadata']['name']}-{layout.job.name}", given, retained


def _is_placed_singly(entry: Entry) -> bool:
    """Whether a pod's place depends on which of the entry's Jobs it is of."""
    rules = [
        entry.template.spec.template["spec"].get(each) for each in ("affinity", "topologySpreadConstraints")
    ]
    return bool(entry.topology) or (any(rules) and f"{LABEL}job-".encode() in bytes(encoded(rules)))


def _has_own_domain(layout: Layout, entry: Entry) -> bool:
    """Whether Gangline finds each Job a domain, rather than an administrator who has labelled nodes."""
    annotations = {*layout.job.meta.annotations, *entry.template.metadata.annotations}
    return bool(entry.topology) and ALPHA + "node-selector" not in annotations


def _pod_set_name(entry: Entry, index: int) -> str:
    return f"{entry.name}[{index}]" if _is_placed_singly(entry) else entry.name


def _identity(layout: Layout, entry: Entry, index: int) -> dict[str, str]:
    """What a Job and its pods are told, as labels and as annotations."""
    job, entries = layout.job, layout.entries.values()
    name = f"{job.meta.namespace}/{job.name}-{entry.name}-{index}"
    told = {
        "jobset-name": job.name,
        "replicatedjob-name": entry.name,
        "group-name": entry.group,
        "job-index": index,
        "replicatedjob-replicas": len(entry.jobs),
        "job-global-index": entry.first_index + index,
        "global-replicas": sum(len(each.jobs) for each in entries),
        "job-group-index": entry.first_in_group + index,
        "group-replicas": sum(len(each.jobs) for each in entries if each.group == entry.group),
        "job-key": hashlib.sha1(name.encode()).hexdigest(),
        "coordinator": coordinator_address(job.name, layout.spec),
    }
    return {LABEL + key: str(value) for key, value in told.items() if value != ""}


def _leaders(layout: Layout) -> list[Entry]:
    """The entries whose output is the JobSet's own."""
    coordinator = layout.spec.coordinator
    return [layout.entries[coordinator.replicated_job]] if coordinator else layout.decisive


def _ranks_in_a_job(entry: Entry) -> int:
    return entry.template.spec.completions or entry.template.spec.parallelism


def _first_rank(layout: Layout, entry: Entry) -> int:
    """The leaders' pods are counted first, and last those that only prepare for others."""
    entries, leaders = layout.entries.values(), {each.name for each in _leaders(layout)}
    preparing = {name for each in entries for name in each.follows}
    ranked = sorted(entries, key=lambda each: (each.name in preparing, each.name not in leaders))
    before = ranked[: [each.name for each in ranked].index(entry.name)]
    return sum(len(each.jobs) * _ranks_in_a_job(each) for each in before)


def _pod_template(layout: Layout, entry: Entry, index: int) -> tuple[Manifest, Association]:
    job, identity, given = layout.job, _identity(layout, entry, index), entry.template.spec.template
    leads = any(each is entry for each in _leaders(layout))
    template = editable(with_logs_annotation(given) if leads else given, identity, identity)
    spec = template["spec"]
    spec["restartPolicy"] = spec.get("restartPolicy") or "OnFailure"
    if layout.subdomain:
        spec["subdomain"] = layout.subdomain
    for claim, claim_template, _ in _claims(layout):
        if mounts(spec, volume := claim_template["metadata"]["name"]):
            append(spec, "volumes", [{"name": volume, "persistentVolumeClaim": {"claimName": claim}}])
    if _has_own_domain(layout, entry):
        _keep_to_one_domain(template, entry, identity[_JOB_KEY])
    elif entry.topology:
        own_nodes = f"{job.meta.namespace}_{job.name}-{entry.name}-{index}"
        spec["nodeSelector"] = {
            **read(spec.get("nodeSelector", {}), dict),
            ALPHA + "namespaced-job": own_nodes,
        }
        append(
            spec,
            "tolerations",
            [{"key": ALPHA + "no-schedule", "operator": "Exists", "effect": "NoSchedule"}],
        )
    # As a wrapper has it while JobSet's own controller runs, so that such pods keep their slots afterwards.
    key = f"jobset/{job.name}/{_pod_set_name(entry, index)}"
    return gated(in_pod_group(template, job, key), job.children, key)


def _keep_to_one_domain(template: Manifest, entry: Entry, job_key: str) -> None:
    """Within one, and apart from the pods of any other JobSet's Job."""
    annotations, spec = template["metadata"]["annotations"], template["spec"]
    annotations.pop(_TOPOLOGY.replace("required", "preferred"), None)
    annotations[_TOPOLOGY] = entry.topology
    others = [
        {"key": _JOB_KEY, "operator": "Exists"},
        {"key": _JOB_KEY, "operator": "NotIn", "values": [job_key]},
    ]
    term = {
        "topologyKey": entry.topology,
        "labelSelector": {"matchExpressions": others},
        "namespaceSelector": {},
    }
    path = f"{entry.path}.template.spec.template.spec.affinity"
    affinity = read(spec.get("affinity", {}), dict[str, Manifest], path)
    terms = read(at(affinity, ("podAntiAffinity", REQUIRED)) or [], list[Manifest], path)
    spec["affinity"] = {
        **affinity,
        "podAntiAffinity": {**affinity.get("podAntiAffinity", {}), REQUIRED: [*terms, term]},
    }
