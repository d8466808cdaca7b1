"""The admission check that asks a node autoscaler for a whole gang's nodes, with a ProvisioningRequest.

It is a check's controller like any other: it reads the request, and says what it finds in its own entry.
"""

from collections.abc import Generator, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle.checks import Checks, spec_of
from gangline.lifecycle.commands import Answer, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.placeholders import node_affinity
from gangline.lifecycle.pod_sets import ResolvedPodSet
from gangline.lifecycle.record import StoredGrant
from gangline.model.actions import Create, Delete, Effect
from gangline.model.association import Association
from gangline.model.errors import Invalid, some_of
from gangline.model.keys import SPEC_DIGEST
from gangline.model.names import digest
from gangline.model.objects import Manifest, Object, Owner, seconds_of, to_manifest, without_nulls
from gangline.model.quantities import is_extended, quota_name
from gangline.model.resources import POD_TEMPLATE, Resource
from gangline.model.selectors import Toleration
from gangline.queues.api import GROUP, WORKLOAD
from gangline.queues.checks import PROVISIONING, Entry, PodSetUpdate, State
from gangline.queues.provisioning import REQUEST, REQUEST_CONFIG, ConfigSpec, RequestStatus
from gangline.queues.workloads import pod_set_name
from gangline.scheduling import Choice

_PARAMETER = f"provreq.{GROUP}/"
_FOR_REQUEST = "gangline.dev/provisioning-request"
_MOST_POD_SETS = 32
_LONGEST_NAME = 247
_GKE = "queued-provisioning.gke.io"
"""It takes one pod set. Its nodes have a taint, and a label that says for which request they were made."""
_GKE_TOLERATION = Toleration("cloud.google.com/gke-queued", "Exists", effect="NoSchedule")
_GKE_SELECTOR = {"autoscaling.gke.io/provisioning-request": "ResizeRequestName"}


def asks_for_nodes(gang: Gang, checks: Checks) -> bool:
    return any(spec_of(gang.job, each.name, PROVISIONING) for each in checks.of_queue)


def booked_since(gang: Gang, checks: Checks) -> float | None:
    """Since when nodes have been on their way for a job that has only its quota."""
    for entry in checks.saying(gang.record, State.READY) if gang.record.reserved else ():
        if entry.pod_set_updates and spec_of(gang.job, entry.name, PROVISIONING):
            return seconds_of(entry.last_transition_time)
    return None


def provision(gang: Gang, checks: Checks, workload: Object | None) -> Step:
    """A request for each such check while the job holds its quota, and none otherwise."""
    job, record = gang.job, gang.record
    if not workload or not (checks.entries or checks.of_queue):
        return
    names = set[str]()
    for check in checks.required(record) if record.quota and not record.outcome else ():
        if not (spec := spec_of(job, check, PROVISIONING)):
            continue
        if not all(map(job.world.has, (REQUEST, REQUEST_CONFIG, POD_TEMPLATE))):
            return
        config = job.world.get(REQUEST_CONFIG, "", spec.names(REQUEST_CONFIG), Object)
        before = checks.entries.get(check) or Entry(check, State.PENDING)
        request = _Request(gang, checks, workload, before, config.spec(ConfigSpec) if config else None)
        names.add(request.name)
        yield Answer((yield from request.sync()))
    for resource in (REQUEST, POD_TEMPLATE):
        for each in _owned(gang, workload, resource):
            if each.metadata.annotations.get(_FOR_REQUEST) not in names and not each.metadata.terminating:
                yield Delete(resource, each.metadata)


def _owned(gang: Gang, workload: Object, resource: Resource) -> list[Object]:
    found = gang.job.world.under(resource, gang.job.root, Object)
    return [each for each in found if each.metadata.controlled_by(workload.metadata.uid)]


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 11].rstrip('.-')}-{digest(name)}"


class _Request(Struct, frozen=True):
    gang: Gang
    checks: Checks
    workload: Object
    before: Entry
    config: ConfigSpec | None

    @property
    def attempt(self) -> int:
        return (self.before.retry_count or 0) + 1

    @property
    def name(self) -> str:
        return _short(f"{self.workload.metadata.name}-{self.before.name}-{self.attempt}")

    @property
    def quota(self) -> StoredGrant:
        assert self.gang.record.quota
        return self.gang.record.quota

    def sync(self) -> Generator[Effect, None, Entry]:
        """Returns the check's entry."""
        stored = next(
            (e for e in _owned(self.gang, self.workload, REQUEST) if e.metadata.name == self.name), None
        )
        if self.gang.record.grant:
            return (stored and self._bad_news(stored.status(RequestStatus))) or self.before
        if not self.config:
            return self._entry(State.PENDING, f"Its {REQUEST_CONFIG.kind} does not exist.")
        try:
            groups = self._groups(self.config)
        except Invalid as error:
            return self._entry(State.REJECTED, str(error))
        if not groups:
            return self._entry(State.READY, "None of its pods needs a new node.")
        # The name may be one that an earlier reservation has used.
        stamp = digest(self.quota.reserved_at, self.config.provisioning_class_name, self.config.parameters)
        templates = [
            e
            for e in _owned(self.gang, self.workload, POD_TEMPLATE)
            if e.metadata.annotations.get(_FOR_REQUEST) == self.name
        ]
        made = [(REQUEST, stored)] * bool(stored) + [(POD_TEMPLATE, each) for each in templates]
        if old := [
            (r, e.metadata) for r, e in made if e and e.metadata.annotations.get(SPEC_DIGEST) != stamp
        ]:
            yield from (Delete(*each) for each in old if not each[1].terminating)
        elif not stored:
            yield from self._create(self.config, groups, stamp, {each.metadata.name for each in templates})
        elif not stored.metadata.terminating:
            status = stored.status(RequestStatus)
            return self._bad_news(status) or self._progress(self.config, groups, status)
        refused = (e for e in self.gang.job.world.rejections if e.action.resource in (REQUEST, POD_TEMPLATE))
        problem = next((f"The API server refuses its request for nodes: {e.message}" for e in refused), "")
        return self._entry(State.PENDING, problem or f"It has asked for nodes, with {self._title}.")

    @property
    def _title(self) -> str:
        return f"{REQUEST.kind} {self.name}"

    def _entry(self, state: State, message: str) -> Entry:
        return Entry(self.before.name, state, message[:4000])

    # What the autoscaler says.

    def _bad_news(self, status: RequestStatus) -> Entry | None:
        said = {each.type: each.message for each in status.conditions if each.status == "True"}
        if "Failed" in said:
            problem = f"{self._title} has failed. {said['Failed']}"
        elif "CapacityRevoked" in said:
            return self._entry(State.REJECTED, f"Its nodes have been taken back. {said['CapacityRevoked']}")
        elif "BookingExpired" in said and not self.gang.record.grant:
            problem = f"The booking of {self._title} ran out before the whole gang had nodes."
        else:
            return None
        retries = (self.config or ConfigSpec()).retry_strategy
        if self.attempt > retries.backoff_limit_count:
            return self._entry(
                State.REJECTED, f"{problem.strip()} That was the last of {self.attempt} tries."
            )
        pause = min(
            retries.backoff_base_seconds * 2 ** min(self.attempt - 1, 32), retries.backoff_max_seconds
        )
        return replace(self._entry(State.RETRY, problem), requeue_after_seconds=max(pause, 0))

    def _progress(
        self, config: ConfigSpec, groups: Sequence[Sequence[ResolvedPodSet]], status: RequestStatus
    ) -> Entry:
        provisioned = next((each for each in status.conditions if each.type == "Provisioned"), None)
        if not provisioned or provisioned.status != "True":
            news = provisioned.message if provisioned else ""
            return self._entry(State.PENDING, f"It has asked for nodes, with {self._title}. {news}".strip())
        for_gke, details = config.provisioning_class_name == _GKE, status.provisioning_class_details
        keys = {
            each.key: each.value_from_provisioning_class_detail
            for each in config.pod_set_updates.node_selector
        }
        update = PodSetUpdate(
            annotations={
                f"{REQUEST.group}/consume-provisioning-request": self.name,
                f"{REQUEST.group}/provisioning-class-name": config.provisioning_class_name,
            },
            node_selector={
                k: details[v] for k, v in (_GKE_SELECTOR | keys if for_gke else keys).items() if v in details
            },
            tolerations=(_GKE_TOLERATION,) * for_gke,
        )
        updates = tuple(replace(update, name=pod_set_name(e.spec.key)) for group in groups for e in group)
        return replace(self._entry(State.READY, f"{self._title} is provisioned."), pod_set_updates=updates)

    # What is asked for.

    def _groups(self, config: ConfigSpec) -> list[list[ResolvedPodSet]]:
        """The pod sets that need nodes, with those that share a template together. Raises `Invalid`."""
        check = next(each for each in self.checks.of_queue if each.name == self.before.name)
        managed, for_gke = set(config.managed_resources), config.provisioning_class_name == _GKE
        included = [
            each
            for key, each in self.gang.pod_sets.items()
            if key in self.quota.assignments and check.applies_to(self._choice(each).flavors.values())
            if not managed or not managed.isdisjoint(map(quota_name, each.demand.shape.requests))
        ]
        if for_gke:
            included = [e for e in included if any(map(is_extended, e.demand.shape.requests))] or included
        groups: dict[str, list[ResolvedPodSet]] = {}
        for each in included:
            likeness: object = each.spec.key
            if for_gke or config.pod_set_merge_policy == "IdenticalWorkloadSchedulingRequirements":
                likeness = each.template_digest, self._choice(each)
            elif config.pod_set_merge_policy:
                likeness = each.spec.template, self._choice(each)
            groups.setdefault(digest(likeness), []).append(each)
        if len(groups) > (most := 1 if for_gke else _MOST_POD_SETS):
            names = some_of([each[0].spec.key for each in groups.values()], 4)
            takes = f"{config.provisioning_class_name} takes pods of {most} shape{'s' * (most > 1)}"
            raise Invalid("", f"{takes}, and this job has {len(groups)}: {names}.")
        return list(groups.values())

    def _choice(self, pod_set: ResolvedPodSet) -> Choice:
        return self.quota.assignments[pod_set.spec.key].choice

    def _create(
        self, config: ConfigSpec, groups: Sequence[Sequence[ResolvedPodSet]], stamp: str, templates: set[str]
    ) -> Iterator[Create]:
        """The templates first, since the autoscaler reads them as soon as it sees the request."""
        meta, job = self.workload.metadata, self.gang.job
        owner = Owner(WORKLOAD.api_version, WORKLOAD.kind, meta.name, meta.uid, controller=True)
        ours = Association(meta.namespace, job.root, {f"{GROUP}/managed": "true"}, owner)
        marks = {"annotations": {SPEC_DIGEST: stamp, _FOR_REQUEST: self.name}}
        named = {_short(f"ppt-{self.name}-{pod_set_name(each[0].spec.key)}"): each for each in groups}
        for name in sorted(named.keys() - templates):
            template = _template(named[name][0], self._choice(named[name][0]))
            yield Create(POD_TEMPLATE, {"metadata": ours.metadata(name, marks), "template": template})
        if named.keys() <= templates:
            own = {
                k.removeprefix(_PARAMETER): v
                for k, v in job.meta.annotations.items()
                if k.startswith(_PARAMETER)
            }
            spec = {
                "provisioningClassName": config.provisioning_class_name,
                "parameters": {**config.parameters, **own},
                "podSets": [
                    {
                        "podTemplateRef": {"name": name},
                        "count": sum(len(self.quota.assignments[e.spec.key].slots) for e in group),
                    }
                    for name, group in named.items()
                ],
            }
            yield Create(REQUEST, {"metadata": ours.metadata(self.name, marks), "spec": spec})


def _template(pod_set: ResolvedPodSet, choice: Choice) -> Manifest:
    """As its pods will be, for an autoscaler that knows of no flavor and no label rule."""
    template = without_nulls(pod_set.spec.template)
    spec = pod_set.spec.dry_run(template["spec"]) or template["spec"]
    spec.pop("schedulingGates", None)
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        if sizes := container.get("resources"):
            sizes["requests"] = sizes.get("limits", {}) | sizes.get("requests", {})
    spec["nodeSelector"] = {**spec.get("nodeSelector", {}), **choice.labels}
    spec["tolerations"] = [*spec.get("tolerations", ()), *map(to_manifest, choice.tolerations)]
    if pod_set.demand.shape.constraints.hard:
        spec["affinity"] = {**spec.get("affinity", {}), "nodeAffinity": node_affinity(pod_set.demand, choice)}
    labels = {**template.get("metadata", {}).get("labels", {}), **pod_set.spec.pods.all_labels}
    return {"metadata": {"labels": labels}, "spec": spec}
