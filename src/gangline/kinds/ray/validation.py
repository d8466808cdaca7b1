"""What is refused in a RayCluster or a RayJob, each with the path of the field."""

import re
from collections.abc import Iterator

from gangline.kinds.ray.api import Deletion, Group, JobSpec, Mode, WorkerGroup
from gangline.kinds.ray.autoscaler import misses_the_head
from gangline.kinds.ray.layout import CLUSTER_LABEL, V2_VARIABLE, Layout
from gangline.model.errors import Invalid, suggestion
from gangline.model.names import check_name
from gangline.model.objects import Manifest, Wire, read
from gangline.model.pods import Named, Port
from gangline.model.quantities import amounts
from gangline.model.selectors import Labels, is_label_key, is_label_value
from gangline.model.templates import check_template, variables_of

Rules = Iterator[tuple[object, str, str]]
"""Whether a rule is broken, where, and what to say."""

_SIZE_PARAMETERS = {"num-cpus", "num-gpus", "memory", "resources"}


class _ServiceMeta(Named, frozen=True):
    labels: Labels = {}
    annotations: Labels = {}


class _ServiceSpec(Wire, frozen=True):
    ports: tuple[Port, ...] = ()


class ServiceTemplate(Wire, frozen=True):
    metadata: _ServiceMeta = _ServiceMeta()
    spec: _ServiceSpec = _ServiceSpec()


def check_cluster(cluster: Layout) -> None:
    check_name(cluster.job.name, longest=53)
    names = set()
    for path, group in cluster.groups():
        check_template(group.template, f"{path}.template")
        enforce(_group_rules(group), path)
        if isinstance(group, WorkerGroup):
            enforce(_worker_rules(cluster, group, repeated=group.group_name in names), path)
            names.add(group.group_name)
    read(
        cluster.spec.head_group_spec.head_service or {},
        ServiceTemplate,
        f"{cluster.path}.headGroupSpec.headService",
    )
    for rules in (_autoscaler_rules, _fault_tolerance_rules, _security_rules, _network_rules):
        enforce(rules(cluster), cluster.path)


def ignored_fields(cluster: Layout) -> list[str]:
    """What a cluster asks for that Gangline does not do, although the cluster runs."""
    ignored = []
    if cluster.spec.history_server_options is not None:
        ignored.append(f"{cluster.path}.historyServerOptions: no collector is added")
    if "ray.io/ippr" in cluster.job.meta.annotations:
        ignored.append("annotation ray.io/ippr: pods are not resized in place")
    if misses_the_head(cluster):
        ignored.append("rayStartParams.port: before Ray 2.60 the autoscaler looks for the head on port 6379")
    if cluster.at_least(2, 46) is False:
        ignored.append(f"{cluster.path}.rayVersion: the oldest that is supported is 2.46")
    return ignored


def check_job(name: str, spec: JobSpec) -> None:
    check_name(name, longest=47)
    if spec.submitter_pod_template is not None:
        check_template(spec.submitter_pod_template, "spec.submitterPodTemplate")
    for rules in (_job_rules, _mode_rules, _deletion_rules):
        enforce(rules(spec), "spec")


def enforce(rules: Rules, parent: str) -> None:
    for broken, path, problem in rules:
        if broken:
            raise Invalid(path, problem).under(parent)


def _group_rules(group: Group) -> Rules:
    both = sorted(_SIZE_PARAMETERS & group.ray_start_params.keys())
    yield group.resources and both, "resources", f"cannot stand beside rayStartParams {', '.join(both)}"
    yield "labels" in group.ray_start_params, "rayStartParams.labels", "give them in the group's own `labels`"
    for key, value in group.labels.items():
        yield (
            not (is_label_key(key) and is_label_value(value)),
            f"labels.{key}",
            f"{key}={value} is not a label",
        )
    try:
        amounts(group.resources)
    except Invalid as error:
        yield True, f"resources.{error.path}", error.problem


def _worker_rules(cluster: Layout, group: WorkerGroup, repeated: bool) -> Rules:
    name = group.group_name
    usable = is_label_value(name) and re.fullmatch(r"[a-z0-9]+([-]+[a-z0-9]+|\.[a-z0-9]+)*", name.lower())
    yield not usable, "groupName", f"{name!r} must be at most 63 letters, digits and -, since it names pods"
    yield repeated, "groupName", f"two groups are named {name}"
    yield group.min_replicas < 0, "minReplicas", "must not be negative"
    yield (
        group.max_replicas < group.min_replicas,
        "maxReplicas",
        f"is below minReplicas, {group.min_replicas}",
    )
    yield group.num_of_hosts < 1, "numOfHosts", "must be at least 1"
    yield (group.idle_timeout_seconds or 0) < 0, "idleTimeoutSeconds", "must not be negative"
    needs_v2 = "needs autoscalerOptions.version: v2"
    yield group.idle_timeout_seconds is not None and not cluster.autoscaler_v2, "idleTimeoutSeconds", needs_v2
    too_old = not cluster.autoscaler_v2 or cluster.at_least(2, 56) is False
    yield group.priority and too_old, "priority", f"{needs_v2} and Ray 2.56"
    autoscaled = cluster.spec.enable_in_tree_autoscaling
    yield group.suspend and autoscaled, "suspend", "a group cannot be suspended while the cluster autoscales"


def _autoscaler_rules(cluster: Layout) -> Rules:
    options, autoscaled = cluster.spec.autoscaler_options, cluster.spec.enable_in_tree_autoscaling
    variable = V2_VARIABLE in variables_of(cluster.head_container)
    yield options.version and variable, "autoscalerOptions.version", f"cannot stand beside {V2_VARIABLE}"
    yield (
        variable and cluster.autoscaler_v2 and not autoscaled,
        "enableInTreeAutoscaling",
        f"{V2_VARIABLE} needs it",
    )
    names = [each.get("name") for each in options.env]
    yield not all(isinstance(each, str) for each in names), "autoscalerOptions.env", "each entry needs a name"
    reserved = "KUBERAY_GEN_AUTOSCALER_START_CMD"
    yield reserved in names, "autoscalerOptions.env", f"{reserved} is set by Gangline"
    for path, group in cluster.groups() if autoscaled and options.version == "v2" else ():
        policy = group.template["spec"].get("restartPolicy")
        where = f"{path.removeprefix(cluster.path + '.')}.template.spec.restartPolicy"
        yield policy not in (None, "Never"), where, "must be Never with autoscaler v2"


def _fault_tolerance_rules(cluster: Layout) -> Rules:
    options, head = cluster.spec.gcs_fault_tolerance_options, cluster.spec.head_group_spec
    variables, field = variables_of(cluster.head_container), "gcsFaultToleranceOptions"
    yield "RAY_REDIS_ADDRESS" in variables and not cluster.fault_tolerant, field, "RAY_REDIS_ADDRESS needs it"
    named = "redis-username" in head.ray_start_params or "REDIS_USERNAME" in variables
    yield named, f"{field}.redisUsername", "is the only place for a Redis user name"
    if options is None:
        return
    yield options.backend != "redis" or options.storage, f"{field}.backend", "only redis is supported"
    yield not options.redis_address, f"{field}.redisAddress", "is required"
    given = {*cluster.job.meta.annotations, *head.ray_start_params, *variables}
    older = ("ray.io/ft-enabled", "ray.io/external-storage-namespace", "redis-password", "REDIS_PASSWORD")
    for name in (*older, "RAY_REDIS_ADDRESS"):
        yield name in given, field, f"cannot stand beside {name}, the older way to say it"


def _security_rules(cluster: Layout) -> Rules:
    # Running without a protection that was asked for would be worse than not running.
    spec = cluster.spec
    yield spec.tls_options.enabled, "tlsOptions", "is not supported; set Ray's RAY_USE_TLS variables yourself"
    if auth := spec.auth_options:
        yield auth.mode == "token" and cluster.at_least(2, 52) is False, "authOptions.mode", "needs Ray 2.52"
        if auth.kubernetes_tokens:
            field = "authOptions.enableK8sTokenAuth"
            yield cluster.at_least(2, 55) is False, field, "needs Ray 2.55"
            yield auth.mode != "token" or auth.secret_name, field, "needs mode: token, and no secretName"


def _network_rules(cluster: Layout) -> Rules:
    if not (policy := cluster.spec.network_policy):
        return
    groups = [each.group_name for each in cluster.spec.worker_group_specs]
    for index, name in enumerate(groups):
        problem = "must be lower-case letters, digits and -, since it names a NetworkPolicy"
        yield not re.fullmatch(r"[-a-z0-9]+", name), f"workerGroupSpecs[{index}].groupName", problem
    parts = {"head": policy.head, "worker": policy.worker}
    for index, each in enumerate(policy.worker_groups):
        parts[path := f"workerGroups[{index}]"] = each
        where, name = f"networkPolicy.{path}.groupName", each.group_name
        yield name not in groups, where, f"there is no group {name}{suggestion(name, groups)}"
        yield any(e.group_name == name for e in policy.worker_groups[:index]), where, f"{name} is given twice"
    for path, rules in parts.items():
        for way, given in ("Ingress", rules.ingress_rules), ("Egress", rules.egress_rules):
            problem = f"would have no effect, since mode {policy.mode} allows all {way.lower()}"
            yield given and way not in policy.restricted, f"networkPolicy.{path}.{way.lower()}Rules", problem


def _job_rules(spec: JobSpec) -> Rules:
    cluster, selector = spec.ray_cluster_spec, spec.cluster_selector
    yield not cluster and not selector, "rayClusterSpec", "give either this or clusterSelector"
    yield (
        selector and not selector.get(CLUSTER_LABEL),
        "clusterSelector",
        f"must name a cluster as {CLUSTER_LABEL}",
    )
    yield selector and spec.suspend, "suspend", "a job on an existing cluster cannot be suspended"
    yield selector and spec.backoff_limit, "backoffLimit", "a job on an existing cluster cannot be retried"
    yield spec.backoff_limit < 0, "backoffLimit", "must not be negative"
    yield spec.ttl_seconds_after_finished < 0, "ttlSecondsAfterFinished", "must not be negative"
    deadline = spec.active_deadline_seconds
    yield deadline is not None and deadline <= 0, "activeDeadlineSeconds", "must be above 0"
    if cluster and not selector:
        yield cluster.suspend, "rayClusterSpec.suspend", "suspend the job instead, with spec.suspend"
        yield (
            cluster.upgrade_strategy.type != "None",
            "rayClusterSpec.upgradeStrategy",
            "a job's cluster is never upgraded",
        )
        kubernetes_tokens = cluster.auth_options and cluster.auth_options.kubernetes_tokens
        yield kubernetes_tokens, "rayClusterSpec.authOptions.enableK8sTokenAuth", "works only in a RayCluster"


def _mode_rules(spec: JobSpec) -> Rules:
    mode, own = spec.submission_mode, _own_submitter(spec.submitter_pod_template)
    submits = mode is not Mode.INTERACTIVE and not (mode is Mode.SUBMITTER and own)
    yield submits and not spec.entrypoint.strip(), "entrypoint", "is required"
    yield (
        mode is Mode.INTERACTIVE and spec.backoff_limit,
        "backoffLimit",
        f"a job in {mode} cannot be retried",
    )
    if mode is Mode.SUBMITTER:
        policy = spec.submitter_pod_template and spec.submitter_pod_template["spec"].get("restartPolicy")
        path = "submitterPodTemplate.spec.restartPolicy"
        yield policy not in (None, "Never", "OnFailure"), path, "must be Never or OnFailure"
        retries = spec.submitter_config.backoff_limit if spec.submitter_config else 0
        yield retries < 0, "submitterConfig.backoffLimit", "must not be negative"
    if mode is Mode.SIDECAR:
        yield spec.cluster_selector, "clusterSelector", f"cannot be used in {mode}"
        yield spec.submitter_pod_template, "submitterPodTemplate", f"cannot be used in {mode}"
        yield spec.submitter_config, "submitterConfig", f"cannot be used in {mode}"
        if cluster := spec.ray_cluster_spec:
            path = "rayClusterSpec.headGroupSpec.template"
            check_template(cluster.head_group_spec.template, f"spec.{path}")
            policy = cluster.head_group_spec.template["spec"].get("restartPolicy")
            yield policy not in (None, "Never"), f"{path}.spec.restartPolicy", f"must be Never in {mode}"


def _own_submitter(template: Manifest | None) -> bool:
    return bool(template and template["spec"]["containers"][0].get("command"))


def _deletion_rules(spec: JobSpec) -> Rules:
    strategy, shutdown = spec.deletion_strategy, spec.shutdown_after_job_finishes
    rules, pair = strategy.deletion_rules, [strategy.on_success.policy, strategy.on_failure.policy]
    unused = spec.ttl_seconds_after_finished and not shutdown and not any(pair)
    yield unused, "ttlSecondsAfterFinished", "needs shutdownAfterJobFinishes: true"
    field = "deletionStrategy"
    yield (
        rules and (shutdown or any(pair)),
        f"{field}.deletionRules",
        "replace shutdownAfterJobFinishes, onSuccess and onFailure",
    )
    yield any(pair) and not all(pair), field, "needs a policy in both onSuccess and onFailure"
    yield shutdown and Deletion.NONE in pair, field, "DeleteNone contradicts shutdownAfterJobFinishes"
    policies = {*pair, *(rule.policy for rule in rules)}
    autoscaled = spec.ray_cluster_spec and spec.ray_cluster_spec.enable_in_tree_autoscaling
    yield autoscaled and Deletion.WORKERS in policies, field, "DeleteWorkers cannot be used with autoscaling"
    theirs = policies & {Deletion.WORKERS, Deletion.CLUSTER}
    yield spec.cluster_selector and theirs, field, "cannot delete from a cluster that clusterSelector names"
    strength = list(Deletion).index
    for index, rule in enumerate(rules):
        path, when = f"{field}.deletionRules[{index}]", rule.condition
        one = bool(when.job_status) != bool(when.job_deployment_status)
        yield not one, f"{path}.condition", "needs exactly one of jobStatus and jobDeploymentStatus"
        alike = [each for each in rules if each is not rule and each.condition.job_status == when.job_status]
        yield any(each.policy is rule.policy for each in alike), path, "is given twice"
        stronger = (
            each for each in alike if strength(each.policy) < strength(rule.policy) < strength(Deletion.NONE)
        )
        late = any(each.condition.ttl_seconds < when.ttl_seconds for each in stronger)
        yield late, f"{path}.condition.ttlSeconds", "is later than a rule that deletes more"
