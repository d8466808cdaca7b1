"""The pods that an item needs, read from the item itself wherever its kind is known."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.appwrapper.allowed import JOB_SET
from gangline.kinds.appwrapper.completion import ending, status_of
from gangline.kinds.appwrapper.model import Item, Wrapper
from gangline.kinds.builtin.batch_job import BatchSpec, BatchStatus, printing
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import PodSetSpec, gated
from gangline.lifecycle.podgroups import enrolled
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object, Wire, read
from gangline.model.pods import Pod
from gangline.model.resources import DEPLOYMENT, JOB, POD, STATEFUL_SET, Resource
from gangline.model.templates import check_template, editable

_BATCH = (JOB, JOB_SET)
_FINISHING = (POD, *_BATCH)

_Steps = tuple[str | int, ...]
_USUAL = ("spec", "template")


class _Site(Struct, frozen=True):
    """Where a pod template stands in an item, and how many pods are made from it."""

    name: str
    steps: _Steps
    count: int
    awaited: bool = True

    @property
    def path(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps).lstrip(
            "."
        )


class _Replicated(Wire, frozen=True):
    replicas: int = 1


class _JobTemplate(Wire, frozen=True):
    spec: BatchSpec


class _ReplicatedJob(_Replicated, frozen=True, kw_only=True):
    name: str
    template: _JobTemplate
    depends_on: tuple[Manifest, ...] = ()


class _JobSet(Wire, frozen=True):
    replicated_jobs: tuple[_ReplicatedJob, ...] = ()


class _Expiring(Wire, frozen=True):
    ttl_seconds_after_finished: int | None = None


class Part(Struct, frozen=True):
    """An item, with what has been made of it."""

    wrapper: Wrapper
    item: Item
    made: Object | Pod | None
    kind: Kind | None
    """Given if Gangline itself runs such objects."""

    @classmethod
    def of(cls, wrapper: Wrapper, item: Item, kinds: Mapping[Resource, Kind]) -> "Part":
        return cls(wrapper, item, wrapper.job.child(item.resource, item.name), kinds.get(item.resource))

    @property
    def inner(self) -> Job:
        made = self.made if isinstance(self.made, Object) else read(self.item.manifest, Object)
        return self.wrapper.job.inner(self.item.resource, made)

    @property
    def known(self) -> bool:
        """Whether its pods can be told from the item alone."""
        return self.kind is not None or self.item.resource in (*_FINISHING, DEPLOYMENT, STATEFUL_SET)

    @property
    def finishes(self) -> bool:
        return self.kind.finishes(self.inner.object) if self.kind else self.item.resource in _FINISHING

    @property
    def ttl(self) -> int | None:
        """How long it stays after its end. The wrapper sees to that, or it might never learn of the end."""
        spec = self.item.manifest.get("spec", {}) if self.item.resource in _BATCH else {}
        return read(spec, _Expiring, "spec").ttl_seconds_after_finished

    def roles(self) -> list[PodSetSpec]:
        item = self.item
        try:
            if (self.ttl or 0) < 0:
                raise Invalid("spec.ttlSecondsAfterFinished", "must not be negative")
            roles = self._inner_roles(self.kind) if self.kind else self._foreign_roles()
            return [
                replace(each, name=item.key + each.name, path=f"{item.path}.{each.path}".rstrip("."))
                for each in roles
            ]
        except Invalid as error:
            raise item.blame(error) from None

    def manifest(self) -> Manifest:
        """What to create: with every pod template gated, and not suspended, since the wrapper waits."""
        manifest = copy.deepcopy(self.item.manifest)
        for site in () if self.kind else self._sites(manifest):
            template = _at(manifest, site.steps)
            template |= self._role(site, template).template
        ours = [self.kind.suspend_field] if self.kind else []
        if self.item.resource in _BATCH:
            ours = [("suspend",), ("ttlSecondsAfterFinished",)]
        for field in filter(None, ours):
            if isinstance(owner := _at(manifest, ("spec", *field[:-1])), dict):
                owner.pop(field[-1], None)
        return manifest

    def _inner_roles(self, kind: Kind) -> Iterator[PodSetSpec]:
        if not kind.serves(self.inner.object):
            raise Invalid("spec", "is managed by another controller")
        labels = self.wrapper.labels
        for role in kind.roles(self.inner):
            if maker := role.maker:
                labelled = replace(
                    maker, template=lambda pod, maker=maker: editable(maker.template(pod), labels)
                )
                role = replace(role, maker=labelled)
            yield role

    def _foreign_roles(self) -> Iterator[PodSetSpec]:
        # Once it is made, the object itself says what its controller will do: it may have been scaled.
        manifest = self.item.manifest
        if isinstance(self.made, Object):
            manifest = {"spec": msgspec.json.decode(self.made.raw_spec)}
        sites = list(self._sites(manifest))
        # v1beta2 keeps all its room to the end, since a reset needs it again.
        over = self.wrapper.older and self.made and ending(self.item, self.made)
        for site in sites:
            yield replace(
                self._role(site, _at(manifest, site.steps)), count=0 if over else max(site.count, 0)
            )
        for index, declared in enumerate(() if sites or self.known else self.item.declared):
            # Its pods cannot be found, so it gets quota and no node.
            container = {
                "name": "declared",
                "resources": {"requests": declared.requests, "limits": declared.limits},
            }
            template = {"spec": {"schedulerName": "unknown", "containers": [container]}}
            count = 0 if over else max(declared.replicas, 0)
            yield self._role(_Site(f"declared-{index}", (), count, awaited=False), template)

    def _role(self, site: _Site, template: Any) -> PodSetSpec:
        if not isinstance(template, dict):
            raise Invalid(site.path, "there is no pod template here")
        check_template(template, site.path)
        job, key = self.wrapper.job, self.item.key + site.name
        declared = (each for each in self.item.pod_sets if _steps_of(each.path) == site.steps)
        annotations = {key: value for each in declared for key, value in each.annotations.items()}
        marked = editable(printing(template) if self.finishes else template, self.wrapper.labels, annotations)
        if self.wrapper.older and site.steps == _USUAL:
            marked["metadata"]["labels"] = self._with_item_labels(marked["metadata"]["labels"])
        ready, members = gated(enrolled(marked, job, key), job.children, key)
        return PodSetSpec(
            name=site.name, path=site.path, template=ready, count=site.count, members=members,
            foreign=True, awaited=site.awaited,
        )  # fmt: skip

    def _with_item_labels(self, own: dict[str, str]) -> dict[str, str]:
        """MCAD copies them to the pods, and selectors rely on that. A clash is settled by the item's own."""
        labels: dict[str, str] = self.item.manifest["metadata"]["labels"]
        wanted = {key: _at(self.item.manifest, ("spec", "selector", "matchLabels", key)) for key in labels}
        return labels | own | {key: value for key, value in labels.items() if wanted[key] == value}

    def _sites(self, manifest: Manifest) -> Iterator[_Site]:
        resource, spec = self.item.resource, manifest.get("spec", {})
        status = status_of(self.made) if self.made else {}
        if resource == POD:
            yield _Site("pod", (), 1)
        elif resource == JOB:
            progress = read(status if self.wrapper.older else {}, BatchStatus)
            count = read(spec, BatchSpec, "spec").pods(progress.succeeded, progress.active)
            yield _Site("pods", _USUAL, count)
        elif resource in (DEPLOYMENT, STATEFUL_SET):
            # A rolling update needs room for the pods that it adds before it removes others.
            count = max(read(spec, _Replicated, "spec").replicas, status.get("replicas", 0))
            yield _Site("pods", _USUAL, count)
        elif resource == JOB_SET:
            for index, each in enumerate(read(spec, _JobSet, "spec").replicated_jobs):
                steps = ("spec", "replicatedJobs", index, "template", "spec", "template")
                count = max(each.replicas, 0) * each.template.spec.pods()
                yield _Site(each.name, steps, count, awaited=not each.depends_on)
        else:
            yield from self._declared_sites(spec)

    def _declared_sites(self, spec: object) -> Iterator[_Site]:
        """Every template is gated, so pods beyond those declared only wait."""
        # In an order that the API server's sorting of keys cannot change.
        found = sorted(_templates_in(spec, ("spec",)), key=_order)
        declared = {_steps_of(each.path): each for each in self.item.pod_sets}
        if () in declared:
            raise Invalid("", "the pod set's path 'template' is only for a Pod")
        for steps in sorted({*found, *declared}, key=_order):
            site = _Site("-".join(map(str, steps[1:])) or "pods", steps, 0)
            if steps in declared:
                yield replace(site, count=declared[steps].replicas)
            elif len(self.item.declared) == len(found):
                yield replace(site, count=self.item.declared[found.index(steps)].replicas)
            else:
                how = "one entry of custompodresources for each template" if self.wrapper.older else "podSets"
                raise Invalid(site.path, f"say how many pods are made from this template, with {how}")


def _templates_in(value: object, steps: _Steps) -> Iterator[_Steps]:
    match value:
        case {"spec": {"containers": list()}}:
            yield steps
        case dict():
            yield from (each for key, item in value.items() for each in _templates_in(item, (*steps, key)))
        case list():
            yield from (
                each for index, item in enumerate(value) for each in _templates_in(item, (*steps, index))
            )


def _order(steps: _Steps) -> list[str]:
    return [f"{step:09}" if isinstance(step, int) else step for step in steps]


def _steps_of(path: str) -> _Steps:
    if not re.fullmatch(r"template(\.spec(\.[^.\[\]]+|\[[0-9]{1,6}\])*)?", path):
        raise Invalid("", f"the pod set's path {path!r} is not such as template.spec.groups[0].template")
    return tuple(int(index) if index else key for key, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", path))


def _at(value: Any, steps: _Steps) -> Any:
    try:
        for step in steps:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value
