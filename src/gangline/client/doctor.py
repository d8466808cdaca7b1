"""Whether a cluster is fit for Gangline, with a remedy for each thing that is not."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Sequence

from msgspec.structs import replace

from gangline.client.escapes import escapes, gates
from gangline.client.findings import Finding
from gangline.client.hindrances import accounts, autoscaler, leader, network_policies, refusals
from gangline.client.misnamed import empty_flavors, misconfigured_jobs
from gangline.controller import Survey
from gangline.install import ACCOUNT, LABELS, NAMESPACE, crds, policies, rights
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import WRAPPABLE
from gangline.kinds.mpi.api import MPI_JOB, OLDER_VERSION
from gangline.kube import Api, ApiError
from gangline.kube.reviews import is_allowed
from gangline.lifecycle.decide import Decision
from gangline.model.actions import SetStatus
from gangline.model.errors import INVALID, GanglineError, some_of
from gangline.model.objects import Manifest, Object, Stored, Wire
from gangline.model.resources import CRD, DEPLOYMENT, SERVICE_ACCOUNT, Resource
from gangline.model.rivals import Deployment
from gangline.queues.api import GROUP as KUEUE

_ADMISSION = "admissionregistration.k8s.io"
_ENDPOINTS = Resource("discovery.k8s.io", "v1", "EndpointSlice", "endpointslices")
_INSTALL = "Apply `gangline manifests --keep-crds`."
_INSTALL_CRDS = "Apply `gangline manifests --crds --keep-crds`."


async def examine(api: Api) -> list[Finding]:
    findings = []
    for check in (_version, _install, _definitions, _rivals, _webhooks, accounts, leader, autoscaler, _jobs):
        try:
            findings += [each async for each in check(api)]
        except ApiError as error:
            if error.code != 403:
                raise
            findings.append(
                Finding(
                    f"Cannot check {check.__name__.lstrip('_')}: {error}", "Run this as an administrator."
                )
            )
    return findings


class _Version(Wire, frozen=True):
    git_version: str


async def _version(api: Api) -> AsyncIterator[Finding]:
    version = api.read(await api.request("GET", "/version"), _Version).git_version
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (1, 32):
        yield Finding(
            f"Kubernetes is {version}.", "Upgrade to 1.32 or later, for the CRDs and admission policies."
        )


async def _install(api: Api) -> AsyncIterator[Finding]:
    """What is missing of it: each part, or just one finding where there is no part yet."""
    present = {each.metadata.name: each.metadata.labels for each in await api.items(CRD, Stored)}
    if not any(labels.items() >= LABELS.items() for labels in present.values()):
        if not await api.get(SERVICE_ACCOUNT, NAMESPACE, ACCOUNT, Stored):
            yield Finding(
                "Gangline is not installed.",
                "Install its Helm chart, or apply `gangline manifests --keep-crds`.",
            )
            return
    for ours in crds(KINDS):
        if (name := ours["metadata"]["name"]) not in present:
            yield Finding(f"The CRD {name} is not installed.", _INSTALL_CRDS, ours["spec"]["group"] == KUEUE)
    for check in (_rights, _policies, gates):
        async for finding in check(api):
            yield finding


async def _definitions(api: Api) -> AsyncIterator[Finding]:
    """Those that are there, whoever has installed them."""
    for ours in crds(KINDS):
        if not (theirs := await api.get(CRD, "", name := ours["metadata"]["name"], dict)):
            continue
        served = {each["name"] for each in theirs["spec"]["versions"] if each["served"]}
        usable = {kind.resource.version for kind in KINDS if str(kind.resource) == name}
        is_ganglines = theirs["metadata"].get("labels", {}).items() >= LABELS.items()
        if name == str(MPI_JOB) and MPI_JOB.version not in served:
            yield await _older_mpi_jobs(api, min(served, default="v1"))
        elif served.isdisjoint(usable := usable or {ours["spec"]["versions"][0]["name"]}):
            problem = f"The CRD {name} serves {', '.join(sorted(served))}, and Gangline needs {max(usable)}."
            yield Finding(problem, "Apply Gangline's CRD over it. Never delete it: that deletes its objects.")
        elif is_ganglines and _schemas(theirs) != _schemas(ours):
            problem = (
                f"The CRD {name} is that of another release, and drops the fields that it does not know."
            )
            yield Finding(problem, _INSTALL_CRDS)
        conversion = theirs["spec"].get("conversion", {}).get("webhook", {}).get("clientConfig", {})
        if await _unanswered(api, conversion):
            remedy = "Apply Gangline's CRD over it, and set its spec.conversion to {strategy: None}."
            yield Finding(f"The CRD {name} converts versions through a webhook that is gone.", remedy)


async def _older_mpi_jobs(api: Api, version: str) -> Finding:
    """Both versions' CRDs have one name, and neither has the other's version."""
    jobs = await api.items(replace(MPI_JOB, version=version), Stored)
    names = some_of([f"{each.metadata.namespace}/{each.metadata.name}" for each in jobs], 5) or "no job"
    problem = f"The CRD {MPI_JOB} is the training operator's, and holds {names}. {OLDER_VERSION}."
    remedy = f"`gangline manifests --keep-crds` leaves it. To serve {MPI_JOB.version}, delete it"
    return Finding(problem, f"{remedy} once it holds no job, and then apply that.", serious=bool(jobs))


def _schemas(crd: Manifest) -> list[Manifest]:
    return [each.get("schema", {}) for each in crd["spec"]["versions"]]


async def _rights(api: Api) -> AsyncIterator[Finding]:
    account = f"system:serviceaccount:{NAMESPACE}:{ACCOUNT}"
    rules = rights(KINDS)[0]["rules"]
    needed = [
        (rule["apiGroups"][0], each, verb)
        for rule in rules
        for each in rule["resources"]
        for verb in rule["verbs"]
    ]
    answers = await asyncio.gather(
        *(is_allowed(api, verb, group, each, user=account) for group, each, verb in needed)
    )
    if lacking := [
        f"{verb} {resource}" for (_, resource, verb), yes in zip(needed, answers, strict=True) if not yes
    ]:
        remedy = f"{_INSTALL} With --kinds or --forbid-kind, it is right to lack the rights to those kinds."
        yield Finding(f"The account {NAMESPACE}/{ACCOUNT} may not {some_of(lacking, 5)}.", remedy)


async def _policies(api: Api) -> AsyncIterator[Finding]:
    for each in policies(WRAPPABLE):
        kind, name = each["kind"], each["metadata"]["name"]
        resource = Resource(_ADMISSION, "v1", kind, re.sub("y$", "ie", kind.lower()) + "s", namespaced=False)
        if not await api.get(resource, "", name, dict):
            yield Finding(
                f"The {kind} {name} is missing, so users can get round quota or their rights.", _INSTALL
            )


async def _rivals(api: Api) -> AsyncIterator[Finding]:
    for each in (each for each in await api.items(DEPLOYMENT, Deployment) if each.rival):
        namespace, name = each.metadata.namespace, each.metadata.name
        stop = f"kubectl -n {namespace} scale deployment {name} --replicas=0"
        problem = f"Deployment {namespace}/{name} looks like {each.rival}, and still runs."
        theirs = [kind.resource for kind in KINDS if kind.left_to == each.rival]
        if left := [kind.resource.kind for kind in KINDS if kind.resource in theirs or kind.needs in theirs]:
            problem += f" A controller that starts meanwhile leaves {' and '.join(left)} to it."
            problem += " Their queue labels then have no effect."
        yield Finding(problem, f"Leave its kinds out of --kinds, or stop it: {stop}")


async def _webhooks(api: Api) -> AsyncIterator[Finding]:
    groups = {"*", "", KUEUE, *(kind.resource.group for kind in KINDS)}
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        for each in await api.items(Resource(_ADMISSION, "v1", kind, f"{kind.lower()}s", False), dict):
            for hook in _blocking(each.get("webhooks", ()), groups):
                if await _unanswered(api, hook["clientConfig"]):
                    name = each["metadata"]["name"]
                    problem = f"The webhook {hook['name']} has nothing behind it, so it refuses everything."
                    yield Finding(
                        problem, f"If its controller is gone for good: kubectl delete {kind.lower()} {name}"
                    )
                    break


async def _jobs(api: Api) -> AsyncIterator[Finding]:
    try:
        survey = await Survey.of(api)
    except ApiError:
        raise
    except GanglineError:
        return  # A CRD is missing, which has been said.
    found = (
        each for check in (escapes, refusals, empty_flavors, misconfigured_jobs) for each in check(survey)
    )
    for finding in (*found, *await network_policies(api, survey)):
        yield finding
    for kind, job in survey.jobs():
        title = f"{kind.resource.kind} {job.metadata.namespace}/{job.metadata.name}"
        try:
            ignored = _ignored(survey.decide(kind, job), job)
        except GanglineError as error:
            yield Finding(f"{title}: {error}", "Gangline will not start or repair it until that is changed.")
        else:
            for each in ignored:
                yield Finding(f"{title}: {each}", "It runs without that.", serious=False)


def _ignored(decision: Decision, job: Object) -> list[str]:
    """What its status would call unsupported. Raises if the job is invalid."""
    if decision.record and (wait := decision.record.wait) and wait.reason == INVALID:
        raise GanglineError(wait.message)
    written = (each for each in decision.effects if isinstance(each, SetStatus))
    status = next((each.status for each in written if each.seen is job.metadata), job.status(dict))
    conditions = [
        *(status.get("conditions") or ()),
        *status.get("rayClusterStatus", {}).get("conditions", ()),
    ]
    ignored = [each["message"] for each in conditions if each.get("reason") == "UnsupportedFields"]
    return [*ignored, *filter(None, [str(status.get("message", "")).partition("Not supported: ")[2]])]


def _blocking(hooks: Sequence[Manifest], groups: set[str]) -> Iterator[Manifest]:
    for hook in hooks:
        if hook.get("failurePolicy") != "Ignore" and any(
            groups & {*rule["apiGroups"]} for rule in hook.get("rules", ())
        ):
            yield hook


async def _unanswered(api: Api, client: Manifest) -> bool:
    if not (service := client.get("service")):
        return False
    query = {"labelSelector": f"kubernetes.io/service-name={service['name']}"}
    slices = await api.items(_ENDPOINTS, dict, service["namespace"], query)
    return not any(each["conditions"].get("ready") for part in slices for each in part.get("endpoints") or ())
