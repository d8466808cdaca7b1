"""The RayCluster kind."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Self

import msgspec

from gangline.kinds.ray import api, cluster_status, fault_tolerance, pods
from gangline.kinds.ray.auth import to_dashboard, token_secret
from gangline.kinds.ray.autoscaler import autoscaler_rights
from gangline.kinds.ray.layout import HEAD, MODE_LABEL, Layout, pod_set_name
from gangline.kinds.ray.network_policies import network_policies
from gangline.kinds.ray.services import services
from gangline.kinds.ray.serving import succession
from gangline.kinds.ray.validation import check_cluster
from gangline.lifecycle import node_faults
from gangline.lifecycle.children import keep_current
from gangline.lifecycle.commands import Complete, Evict, NoteFailure, Release, Replace, Step, suspend
from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.model.actions import Effect, PodRequest
from gangline.model.errors import Invalid
from gangline.model.objects import Object, at
from gangline.model.pod_failures import any_failure
from gangline.model.resources import (
    INGRESS,
    JOB,
    NETWORK_POLICY,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    Resource,
)
from gangline.queues.podgroups import GroupPolicy
from gangline.scheduling import Replacement

_STATUS = "/api/cluster_status?format=1"
"""The text of `ray status`. The same as data is empty under Ray's second autoscaler, which is its default."""
_GPUS_USED = re.compile(
    r"^ *(?P<used>\d+\.?\d*)/[\d.]+ GPU(?P<reserved> \(.*placement groups\))?$", re.MULTILINE
)


class RayCluster(JobKind):
    resource = api.RAY_CLUSTER
    definition = api.CLUSTER_DEFINITION
    watches = (SERVICE, INGRESS, JOB, NETWORK_POLICY)
    makes = (SECRET, SERVICE_ACCOUNT, ROLE, ROLE_BINDING)
    suspend_field = ("suspend",)
    has_steady_pod_sets = True

    def __init__(self, of_services: bool = True) -> None:
        self._of_services = of_services

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        cluster = Layout.of(job)
        check_cluster(cluster)
        return list(pods.pod_sets(cluster))

    def step(self, job: Job, gang: Gang) -> Step:
        cluster = Layout.of(job)
        if job.meta.terminating:
            return
        if cluster.spec.suspend:
            yield suspend("spec.suspend")
        elif not gang.granted and (why := succession.why_stopped(job)):
            yield Release(why)
        else:
            yield from _upgrade(cluster, gang)
            yield from _retire_pods(cluster, gang)
        yield from services(cluster)
        yield from keep_current(job, NETWORK_POLICY, network_policies(cluster))
        coming = [each for each in gang.slots() if each.awaits_pod]
        new_head = any(each.spec.pods == cluster.head for each in coming)
        # Made along with pods, so that nobody need watch every Secret. Another operator may have made none.
        if new_head or (gang.record.attempt.adopted and coming):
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

    def activity_request(self, job: Job) -> PodRequest | None:
        cluster = Layout.of(job)
        head = next((each for each in job.pods(cluster.head) if each.ready), None)
        return to_dashboard(cluster, head, _STATUS, PodRequest) if head else None

    def uses_gpus(self, answer: bytes) -> bool | None:
        """Ray's word for it is that a task, an actor or a placement group holds one."""
        with contextlib.suppress(msgspec.DecodeError):
            if line := _GPUS_USED.search(str(at(msgspec.json.decode(answer), ("data", "clusterStatus")))):
                return float(line["used"]) > 0 or bool(line["reserved"])
        return None

    def pod_group(self, job: Object) -> GroupPolicy:
        return GroupPolicy(f"ray-{job.metadata.name}-pg")

    def serves(self, job: Object) -> bool:
        owner = job.metadata.controller
        return api.is_ours(job) and (self._of_services or not (owner and api.RAY_SERVICE.names(owner)))

    def among(self, served: Collection[Resource]) -> Self:
        return type(self)(of_services=api.RAY_SERVICE in served)

    def replaces(self, job: Job) -> Replacement | None:
        return succession.predecessor(job)

    def finishes(self, job: Object) -> bool:
        return False


def _upgrade(cluster: Layout, gang: Gang) -> Step:
    if cluster.spec.upgrade_strategy.type == "Recreate":
        for stamps in (each.pod.metadata.annotations for each in gang.slots(HEAD) if each.pod):
            ours = pods.HASHED_BY.items() <= stamps.items()
            if ours and stamps.get(pods.SPEC_HASH) != pods.spec_hash(cluster.spec):
                yield Evict("Upgrading", "Its spec changed, and its upgradeStrategy is Recreate.")


def _retire_pods(cluster: Layout, gang: Gang) -> Step:
    """Beyond what is replaced in every gang: named workers, and pods whose Ray has ended beside a sidecar."""
    # The head comes first, since its workers end when it does.
    slots = *gang.slots(HEAD), *gang.slots()
    crashed = [slot.pod for slot in slots if slot.pod and not slot.spec.external and ray_has_ended(slot)]
    yield from map(node_faults.failed, crashed[:1])
    # A worker that fails later is replaced, and Ray goes on.
    vital = () if gang.record.first_failure else gang.slots(HEAD) if gang.record.started else slots
    for failure in filter(None, (any_failure(each.pod) for each in vital if each.pod and not each.lost)):
        yield NoteFailure(str(failure))
    for group in cluster.spec.worker_group_specs:
        workers, named = gang.slots(pod_set_name(group)), set(group.scale_strategy.workers_to_delete)
        if named:
            yield Replace([each for each in workers if each.name in named])
        if ended := list(filter(ray_has_ended, workers)):
            yield Replace(ended, failed=True)
    for head in gang.slots(HEAD):
        over = head.lost or ray_has_ended(head)
        provisioned = gang.record.started and cluster.flag("ray.io/disable-provisioned-head-restart")
        # A new head with a submitter beside it would run the job again.
        if over and (provisioned or cluster.job.meta.labels.get(MODE_LABEL) == api.Mode.SIDECAR):
            yield Complete([head])
        elif over and not head.lost:
            yield Replace([head], failed=True)


def ray_has_ended(slot: Slot) -> bool:
    if not (pod := slot.pod) or slot.lost:
        return False
    ray = pod.container(slot.spec.template["spec"]["containers"][0].get("name", ""))
    return pod.ended or (pod.spec.restart_policy == "Never" and ray.state.terminated is not None)
