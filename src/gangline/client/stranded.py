"""What would be stranded if Gangline were uninstalled now."""

from collections.abc import Iterable, Iterator

from gangline.client.findings import Finding
from gangline.client.locating import OF_MANY_JOBS, listed
from gangline.client.rows import State, stored_rows
from gangline.controller import Survey
from gangline.kinds.builtin.table import TEMPLATE_PLACES
from gangline.kube import Api
from gangline.lifecycle.pod_sets import GATES, is_gated
from gangline.lifecycle.workload import FINALIZER
from gangline.model.association import JOB_LABEL
from gangline.model.errors import some_of
from gangline.model.objects import Meta, Object, at
from gangline.model.resources import CRON_JOB, POD, STATEFUL_SET, Resource

_MOST_NAMED = 10
_LET_GO = (
    "They block the deletion of their namespaces. Once the controller is gone:\n  kubectl get workloads -A"
    f' -l {JOB_LABEL} -o json | kubectl patch -f - --type merge -p \'{{"metadata":{{"finalizers":null}}}}\''
)


async def stranded(api: Api) -> list[Finding]:
    survey, gating = await Survey.of(api), []
    for resource in (*OF_MANY_JOBS, STATEFUL_SET, CRON_JOB):
        made = (each.object for each in await listed(api, resource, ""))
        gating += [_title(resource, each.metadata) for each in made if _makes_what_waits(resource, each)]
    return list(_findings(survey, gating))


def _findings(survey: Survey, gating: list[str]) -> Iterator[Finding]:
    rows = stored_rows(survey.workloads)

    def jobs(*states: State) -> list[str]:
        return [row.full_title for row in rows if row.state in states]

    gated = [_title(POD, each.metadata) for each in survey.caches[POD] if is_gated(each) and not each.ended]
    finalized = [
        _title(kind.resource, job.metadata)
        for kind, job in survey.jobs()
        if any(each.startswith("ray.io/") for each in job.metadata.finalizers)
    ]
    held = [
        f"{e.metadata.namespace}/{e.metadata.name}"
        for e in survey.workloads
        if FINALIZER in e.metadata.finalizers
    ]
    for names, what, remedy in (
        (
            jobs(State.WAITING, State.SUSPENDED),
            "Jobs that would never start",
            "Let them run, or cancel them.",
        ),
        (
            jobs(State.RUNNING, State.STARTING, State.UNKNOWN),
            "Jobs that would run on, with no lost pod replaced, no limit and no word of their end",
            "Stop new work with stopPolicy: Hold and let them end, or start their own operators.",
        ),
        (
            gated,
            "Pods behind a gate that only Gangline lifts",
            "Delete them, or take off their schedulingGates.",
        ),
        (
            gating,
            "Objects whose new pods or Jobs would wait for ever",
            "Take the gate, or suspend, out of their templates.",
        ),
        (
            finalized,
            "Jobs whose finalizers would block their deletion",
            "Delete them first, or start KubeRay.",
        ),
        (held, f"Workloads with the finalizer {FINALIZER}", _LET_GO),
    ):
        if names:
            yield Finding(f"{what}: {some_of(sorted(names), _MOST_NAMED)}.", remedy)


def _makes_what_waits(resource: Resource, made: Object) -> bool:
    whole = {"spec": made.spec(dict)}
    gates: Iterable[dict[str, str]] = (
        gate
        for place in TEMPLATE_PLACES[resource]
        for gate in at(whole, (*place, "spec", "schedulingGates")) or ()
    )
    suspended = at(whole, ("spec", "jobTemplate", "spec", "suspend")) is True
    return suspended or any(each["name"] in GATES for each in gates)


def _title(resource: Resource, meta: Meta) -> str:
    return f"{meta.namespace}/{resource.kind.lower()}/{meta.name}"
