"""The RayService kind."""

from collections.abc import Generator, Iterator

from gangline.kinds.ray.api import RAY_CLUSTER, RAY_SERVICE, is_ours
from gangline.kinds.ray.serving import api, clusters, serve, status, traffic, upgrades
from gangline.kinds.ray.serving.api import ServiceStatus
from gangline.kinds.ray.serving.health import Health
from gangline.kinds.ray.serving.serve import Config
from gangline.kinds.ray.serving.service import Cluster, Service
from gangline.kinds.ray.serving.status import READY, STALLED, SUSPENDED, SUSPENDING, TIMED_OUT
from gangline.kinds.ray.serving.validation import ABOUT_TRAFFIC, check_service, initializing_timeout
from gangline.kinds.timers import passed
from gangline.lifecycle.adoption import end_kueues_grant
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import PodlessKind
from gangline.model.actions import Create, Effect, Update
from gangline.model.durations import spelt_out
from gangline.model.errors import Invalid
from gangline.model.keys import is_suspended
from gangline.model.objects import Object
from gangline.model.resources import SERVICE
from gangline.model.rivals import KUBERAY

_KUBERAYS_FINALIZER = "ray.io/rayservice-finalizer"


class RayService(PodlessKind):
    resource = RAY_SERVICE
    needs = RAY_CLUSTER
    definition = api.DEFINITION
    watches = (RAY_CLUSTER, SERVICE, api.GATEWAY, api.HTTP_ROUTE)
    suspend_field = ("suspend",)
    left_to = KUBERAY

    def reconcile(self, job: Job) -> Iterator[Effect]:
        service = Service(job)
        if all(each.record for each in service.clusters.values()):
            yield from end_kueues_grant(job)
        if service.spec.suspend or is_suspended(job.meta) or service.status.said(SUSPENDING).holds:
            yield from self._suspend(job, service.status)
        elif (ready := service.status.said(READY)).reason == TIMED_OUT:
            yield from job.remove(RAY_CLUSTER)
            yield from _give_up(job, ready.message)
        else:
            yield from _serve(service)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        stored = job.object.status(ServiceStatus)
        conditions = [(READY, False, status.INVALID, str(error)), (STALLED, True, status.INVALID, str(error))]
        return status.report(job, conditions, stored)

    def finalize(self, job: Job) -> Iterator[Effect]:
        yield from job.hold_deletion(_KUBERAYS_FINALIZER, False)

    def first_job(self, job: Job) -> Create:
        check_service(service := Service(job))
        return clusters.new_cluster(service, f"{job.name}-trial")

    def serves(self, job: Object) -> bool:
        return is_ours(job)

    def finishes(self, job: Object) -> bool:
        return False

    def _suspend(self, job: Job, stored: ServiceStatus) -> Iterator[Effect]:
        """It is stored as begun before anything is deleted, and is then finished even if it is called off."""
        message = "It is suspended: set spec.suspend to false to start it."
        begun = stored.said(SUSPENDING).holds or stored.said(SUSPENDED).holds
        if begun:
            yield from (each for resource in self.watches for each in job.remove(resource))
        if begun and not any(map(job.owned, self.watches)):
            done = "SuspendComplete"
            conditions = [
                *status.halted(done, message),
                (SUSPENDING, False, done, ""),
                (SUSPENDED, True, done, ""),
            ]
        else:
            reason = "SuspendInProgress" if begun else "SuspendRequested"
            conditions = [*status.halted("SuspendInProgress", message), (SUSPENDING, True, reason, "")]
        yield from status.report(job, conditions)


def _serve(service: Service) -> Iterator[Effect]:
    """A spec that is wrong changes no cluster, but those that there are serve on."""
    try:
        check_service(service)
        problem = None
    except Invalid as error:
        problem = error
    # 1. Each cluster runs its config.
    health: dict[str, Health] = {}
    for cluster in filter(None, (service.active, service.pending)):
        health[cluster.name] = yield from serve.sync_config(
            cluster, _config_for(service, cluster, not problem)
        )
        yield from serve.label_head(cluster, service.spec.exclude_head, health[cluster.name])
    # 2. Requests go where the stored status says, and clusters that it does not name are retired.
    routed = False
    if not problem or not problem.path.startswith(ABOUT_TRAFFIC):
        yield from (writes := list(traffic.route(service)))
        outdated = any(not (isinstance(each, Update) and each.can_wait) for each in writes)
        routed = not outdated and not traffic.why_closed(service)
    yield from clusters.retire(service, routed)
    if problem:
        yield from status.observed(service, health, problem)
        return
    # 3. The next step of an upgrade is stored, for the next decision to act on.
    if message := (yield from _timed_out(service)):
        yield from _give_up(service.job, message)
        return
    active, pending = yield from upgrades.next_sides(service, health, routed)
    for cluster in filter(None, (service.active, service.pending)):
        yield from clusters.update_in_place(service, cluster)
    if pending.name == service.status.pending.name != "" and not service.pending:
        yield clusters.new_cluster(service, pending.name)
    yield from status.observed(service.with_sides(active, pending), health, None)


def _config_for(service: Service, cluster: Cluster, is_valid: bool) -> Config | None:
    """The spec's config is for the cluster that the spec describes. Another keeps the one that it has."""
    capacity = service.capacity_of(cluster)
    if is_valid and (service.describes(cluster) or (cluster is service.active and not service.upgrades)):
        return Config(serve.config_in(service.spec.serve_config), capacity)
    stored = serve.stored_config(cluster)
    return stored and Config(stored.config, capacity)


def _timed_out(service: Service) -> Generator[Effect, None, str]:
    """The time counts from the grant: that in a queue is not the service's own."""
    limit, first = initializing_timeout(service.job.meta), None if service.active else service.pending
    grant = first.record.grant if first and first.record else None
    if not (limit and grant) or (ready := service.status.said(READY)).reason != status.INITIALIZING:
        return ""
    if not (yield from passed(service.job.world.now, grant.at + limit)):
        return ""
    return f"It did not serve within {spelt_out(limit)}. {ready.message} Suspend and resume it to try again."


def _give_up(job: Job, message: str) -> Iterator[Effect]:
    return status.report(job, [(READY, False, TIMED_OUT, message), (STALLED, True, TIMED_OUT, message)])
