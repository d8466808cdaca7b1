"""The NetworkPolicies that a cluster's `networkPolicy` comes to."""

from gangline.kinds.ray.api import RAY_JOB, Mode, NetworkRules
from gangline.kinds.ray.layout import CLUSTER_LABEL, MODE_LABEL, ORIGIN_KIND_LABEL, ORIGIN_NAME_LABEL, Layout
from gangline.model.association import JOB_LABEL, Association
from gangline.model.names import CONTROLLER_LABELS, CONTROLLER_NAMESPACE
from gangline.model.objects import Manifest

_CONTROLLER = {
    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": CONTROLLER_NAMESPACE}},
    "podSelector": {"matchLabels": CONTROLLER_LABELS},
}


def network_policies(cluster: Layout) -> dict[str, Manifest]:
    """By name. Each lets the cluster's pods reach each other, and then has the user's rules."""
    if not (given := cluster.spec.network_policy):
        return {}
    name, own = cluster.job.name, [{"podSelector": {"matchLabels": {CLUSTER_LABEL: cluster.job.name}}}]

    def policy(pods: Association, rules: NetworkRules, *more: Manifest) -> Manifest:
        ways = {
            "Ingress": [{"from": own}, *more, *rules.ingress_rules],
            "Egress": [{"to": own}, *rules.egress_rules],
        }
        spec: Manifest = {"podSelector": {"matchLabels": pods.labels}, "policyTypes": given.restricted}
        spec |= {way.lower(): ways[way] for way in given.restricted}
        return {"metadata": {"labels": cluster.all_pods.labels}, "spec": spec}

    of_groups = {each.group_name: each for each in given.worker_groups}
    policies = {f"{name}-head": policy(cluster.head, given.head, *_callers(cluster))}
    for group in (each.group_name for each in cluster.spec.worker_group_specs):
        policies[f"{name}-workers-{group}"] = policy(cluster.group(group), of_groups.get(group, given.worker))
    return policies


def _callers(cluster: Layout) -> list[Manifest]:
    """The controller, which follows jobs and configures Serve, and a RayJob's submitter."""
    labels, dashboard = cluster.job.meta.labels, [{"protocol": "TCP", "port": cluster.dashboard_port}]
    proxy = [{"protocol": "TCP", "port": cluster.serve_port()}] * cluster.of_a_service
    rules: list[Manifest] = [{"from": [_CONTROLLER], "ports": dashboard + proxy}]
    if (labels.get(ORIGIN_KIND_LABEL), labels.get(MODE_LABEL)) == (RAY_JOB.kind, Mode.SUBMITTER):
        submitter = {
            "batch.kubernetes.io/job-name": labels.get(ORIGIN_NAME_LABEL),
            JOB_LABEL: cluster.job.root,
        }
        rules.append({"from": [{"podSelector": {"matchLabels": submitter}}], "ports": dashboard})
    return rules
