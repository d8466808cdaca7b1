"""The pods that an item needs, read from the item itself wherever its kind is known."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.appwrapper.completion import ending, status_of
from gangline.kinds.appwrapper.model import Item, Wrapper
from gangline.kinds.builtin.batch_job import with_logs_annotation
from gangline.kinds.builtin.table import TABLE, USUAL_PLACE, Row, Steps, Template
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodSetSpec, gated
from gangline.lifecycle.podgroups import in_pod_group
from gangline.model.devices import CLAIM_TEMPLATE, DEVICE_CLAIM, DeviceClaimSpec
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object, at, read
from gangline.model.pod_specs import ClaimSpec
from gangline.model.pods import Pod
from gangline.model.resources import SERVICE_ACCOUNT, VOLUME_CLAIM, Resource
from gangline.model.templates import check_template, editable, without_account

_UNKNOWN = Row(None)

_DEVICE_CLAIMS = {DEVICE_CLAIM: ("spec",), CLAIM_TEMPLATE: ("spec", "spec")}


class Part(Struct, frozen=True):
    """An item, with what has been made of it."""

    wrapper: Wrapper
    item: Item
    made: Object | Pod | None
    kind: JobKind | None
    """Given if Gangline itself runs such objects."""

    @classmethod
    def of(cls, wrapper: Wrapper, item: Item, kinds: Mapping[Resource, JobKind]) -> "Part":
        return cls(wrapper, item, wrapper.job.child(item.resource, item.name), kinds.get(item.resource))

    @property
    def inner(self) -> Job:
        made = self.made if isinstance(self.made, Object) else read(self.item.manifest, Object)
        return self.wrapper.job.inner(self.item.resource, made)

    @property
    def row(self) -> Row:
        return TABLE.get(self.item.resource, _UNKNOWN)

    @property
    def known(self) -> bool:
        """Whether its pods can be told from the item alone."""
        return self.kind is not None or self.row.templates is not None

    @property
    def finishes(self) -> bool:
        return self.kind.finishes(self.inner.object) if self.kind else self.row.ends_with is not None

    @property
    def ttl(self) -> int | None:
        """How long it stays after its end. The wrapper deletes it then, so that it sees that end first."""
        steps = ("spec", *self.row.ttl_field)
        seconds = at(self.item.manifest, steps) if self.row.ttl_field else None
        if seconds is not None and read(seconds, int, ".".join(steps)) < 0:
            raise Invalid(".".join(steps), "must not be negative")
        return seconds

    def pod_sets(self) -> list[PodSetSpec]:
        item = self.item
        wrapped = (each for each in self.wrapper.items if each.resource == VOLUME_CLAIM)
        claims = {
            each.name: read(each.manifest.get("spec") or {}, ClaimSpec, f"{each.path}.spec")
            for each in wrapped
        }
        device_claims = {
            (each.resource, each.name): read(at(each.manifest, steps) or {}, DeviceClaimSpec, each.path)
            for each in self.wrapper.items
            if (steps := _DEVICE_CLAIMS.get(each.resource))
        }
        try:
            _ = self.ttl  # It is checked now, although it is needed only at the end.
            specs = self._inner_pod_sets(self.kind) if self.kind else self._external_pod_sets()
            return [
                replace(
                    each,
                    child=item.key,
                    path=f"{item.path}.{each.path}".rstrip("."),
                    dry_run=self._dry_run(each),
                    own_claims={**each.own_claims, **claims},
                    own_device_claims=device_claims,
                )
                for each in specs
            ]
        except Invalid as error:
            raise item.locate(error) from None

    def manifest(self) -> Manifest:
        """What to create: with every pod template gated, and not suspended, since the wrapper waits."""
        manifest = copy.deepcopy(self.item.manifest)
        for place in () if self.kind else self._templates(manifest):
            template = at(manifest, place.steps)
            template |= self._pod_set(place, template).template
        ours = [self.kind.suspend_field] if self.kind else [self.row.suspend_field, self.row.ttl_field]
        for field in filter(None, ours):
            if isinstance(owner := at(manifest, ("spec", *field[:-1])), dict):
                owner.pop(field[-1], None)
        return manifest

    def _dry_run(self, spec: PodSetSpec) -> Callable[[Manifest], Manifest | None]:
        def without_wrapped_accounts(pod: Manifest) -> Manifest | None:
            accounts = (each.name for each in self.wrapper.items if each.resource == SERVICE_ACCOUNT)
            return spec.dry_run(reduce(without_account, accounts, pod))

        return without_wrapped_accounts

    def _inner_pod_sets(self, kind: JobKind) -> Iterator[PodSetSpec]:
        if not kind.serves(self.inner.object):
            raise Invalid("spec", "is managed by another controller")
        labels = self.wrapper.labels
        for spec in kind.pod_sets(self.inner):
            if maker := spec.maker:
                labelled = replace(
                    maker, template=lambda pod, maker=maker: editable(maker.template(pod), labels)
                )
                spec = replace(spec, maker=labelled)
            yield spec

    def _external_pod_sets(self) -> Iterator[PodSetSpec]:
        # Once it is made, the object itself says what its controller will do: it may have been scaled.
        manifest = self.item.manifest
        if isinstance(self.made, Object):
            manifest = {"spec": msgspec.json.decode(self.made.raw_spec)}
        places = list(self._templates(manifest))
        # v1beta2 keeps all its room to the end, since a reset needs it again.
        over = self.wrapper.older and self.made and ending(self.item, self.made)
        for place in places:
            yield replace(
                self._pod_set(place, at(manifest, place.steps)), count=0 if over else max(place.count, 0)
            )
        for index, declared in enumerate(() if places or self.known else self.item.declared):
            # Its pods cannot be found, so it gets quota and no node.
            container = {
                "name": "declared",
                "resources": {"requests": declared.requests, "limits": declared.limits},
            }
            template = {"spec": {"schedulerName": "unknown", "containers": [container]}}
            place = Template(f"declared-{index}", (), 0 if over else max(declared.replicas, 0), awaited=False)
            yield replace(self._pod_set(place, template), dry_run=lambda pod: None)

    def _pod_set(self, place: Template, template: Any) -> PodSetSpec:
        if not isinstance(template, dict):
            raise Invalid(place.path, "there is no pod template here")
        check_template(template, place.path)
        job, key = self.wrapper.job, self.item.key + place.name
        declared = (each for each in self.item.pod_sets if _steps_of(each.path) == place.steps)
        annotations = {key: value for each in declared for key, value in each.annotations.items()}
        marked = editable(
            with_logs_annotation(template) if self.finishes else template, self.wrapper.labels, annotations
        )
        if self.wrapper.older and place.steps == USUAL_PLACE:
            marked["metadata"]["labels"] = self._with_item_labels(marked["metadata"]["labels"])
        ready, pods = gated(in_pod_group(marked, job, key), job.children, key)
        return PodSetSpec(
            name=place.name,
            path=place.path,
            template=ready,
            count=place.count,
            pods=pods,
            external=True,
            awaited=place.awaited,
            dry_run=place.with_added_volumes,
            claim_per_pod=bool(place.added_volumes),
        )

    def _with_item_labels(self, own: dict[str, str]) -> dict[str, str]:
        """MCAD copies them to the pods, and selectors rely on that. A clash is settled by the item's own."""
        labels: dict[str, str] = self.item.manifest["metadata"]["labels"]
        wanted = {key: at(self.item.manifest, ("spec", "selector", "matchLabels", key)) for key in labels}
        return labels | own | {key: value for key, value in labels.items() if wanted[key] == value}

    def _templates(self, manifest: Manifest) -> Iterator[Template]:
        if not self.row.templates:
            return self._declared_templates(manifest.get("spec", {}))
        # In v1beta2 an item's progress frees no room, since a reset needs it again.
        follows_status = self.wrapper.older or not self.row.ends_with
        status = status_of(self.made) if self.made and follows_status else {}
        return self.row.templates(manifest.get("spec", {}), status)

    def _declared_templates(self, spec: object) -> Iterator[Template]:
        """Every template is gated, so pods beyond those declared only wait."""
        # In an order that the API server's sorting of keys cannot change.
        found = sorted(_templates_in(spec, ("spec",)), key=_order)
        declared = {_steps_of(each.path): each for each in self.item.pod_sets}
        if () in declared:
            raise Invalid("", "the pod set's path 'template' is only for a Pod")
        for steps in sorted({*found, *declared}, key=_order):
            place = Template("-".join(map(str, steps[1:])) or "pods", steps, 0)
            if steps in declared:
                yield replace(place, count=declared[steps].replicas)
            elif len(self.item.declared) == len(found):
                yield replace(place, count=self.item.declared[found.index(steps)].replicas)
            else:
                how = "one entry of custompodresources for each template" if self.wrapper.older else "podSets"
                raise Invalid(place.path, f"say how many pods are made from this template, with {how}")


def _templates_in(value: object, steps: Steps) -> Iterator[Steps]:
    match value:
        case {"spec": {"containers": list()}}:
            yield steps
        case dict():
            yield from (each for key, item in value.items() for each in _templates_in(item, (*steps, key)))
        case list():
            yield from (
                each for index, item in enumerate(value) for each in _templates_in(item, (*steps, index))
            )


def _order(steps: Steps) -> list[str]:
    return [f"{step:09}" if isinstance(step, int) else step for step in steps]


def _steps_of(path: str) -> Steps:
    if not re.fullmatch(r"template(\.spec(\.[^.\[\]]+|\[[0-9]{1,6}\])*)?", path):
        raise Invalid("", f"the pod set's path {path!r} is not such as template.spec.groups[0].template")
    return tuple(int(index) if index else key for key, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", path))
