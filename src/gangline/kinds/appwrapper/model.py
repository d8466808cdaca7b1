"""A wrapper of either dialect, read into one form."""

import math
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from gangline.kinds.appwrapper.api import LABEL, OLDER_LABEL, DeclaredPods, DeclaredSet, Requeuing, Spec
from gangline.lifecycle.job import Job
from gangline.model.errors import Invalid
from gangline.model.keys import HOLD_LIMIT
from gangline.model.names import suffix
from gangline.model.objects import Head, Manifest, read, without_nulls
from gangline.model.resources import Resource
from gangline.model.selectors import Labels, is_label_value
from gangline.queues.api import QUEUE_LABEL

MAX_ITEMS = 128

_ANNOTATION = "workload.codeflare.dev.appwrapper/"
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_SPAN = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)", re.ASCII)
_DAY = 86400
_OLDER_VERSIONS = {"ray.io/v1alpha1": "ray.io/v1"}


class Item(Struct, frozen=True):
    path: str
    resource: Resource
    name: str
    manifest: Manifest
    tracked: frozenset[str] = frozenset()
    """The conditions, in lower case, of which one makes it done."""
    pod_sets: Sequence[DeclaredSet] = ()
    """Its `podSets`, in v1beta2."""
    declared: Sequence[DeclaredPods] = ()
    """Its `custompodresources`, in v1beta1."""

    @property
    def key(self) -> str:
        """Begins the names of its pod sets, and survives a reordering of the items."""
        return f"{self.resource.kind.lower()}/{self.name}/"

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.name}"

    def locate(self, error: Invalid) -> Invalid:
        """The same error, with its path from the top of the wrapper."""
        return Invalid(error.under(self.path).path, f"{error.problem} (in {self})")


class Policy(Struct, frozen=True):
    """Times are in seconds. The defaults are those of `v1beta1`, which has no such settings."""

    min_available: int = 0
    requeuing: Requeuing = Requeuing()
    run_limit: float = math.inf
    hold_limit: float = math.inf
    admission_grace: float = math.inf
    warmup_grace: float = math.inf
    failure_grace: float = math.inf
    retry_limit: int = 0
    retry_pause: float = 0
    force_after: float = 600
    kept_after_failure: float = 0
    kept_after_success: float = math.inf
    terminal_codes: frozenset[int] = frozenset()
    retryable_codes: frozenset[int] = frozenset()

    def patience(self, requeuings: int) -> float:
        """How long it may have too few pods, once it has been requeued so many times."""
        requeuing = self.requeuing
        factor = {"exponential": 2 ** min(requeuings, 30), "linear": requeuings + 1}.get(
            requeuing.growth_type.lower(), 1
        )
        first = requeuing.time_in_seconds if requeuing.time_in_seconds > 0 else Requeuing().time_in_seconds
        return min(first * int(factor), _bound(requeuing.max_time_in_seconds))


class Wrapper(Struct, frozen=True):
    job: Job
    spec: Spec
    items: Sequence[Item]
    policy: Policy

    @property
    def older(self) -> bool:
        return is_older(self.spec)

    @property
    def labels(self) -> dict[str, str]:
        """For its items and their pods."""
        return _labels(self.job, self.spec)

    def ignored_fields(self) -> list[str]:
        spec, scheduling, labels = self.spec, self.spec.scheduling_spec, self.job.meta.labels
        heads = (read(template, Head).metadata for _, template, _ in _templates(spec))
        trees = [key for key in labels if key.startswith("quota_")]
        if trees and (served := self.job.world.quota_tree()):
            trees = [key for key in trees if key != served.name]
        asked = {
            "spec.priorityslope: priority does not grow with time": spec.priorityslope,
            f"quota trees that are not served: {', '.join(trees[:4])}": trees,
            "spec.schedulingSpec.clusterScheduling: its queue says where": scheduling.cluster_scheduling,
            "spec.schedulingSpec.dispatchingWindow": scheduling.dispatching_window,
            "spec.schedulingSpec.nodeSelector: put it in the pods' templates": scheduling.node_selector,
            "podSetInfos: flavors come from the queue": any(
                each.pod_set_infos for each in spec.components or ()
            ),
            "an item's finalizers and ownerReferences: it goes with its wrapper": any(
                each.finalizers or each.owner_references for each in heads
            ),
        }
        return [message for message, given in asked.items() if given]


def is_older(spec: Spec) -> bool:
    """Whether it is written in MCAD's v1beta1. The fields tell, since a client's version is not stored."""
    return spec.components is None


def read_wrapper(job: Job, allowed: Sequence[Resource]) -> Wrapper:
    spec = job.object.spec(Spec)
    if spec.resources is not None and spec.components is not None:
        raise Invalid("spec", "has both v1beta1's resources and v1beta2's components")
    if not is_label_value(job.name):
        raise Invalid("metadata.name", "may have at most 63 characters, since it labels the items")
    items: dict[str, Item] = {}
    for index, (path, template, more) in enumerate(_templates(spec)):
        if index == MAX_ITEMS:
            raise Invalid("spec", f"has more than {MAX_ITEMS} items")
        item = Item(path, *_identified(job, spec, index, path, template, allowed), **more)
        if items.setdefault(item.key, item) is not item:
            raise Invalid(path, f"{item} is wrapped twice")
    if not items:
        raise Invalid("spec", "wraps nothing: give components, or resources.GenericItems")
    return Wrapper(job, spec, list(items.values()), _policy(spec, job.meta.annotations))


def tracked_names(text: str) -> frozenset[str]:
    return frozenset(filter(None, ("".join(piece.split()).lower() for piece in text.split(","))))


def _templates(spec: Spec) -> Iterator[tuple[str, Manifest, Manifest]]:
    for index, component in enumerate(spec.components or ()):
        yield f"spec.components[{index}].template", component.template, {"pod_sets": component.pod_sets}
    if spec.resources:
        for index, typed in enumerate(spec.resources.items):
            yield f"spec.resources.Items[{index}].template", typed.template, {}
        for index, item in enumerate(spec.resources.generic_items):
            more = {"tracked": tracked_names(item.completionstatus), "declared": item.custompodresources}
            yield f"spec.resources.GenericItems[{index}].generictemplate", item.generictemplate, more


def _identified(
    job: Job, spec: Spec, index: int, path: str, template: Manifest, allowed: Sequence[Resource]
) -> tuple[Resource, str, Manifest]:
    """An item's type and name, and its manifest with the wrapper's labels. Raises `Invalid`."""
    try:
        head = read(template, Head, path)
    except Invalid as error:
        kind = template.get("kind")
        raise Invalid(error.path, error.problem + (f" (in a {kind})" if kind else "")) from None
    meta, version = head.metadata, _OLDER_VERSIONS.get(head.api_version, head.api_version)
    name = meta.name or (meta.generate_name and meta.generate_name[:58] + suffix(job.meta.uid, index))
    resource = next((each for each in allowed if (each.api_version, each.kind) == (version, head.kind)), None)
    problem = None
    if not name:
        problem = "has no metadata.name"
    elif "/" in name:
        problem = "has a slash in its name"
    elif head.kind == job.resource.kind:
        problem = "cannot be wrapped: wrappers do not nest"
    elif not resource:
        problem = f"cannot be wrapped: {head.api_version} {head.kind} is not an allowed, namespaced kind"
    elif not job.world.has(resource):
        problem = f"cannot be made: the cluster does not serve {head.api_version} {head.kind} in namespaces"
    elif meta.namespace not in ("", job.meta.namespace):
        problem = f"is in namespace {meta.namespace}, and a wrapper makes things only in its own"
    if problem or not resource:
        raise Invalid(path, f"{head.kind} {name} {problem}".replace("  ", " "))
    # The wrapper is what queues, so an item's own queue label would only mislead.
    labels = {key: value for key, value in meta.labels.items() if key != QUEUE_LABEL} | _labels(job, spec)
    if is_older(spec):
        name = name[:63].rstrip("-.")
        labels["resourceName"] = name
    body = {key: value for key, value in without_nulls(template).items() if key != "status"}
    metadata = {
        "name": name,
        "namespace": job.meta.namespace,
        "labels": labels,
        "annotations": dict(meta.annotations),
    }
    return resource, name, {**body, "apiVersion": version, "metadata": metadata}


def _labels(job: Job, spec: Spec) -> dict[str, str]:
    return {OLDER_LABEL if is_older(spec) else LABEL: job.name}


def _policy(spec: Spec, annotations: Labels) -> Policy:
    def given(name: str) -> str:
        return annotations.get(_ANNOTATION + name, "").strip()

    def span(name: str, default: float, most: float = _DAY) -> float:
        seconds = duration(given(f"{name}Duration"))
        return default if seconds is None else min(max(seconds, 0), most)

    def codes(name: str) -> frozenset[int]:
        return frozenset(map(int, re.findall(r"(?<![^, ])[0-9]{1,3}(?![^, ])", given(name))))

    if is_older(spec):
        scheduling, hold = spec.scheduling_spec, annotations.get(HOLD_LIMIT, "inf").strip()
        if not re.fullmatch(r"[0-9]{1,9}|inf", hold):
            raise Invalid(
                f'metadata.annotations["{HOLD_LIMIT}"]', f'{hold!r} is not a whole number of seconds, as "0"'
            )
        return Policy(
            scheduling.min_available,
            scheduling.requeuing,
            _bound(scheduling.dispatch_duration.limit),
            float(hold),
        )
    return Policy(
        admission_grace=span("admissionGracePeriod", 60),
        warmup_grace=span("warmupGracePeriod", 300),
        failure_grace=span("failureGracePeriod", 60),
        retry_limit=int(given("retryLimit")) if re.fullmatch(r"[0-9]{1,9}", given("retryLimit")) else 3,
        retry_pause=span("retryPausePeriod", 90),
        force_after=span("forcefulDeletionGracePeriod", 600),
        kept_after_failure=span("deletionOnFailureGracePeriod", 0),
        kept_after_success=span("successTTL", 7 * _DAY, 7 * _DAY),
        terminal_codes=codes("terminalExitCodes"),
        retryable_codes=codes("retryableExitCodes"),
    )


def _bound(seconds: int) -> float:
    return seconds if seconds > 0 else math.inf


def duration(text: str) -> float | None:
    """Seconds, from Go's syntax: 1h30m."""
    unsigned = text[1:] if text.startswith(("+", "-")) else text
    if unsigned != "0" and (not unsigned or len(unsigned) > 64 or _SPAN.sub("", unsigned)):
        return None
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _SPAN.findall(unsigned))
    return -seconds if text.startswith("-") else seconds
