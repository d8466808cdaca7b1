"""What upstream's webhook would refuse of a JobSet, and what Gangline does not support."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from gangline.kinds.builtin.table import JobSpec
from gangline.kinds.jobset.api import ALPHA, FailurePolicy, ReplicatedJob, Spec
from gangline.lifecycle.demand import MAX_POD_SETS, MAX_PODS
from gangline.model.errors import Invalid, require, suggestion, under
from gangline.model.objects import Manifest, Wire, at, encoded, read
from gangline.model.pod_specs import ClaimSpec, TemplateMeta
from gangline.model.pods import Named
from gangline.model.selectors import Labels, is_label_key, is_label_value
from gangline.model.templates import check_template

EXCLUSIVE = ALPHA + "exclusive-topology"
JOBS_AT_ONCE = MAX_POD_SETS
"""How many Jobs one decision may work out, so that it stays short. Their being made brings on the next."""
_BYTES_AT_ONCE = 4 * 2**20
_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_RULE_NAME = re.compile(r"[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?")
_REASONS = (
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
)
_MOST_PATTERNS = 64
_MOST_CLAIMS = 50
_PATTERN_BYTES = 2**17


class _IndexedSpec(JobSpec, frozen=True):
    completion_mode: str = "Indexed"


class JobTemplate(Wire, frozen=True):
    metadata: TemplateMeta = TemplateMeta()
    spec: _IndexedSpec = _IndexedSpec()


class _ClaimMeta(TemplateMeta, frozen=True):
    name: str = ""
    namespace: str = ""


class ClaimTemplate(Wire, frozen=True):
    metadata: _ClaimMeta = _ClaimMeta()
    spec: ClaimSpec = ClaimSpec()


def check(name: str, annotations: Labels, spec: Spec) -> list[JobTemplate]:
    """Returns each entry's template, typed."""
    entries, path = spec.replicated_jobs, "spec.replicatedJobs"
    require(
        len(entries) <= MAX_POD_SETS, path, f"has {len(entries):,} entries, and the limit is {MAX_POD_SETS}"
    )
    templates = [_entry(name, spec, index) for index in range(len(entries))]
    jobs = sum(each.replicas for each in entries)
    require(jobs, path, "needs at least one Job")
    require(jobs <= MAX_PODS, path, f"makes {jobs:,} Jobs, and the limit is {MAX_PODS:,}")
    _check_size(entries)
    _check_exclusive(annotations, "metadata")
    names = [each.name for each in entries]
    targets = spec.success_policy.target_replicated_jobs
    _check_targets(targets, names, "spec.successPolicy")
    decisive = sum(each.replicas for each in entries if each.name in (targets or names))
    require(
        decisive, "spec.successPolicy.targetReplicatedJobs", "these have no Jobs, so it could never succeed"
    )
    _check_failure_policy(spec.failure_policy or FailurePolicy(), names)
    subdomain = spec.network.subdomain
    require(not subdomain or _LABEL.fullmatch(subdomain), "spec.network.subdomain", "cannot name a Service")
    require(
        (spec.ttl_seconds_after_finished or 0) >= 0, "spec.ttlSecondsAfterFinished", "must not be negative"
    )
    _check_coordinator(name, spec, templates)
    _check_claims(spec, templates)
    return templates


@lru_cache(_MOST_PATTERNS * 4)
def pattern(text: str) -> Any:
    """RE2 has upstream's syntax and, unlike `re`, cannot be made to take for ever."""
    import re2  # Few JobSets need it.

    options = re2.Options()
    options.log_errors, options.max_mem = False, _PATTERN_BYTES
    try:
        return re2.compile(text, options)
    except re2.error as error:
        raise Invalid(
            "", f"is no regular expression: {error.args[0].decode(errors='replace')[:100]}"
        ) from None


def mounts(pod_spec: Manifest, volume: str) -> bool:
    containers = (*pod_spec.get("initContainers", ()), *pod_spec["containers"])
    return any(mount.get("name") == volume for each in containers for mount in each.get("volumeMounts") or ())


def coordinator_address(name: str, spec: Spec) -> str:
    if not (pod := spec.coordinator):
        return ""
    return f"{name}-{pod.replicated_job}-{pod.job_index}-{pod.pod_index}.{spec.network.subdomain or name}"


def _entry(job_set: str, spec: Spec, index: int) -> JobTemplate:
    entry, path = spec.replicated_jobs[index], f"spec.replicatedJobs[{index}]"
    earlier = [each.name for each in spec.replicated_jobs[:index]]
    require(entry.name not in earlier, f"{path}.name", f"{entry.name} is given twice")
    require(entry.replicas >= 0, f"{path}.replicas", "must not be negative")
    require(
        _LABEL.fullmatch(entry.group_name),
        f"{path}.groupName",
        "must be lower-case letters, digits and dashes",
    )
    template = read(entry.template, JobTemplate, f"{path}.template")
    job, inner = template.spec, f"{path}.template.spec"
    check_template(job.template, f"{inner}.template")
    _check_exclusive(template.metadata.annotations, f"{path}.template.metadata")
    require(min(job.parallelism, job.completions or 0) >= 0, inner, "its counts must not be negative")
    indexed = job.completion_mode == "Indexed"
    counted = job.completions is not None or at(entry.template, ("spec", "parallelism")) is None
    require(
        counted or not indexed, f"{inner}.completions", "must be given, unless completionMode is NonIndexed"
    )
    require(
        job.managed_by == JobSpec().managed_by,
        f"{inner}.managedBy",
        "only Kubernetes can run a JobSet's Jobs",
    )
    longest = f"{job_set}-{entry.name}-{max(entry.replicas - 1, 0)}"
    longest += f"-{max((job.completions or 1) - 1, 0)}-xxxxx" * (
        indexed and spec.network.enable_dns_hostnames
    )
    problem = "which must begin with a letter, and be at most 63 lower-case letters, digits and dashes"
    require(_LABEL.fullmatch(longest), f"{path}.name", f"makes the name {longest[:200]}, {problem}")
    _check_dependencies(entry, earlier, spec, f"{path}.dependsOn")
    return template


def _check_size(entries: Sequence[ReplicatedJob]) -> None:
    sizes = sorted(((len(encoded(each.template)), each.replicas) for each in entries), reverse=True)
    largest = islice((size for size, replicas in sizes for _ in range(replicas)), JOBS_AT_ONCE)
    problem = f"its {JOBS_AT_ONCE} largest Jobs may take {_BYTES_AT_ONCE // 2**20} MiB together"
    require(sum(largest) <= _BYTES_AT_ONCE, "spec.replicatedJobs", f"{problem}; shorten their templates")


def _check_dependencies(entry: ReplicatedJob, earlier: list[str], spec: Spec, path: str) -> None:
    in_order = spec.startup_policy.startup_policy_order == "InOrder"
    require(not (entry.depends_on and in_order), path, "cannot be used with startupPolicyOrder: InOrder")
    require(len(entry.depends_on) <= 5, path, "may name at most 5 entries")
    for name in (each.name[:63] for each in entry.depends_on if each.name not in earlier):
        raise Invalid(path, f"{name} is not an earlier entry{suggestion(name, earlier)}")


def _check_exclusive(annotations: Labels, path: str) -> None:
    if (key := annotations.get(EXCLUSIVE)) is not None and not is_label_key(key):
        raise Invalid(f'{path}.annotations["{EXCLUSIVE}"]', f"{key[:100]!r} is not a node label's key")


def _check_targets(
    targets: Iterable[str], names: list[str], path: str, field: str = "targetReplicatedJobs"
) -> None:
    for name in (each[:63] for each in targets if each not in names):
        raise Invalid(f"{path}.{field}", f"there is no entry {name}{suggestion(name, names)}")


def _check_failure_policy(policy: FailurePolicy, names: list[str]) -> None:
    path, seen = "spec.failurePolicy", set()
    require(
        policy.restart_strategy != "InPlaceRestart",
        f"{path}.restartStrategy",
        "InPlaceRestart is not supported",
    )
    patterns = len(policy.rules) + sum(len(each.on_job_failure_message_patterns) for each in policy.rules)
    require(patterns <= _MOST_PATTERNS, f"{path}.rules", f"has more than {_MOST_PATTERNS} rules and patterns")
    for index, rule in enumerate(policy.rules):
        at_rule, name = f"{path}.rules[{index}]", rule.name or f"failurePolicyRule{index}"
        require(
            "JobSet" in rule.action,
            f"{at_rule}.action",
            f"{rule.action} is not supported; restart the JobSet",
        )
        require(_RULE_NAME.fullmatch(name), f"{at_rule}.name", "may have only letters, digits and _ , :")
        require(name not in seen, f"{at_rule}.name", f"{name} is given twice")
        seen.add(name)
        _check_targets(rule.target_replicated_jobs, names, at_rule)
        for reason in (each[:63] for each in rule.on_job_failure_reasons if each not in _REASONS):
            raise Invalid(f"{at_rule}.onJobFailureReasons", f"{reason} is not one of {', '.join(_REASONS)}")
        for number, text in enumerate(rule.on_job_failure_message_patterns):
            with under(f"{at_rule}.onJobFailureMessagePatterns[{number}]"):
                pattern(text)


def _check_coordinator(name: str, spec: Spec, templates: list[JobTemplate]) -> None:
    if not (pod := spec.coordinator):
        return
    names, path = [each.name for each in spec.replicated_jobs], "spec.coordinator"
    _check_targets([pod.replicated_job], names, path, "replicatedJob")
    index = names.index(pod.replicated_job)
    jobs, job = spec.replicated_jobs[index].replicas, templates[index].spec
    require(0 <= pod.job_index < jobs, f"{path}.jobIndex", f"must be below the entry's {jobs} replicas")
    counted = job.completion_mode == "Indexed" and job.completions is not None
    require(counted, f"{path}.replicatedJob", "its Jobs must be Indexed, and give completions")
    pods = job.completions or 0
    require(0 <= pod.pod_index < pods, f"{path}.podIndex", f"must be below the Job's {pods} completions")
    address = coordinator_address(name, spec)
    require(is_label_value(address), path, f"its address, {address}, is too long for a label")


def _check_claims(spec: Spec, templates: list[JobTemplate]) -> None:
    seen, pods = set[str](), [each.spec.template["spec"] for each in templates]
    for number, policy in enumerate(spec.volume_claim_policies):
        for index, given in enumerate(policy.templates):
            path = f"spec.volumeClaimPolicies[{number}].templates[{index}]"
            meta = read(given, ClaimTemplate, path).metadata
            require(len(seen) < _MOST_CLAIMS, path, f"a JobSet may make at most {_MOST_CLAIMS} claims")
            require(meta.name not in seen, f"{path}.metadata.name", f"{meta.name} is given twice")
            require(not meta.namespace, f"{path}.metadata.namespace", "must be left out")
            seen.add(meta.name)
            users = [each for each in pods if mounts(each, meta.name)]
            require(users, f"{path}.metadata.name", f"no container mounts a volume {meta.name[:63]!r}")
            volumes = (volume for each in users for volume in each.get("volumes") or ())
            clash = any(read(each, Named).name == meta.name for each in volumes)
            require(not clash, f"{path}.metadata.name", f"a pod template has its own volume {meta.name}")
