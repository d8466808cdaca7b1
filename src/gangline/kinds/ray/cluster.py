"""The RayCluster kind."""

from collections.abc import Iterator, Sequence

from gangline.kinds.ray import api, cluster_status, fault_tolerance, pods
from gangline.kinds.ray.auth import token_secret
from gangline.kinds.ray.autoscaler import autoscaler_rights
from gangline.kinds.ray.layout import HEAD, MODE_LABEL, Layout, role_name
from gangline.kinds.ray.services import services
from gangline.kinds.ray.validation import check_cluster
from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.podgroups import GroupPolicy
from gangline.model.actions import Effect
from gangline.model.errors import Invalid
from gangline.model.objects import Object
from gangline.model.resources import INGRESS, JOB, ROLE, ROLE_BINDING, SECRET, SERVICE, SERVICE_ACCOUNT


class RayCluster(Kind):
    resource = api.RAY_CLUSTER
    definition = api.CLUSTER_DEFINITION
    watches = (SERVICE, INGRESS, JOB)
    makes = (SECRET, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)
    suspend_field = ("suspend",)

    def roles(self, job: Job) -> Sequence[PodSetSpec]:
        cluster = Layout.of(job)
        check_cluster(cluster)
        return list(pods.roles(cluster))

    def step(self, job: Job, gang: Gang) -> Iterator[Effect]:
        cluster = Layout.of(job)
        if job.meta.terminating:
            return
        if cluster.spec.suspend:
            gang.suspend("spec.suspend")
        _upgrade(cluster, gang)
        _retire_pods(cluster, gang)
        yield from services(cluster)
        coming = [each for each in gang.members() if each.slot.serial and not each.pod and not each.lost]
        new_head = any(each.need.role.members == cluster.head for each in coming)
        # Made along with pods, so that nobody need watch every Secret. Another operator may have made none.
        if new_head or (gang.adopted and any(each.need.role.maker for each in coming)):
            yield from token_secret(cluster)
        if new_head and cluster.spec.enable_in_tree_autoscaling:
            yield from autoscaler_rights(cluster)
        if cluster.fault_tolerant and gang.granted:
            yield from job.hold_deletion(fault_tolerance.FINALIZER, True)
        yield from job.report(cluster_status.observed(cluster, gang), headlines=("state", "reason"))

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        yield from job.report(cluster_status.rejected(job, error))

    def finalize(self, job: Job) -> Iterator[Effect]:
        if fault_tolerance.FINALIZER in job.meta.finalizers:
            try:
                check_cluster(cluster := Layout.of(job))
                yield from fault_tolerance.clean_up(cluster)
            except Invalid:
                yield from job.hold_deletion(fault_tolerance.FINALIZER, False)

    def pod_group(self, job: Object) -> GroupPolicy:
        return GroupPolicy(f"ray-{job.metadata.name}-pg")

    def serves(self, job: Object) -> bool:
        owner = job.metadata.controller
        return job.spec(dict).get("managedBy", api.OPERATOR) == api.OPERATOR and not (
            owner and owner.kind == "RayService"
        )

    def finishes(self, job: Object) -> bool:
        return False


def _upgrade(cluster: Layout, gang: Gang) -> None:
    if cluster.spec.upgrade_strategy.type == "Recreate":
        for head in filter(None, (each.pod for each in gang.members(HEAD))):
            stamps = head.metadata.annotations
            if pods.HASHED_BY.items() <= stamps.items() and stamps.get(pods.SPEC_HASH) != pods.spec_hash(
                cluster
            ):
                gang.take_back("Upgrading", "Its spec changed, and its upgradeStrategy is Recreate.")


def _retire_pods(cluster: Layout, gang: Gang) -> None:
    """Beyond what every gang mends: workers that are named, and pods whose Ray has ended beside a sidecar."""
    for group in cluster.spec.worker_group_specs:
        named = set(group.scale_strategy.workers_to_delete)
        for worker in gang.members(role_name(group)):
            if worker.name in named:
                gang.replace(worker)
            elif ray_has_ended(worker):
                gang.replace(worker, failed=True)
    for head in gang.members(HEAD):
        over = head.lost or ray_has_ended(head)
        provisioned = gang.record.whole and cluster.flag("ray.io/disable-provisioned-head-restart")
        # A new head with a submitter beside it would run the job again.
        if over and (provisioned or cluster.job.meta.labels.get(MODE_LABEL) == api.Mode.SIDECAR):
            gang.complete(head)
        elif over and not head.lost:
            gang.replace(head, failed=True)


def ray_has_ended(member: Slot) -> bool:
    if not (pod := member.pod) or member.lost:
        return False
    ray = pod.container(member.need.role.template["spec"]["containers"][0].get("name", ""))
    return pod.ended or (pod.spec.restart_policy == "Never" and ray.state.terminated is not None)
