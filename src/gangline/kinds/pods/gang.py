"""One of Kueue's pod groups. Any of its pods may go, so an object of Gangline's own stands for it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from gangline.kinds.pods.api import POD_GANG, gang_name
from gangline.kinds.pods.members import ExistingPods, enroll, evict, pod_set, template_of
from gangline.kinds.pods.roles import may_queue
from gangline.lifecycle.commands import Finish, Release, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import POD_SET_LABEL, PodSetSpec, is_gated
from gangline.lifecycle.record import Wait
from gangline.model.actions import Create, Delete, EmitEvent
from gangline.model.association import JOB_LABEL, POD_GROUP_LABEL, pod_group_key
from gangline.model.definition import AGE, Column, Definition
from gangline.model.errors import Invalid
from gangline.model.names import digest
from gangline.model.objects import Manifest, Object, Wire, to_manifest
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.api import GROUP, QUEUE_LABEL

_COUNT = f"{GROUP}/pod-group-total-count"
_FAST = f"{GROUP}/pod-group-fast-admission"
_SERVING = f"{GROUP}/pod-group-serving"
_RETRIABLE = f"{GROUP}/retriable-in-group"


class _Spec(Wire, frozen=True):
    group: str
    count: int
    fast_admission: bool = False
    serving: bool = False


class _PodSet(Wire, frozen=True):
    name: str
    count: int
    template: Manifest
    succeeded: tuple[str, ...] = ()
    """The UIDs of its pods that have succeeded, since those may be deleted."""


class _Status(Wire, frozen=True):
    pod_sets: tuple[_PodSet, ...] = ()
    """Set once the group is complete, so that a pod which goes leaves its place to a replacement."""


def gang_for(job: Job, pod: Pod) -> Iterator[Create]:
    """The object for this pod's group, unless it is there."""
    meta, group = pod.metadata, pod.metadata.labels[POD_GROUP_LABEL]
    count = meta.annotations.get(_COUNT, "").strip()
    if not re.fullmatch("[1-9][0-9]{0,5}", count):
        raise Invalid(
            f'metadata.annotations["{_COUNT}"]', f'must say how many pods group {group} has, as "4"'
        )
    if job.world.get(POD_GANG, meta.namespace, gang_name(group), Object):
        return
    labels, annotations = (
        {key: value for key, value in each.items() if key.startswith((GROUP, "gangline.dev/"))}
        for each in (meta.labels, meta.annotations)
    )
    labels = {key: value for key, value in labels.items() if key.startswith(GROUP)}
    metadata = {"name": gang_name(group), "namespace": meta.namespace, "ownerReferences": []}
    spec = _Spec(group, int(count), *(meta.annotations.get(key) == "true" for key in (_FAST, _SERVING)))
    terms = {"labels": labels, "annotations": annotations}
    yield Create(POD_GANG, {"metadata": {**metadata, **terms}, "spec": to_manifest(spec)})


class PodGang(ExistingPods):
    resource = POD_GANG
    definition = Definition(
        POD_GANG, {"spec": _Spec, "status": _Status}, columns=(Column("Pods", ".spec.count", "integer"), AGE)
    )

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return [
            pod_set(
                job,
                each.name,
                f"status.podSets[{index}].template",
                each.template,
                each.count - len(each.succeeded),
            )
            for index, each in enumerate(job.object.status(_Status).pod_sets)
        ]

    def step(self, job: Job, gang: Gang) -> Step:
        spec, sets = job.object.spec(_Spec), job.object.status(_Status).pod_sets
        if not (pods := _members(job)) or _is_superseded(spec, sets, pods):
            yield from (Release(), Delete(POD_GANG, job.meta))
            return
        live = [each for each in pods if not each.ended and not each.metadata.terminating]
        sets = tuple(_with_successes(each, pods, spec) for each in sets or _first_sets(spec, live))
        yield from job.report(to_manifest(_Status(sets)))
        for each in gang.specs():
            own = [pod for pod in live if _is_of(each.name, pod)]
            yield from enroll(job, each, own[: each.count])
            live = [pod for pod in live if pod not in own[: each.count]]
        if gang.specs():
            yield from _remove_surplus(spec, live)
        yield from evict(gang, forgotten_too=True)  # As with Kueue, deleting the Workload ends the group.
        if ending := gang.record.outcome is None and _ending(spec, sets, pods):
            yield ending
        if gang.record.outcome:
            yield Release()
        elif wait := _lacks_pods(spec, gang, pods):
            yield Release(wait)

    def finishes(self, job: Object) -> bool:
        return not job.spec(_Spec).serving


def _members(job: Job) -> list[Pod]:
    """Those that have been let in come first, and then the oldest."""
    found = job.world.under(POD, pod_group_key(job.meta.namespace, job.object.spec(_Spec).group), Pod)
    own = (
        pod
        for pod in found
        if pod.metadata.labels.get(JOB_LABEL) == job.root or (is_gated(pod) and may_queue(pod))
    )
    return sorted(own, key=lambda pod: (is_gated(pod), pod.metadata.created, pod.name))


def _is_superseded(spec: _Spec, sets: Sequence[_PodSet], pods: Sequence[Pod]) -> bool:
    """Whether its own pods have all been deleted, and a group of another size or shape has taken its name."""

    def differs(pod: Pod) -> bool:
        other_size = pod.metadata.annotations.get(_COUNT, "").strip() != str(spec.count)
        return other_size or (bool(sets) and all(each.name != _pod_set_of(pod) for each in sets))

    staying = [each for each in pods if not each.metadata.terminating]
    return bool(staying) and all(is_gated(each) and differs(each) for each in staying)


def _pod_set_of(pod: Pod) -> str:
    """The name of its pod set: a digest of what it needs, which holds only until it is pinned."""
    spec = template_of(pod)["spec"]
    containers = {
        key: [{**each, "name": ""} for each in spec.get(key, ())] for key in ("containers", "initContainers")
    }
    return digest({**spec, **containers})


def _is_of(name: str, pod: Pod) -> bool:
    return (
        _pod_set_of(pod) == name if is_gated(pod) else pod.metadata.labels.get(POD_SET_LABEL) == digest(name)
    )


def _first_sets(spec: _Spec, pods: Sequence[Pod]) -> Iterator[_PodSet]:
    """The group's pod sets, or none while it lacks pods. Raises `Invalid` if its pods disagree."""
    for pod in pods[1:]:
        meta, first = pod.metadata, pods[0].metadata
        for key, mine, theirs in (
            (QUEUE_LABEL, meta.labels, first.labels),
            (_COUNT, meta.annotations, first.annotations),
        ):
            if mine.get(key) != theirs.get(key):
                raise Invalid("", f"pods {first.name} and {pod.name} are of one group, and disagree on {key}")
    pods = [*pods[:1]] * spec.count if spec.fast_admission else pods[: spec.count]
    names = list(map(_pod_set_of, pods)) if len(pods) == spec.count else []
    for name, count in Counter(names).items():
        yield _PodSet(name, count, template_of(pods[names.index(name)]))


def _with_successes(stored: _PodSet, pods: Sequence[Pod], spec: _Spec) -> _PodSet:
    # One that is told to stop may well exit with 0.
    done = (pod for pod in pods if pod.status.phase == "Succeeded" and not pod.disrupted and not spec.serving)
    uids = {*stored.succeeded, *(pod.metadata.uid for pod in done if _is_of(stored.name, pod))}
    return _PodSet(stored.name, stored.count, stored.template, tuple(sorted(uids))[: stored.count])


def _remove_surplus(spec: _Spec, pods: Sequence[Pod]) -> Step:
    for pod in filter(is_gated, pods):
        message = f"Group {spec.group} has all its {spec.count} pods, or none that is like this one."
        yield EmitEvent(POD, pod.metadata, "ExcessPodDeleted", message, warning=True)
        yield Delete(POD, pod.metadata)


def _ending(spec: _Spec, sets: Sequence[_PodSet], pods: Sequence[Pod]) -> Finish | None:
    if spec.serving or not sets:
        return None
    if all(len(each.succeeded) == each.count for each in sets):
        return Finish(True, f"All its {spec.count} pods have succeeded.")
    final = [pod.name for pod in pods if pod.metadata.annotations.get(_RETRIABLE) == "false"]
    if final and all(pod.ended for pod in pods):
        return Finish(False, f"Not all its pods have succeeded, and pod {final[0]} forbids replacements.")
    return None


def _lacks_pods(spec: _Spec, gang: Gang, pods: Sequence[Pod]) -> Wait | None:
    """It asks once it is complete, and keeps a lost pod's place for as long as any other runs."""
    there = sum(not pod.ended and not pod.metadata.terminating for pod in pods)
    needed = sum(each.count for each in gang.specs()) or spec.count
    if gang.specs() and there and (gang.granted or spec.fast_admission or there >= needed):
        return None
    if not gang.specs() and (there >= needed or spec.fast_admission):
        return Wait("WaitingForPods", "Its pods are being read.")
    reason = "WaitingForReplacementPods" if gang.record.attempt.number else "WaitingForPods"
    return Wait(reason, f"Only {there} of the {needed} pods that it needs are there.")
