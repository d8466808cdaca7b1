"""The AppWrapper kind."""

from collections.abc import Collection, Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from gangline.kinds.appwrapper import api, reports
from gangline.kinds.appwrapper.completion import is_inert
from gangline.kinds.appwrapper.demand import Part
from gangline.kinds.appwrapper.model import Wrapper, is_older, read_wrapper, tracked_names
from gangline.kinds.appwrapper.phases import WrapperStep
from gangline.kinds.appwrapper.state import State
from gangline.kinds.builtin.table import TABLE
from gangline.kinds.ownership import is_managed_by
from gangline.lifecycle.commands import Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.model.actions import Effect
from gangline.model.definition import Definition
from gangline.model.errors import Invalid
from gangline.model.objects import Object
from gangline.model.resources import Resource
from gangline.queues.podgroups import GroupPolicy

_UPSTREAMS_FINALIZER = "workload.codeflare.dev/finalizer"
_ENDLESS = (*(each.kind for each, row in TABLE.items() if not row.ends_with), "RayCluster")


class AppWrapper(JobKind):
    """It needs no finalizer: all that it makes is its own, and goes with it."""

    suspend_field = ("suspend",)

    def __init__(
        self,
        resource: Resource,
        definition: Definition,
        allowed: Sequence[Resource],
        inner: Sequence[JobKind],
    ) -> None:
        self.resource = resource
        self.definition = definition
        self.allowed = allowed
        self._inner = {kind.resource: kind for kind in inner if kind.resource in allowed}
        self.watches = (*allowed, *(each for kind in self._inner.values() for each in kind.watches))
        self.makes = tuple(each for kind in self._inner.values() for each in kind.makes)

    def among(self, served: Collection[Resource]) -> Self:
        assert self.definition
        inner = [kind for resource, kind in self._inner.items() if resource in served]
        return type(self)(self.resource, self.definition, self.allowed, inner)

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return [spec for part in self._parts(read_wrapper(job, self.allowed)) for spec in part.pod_sets()]

    def step(self, job: Job, gang: Gang) -> Step:
        if job.meta.terminating:
            yield from job.report(reports.terminating(job))
            return
        wrapper = read_wrapper(job, self.allowed)
        state = gang.state(State) or reports.stored_end(job) or State()
        step = WrapperStep(wrapper, self._parts(wrapper), gang, state, self.allowed)
        yield from job.hold_deletion(_UPSTREAMS_FINALIZER, False)
        yield from step.advance()
        yield from job.report(reports.observed(step), reports.HEADLINES)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        if not reports.stored_end(job):
            yield from job.report(reports.rejected(job, "components" not in job.object.spec(dict), error))

    def finalize(self, job: Job) -> Iterator[Effect]:
        return job.hold_deletion(_UPSTREAMS_FINALIZER, False)

    def serves(self, job: Object) -> bool:
        return is_managed_by(job, api.OPERATOR)

    def finishes(self, job: Object) -> bool:
        spec = job.spec(api.Spec)
        if is_older(spec):
            return any(
                tracked_names(each.completionstatus)
                for each in (spec.resources.generic_items if spec.resources else ())
            )
        templates = (each.template for each in spec.components or ())
        types = (
            (str(each.get("apiVersion")).rpartition("/")[0], str(each.get("kind"))) for each in templates
        )
        working = [kind for group, kind in types if not is_inert(group, kind)]
        return bool(working) and not any(kind in _ENDLESS for kind in working)

    def pod_group(self, job: Object) -> GroupPolicy:
        # Its own name may be that of a PodGroup that it wraps.
        return GroupPolicy(f"{job.metadata.name[:58].rstrip('.-')}-gang")

    def has_started(self, job: Job) -> bool:
        """Each upstream leaves a mark that Gangline never does. On MCAD's older CRD, users could forge it."""
        status = job.object.status(dict) if self.resource != api.MCAD else {}
        theirs = "sender" in status or _UPSTREAMS_FINALIZER in job.meta.finalizers
        return theirs and (status.get("phase") or status.get("state")) in ("Running", "RunningHoldCompletion")

    def priority(self, job: Object) -> int | None:
        return job.spec(api.Spec).priority

    def needs_a_leaf(self, job: Object) -> bool:
        return is_older(job.spec(api.Spec))

    def _parts(self, wrapper: Wrapper) -> list[Part]:
        return [Part.of(wrapper, item, self._inner) for item in wrapper.items]


def app_wrappers(allowed: Sequence[Resource], inner: Sequence[JobKind]) -> tuple[JobKind, ...]:
    """`inner` are the kinds that Gangline runs. Of a group's versions, the first installed is served."""
    return (
        AppWrapper(api.CODEFLARE, api.CODEFLARE_DEFINITION, allowed, inner),
        AppWrapper(replace(api.CODEFLARE, version="v1beta1"), api.CODEFLARE_DEFINITION, allowed, inner),
        AppWrapper(api.MCAD, api.MCAD_DEFINITION, allowed, inner),
    )
