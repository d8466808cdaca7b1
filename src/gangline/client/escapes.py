"""Which GPUs get round the queues, and what would stop that."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator

from gangline.client.findings import Finding
from gangline.client.rows import State, stored_rows
from gangline.controller import Survey
from gangline.install import MUTATING_VERSIONS
from gangline.kinds.pods.roles import Role, may_queue, title_of_owner
from gangline.kube import Api
from gangline.model.association import JOB_LABEL
from gangline.model.errors import some_of
from gangline.model.objects import Object, Stored
from gangline.model.quantities import amounts, gpu_count
from gangline.model.resources import POD, Resource
from gangline.queues.api import DEFAULT_QUEUE, LOCAL_QUEUE

_ADMISSION = "admissionregistration.k8s.io"
_VALIDATING = Resource(_ADMISSION, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)

_TO_COUNT_THEM = (
    "They count once it has a LocalQueue named default, and a controller runs. "
    "With --require-queue, a job in no queue waits."
)


async def gates(api: Api) -> AsyncIterator[Finding]:
    """Whether GPU pods wait for a default queue. That matters only where there is one."""
    if LOCAL_QUEUE not in await api.served(LOCAL_QUEUE.api_version):
        return
    if all(each.metadata.name != DEFAULT_QUEUE for each in await api.items(LOCAL_QUEUE, Stored)):
        return
    problem = "GPU pods that have no gate run at once, and are charged only afterwards."
    for version in MUTATING_VERSIONS:
        for resource in await api.served(f"{_ADMISSION}/{version}"):
            if resource.kind == "MutatingAdmissionPolicyBinding":
                if not await api.get(resource, "", "gangline-queue-gpus-by-default", Stored):
                    remedy = f"Apply `gangline manifests --mutating-policies {version}`."
                    yield Finding(
                        f"{problem} This cluster serves MutatingAdmissionPolicies.", remedy, serious=False
                    )
                return
    refusing = await api.get(_VALIDATING, "", "gangline-gpus-wait-in-a-queue", Object)
    if not refusing or refusing.spec(dict)["validations"][0]["expression"] != "false":
        remedy = "Upgrade to Kubernetes 1.36, or apply `gangline manifests --deny-unqueued-gpus`."
        yield Finding(
            f"{problem} This cluster does not serve MutatingAdmissionPolicies.", remedy, serious=False
        )


def escapes(survey: Survey) -> Iterator[Finding]:
    """GPUs that no queue has granted. Without queues, there is nothing to escape from."""
    if not survey.feed.scheduler.queues:
        return
    charged: dict[str, Counter[str]] = {}
    uncounted: dict[str, Counter[str]] = {}
    for row in stored_rows(survey.workloads):
        if (row.unqueued or not row.queue) and row.state in (State.RUNNING, State.STARTING):
            gpus = (charged if row.unqueued else uncounted).setdefault(row.namespace, Counter())
            gpus[row.owner or row.title] += gpu_count(amounts(row.resources))
    for pod in (each for each in survey.caches[POD] if each.spec.node_name and may_queue(each)):
        meta = pod.metadata
        if meta.labels.get(JOB_LABEL) != meta.uid and survey.role_of(pod) is Role.UNQUEUED:
            gpus = uncounted.setdefault(meta.namespace, Counter())
            owner = title_of_owner(meta) or f"pod/{pod.name}"
            gpus[owner] += gpu_count(pod.requests) or len(pod.spec.resource_claims)
    for found, what, remedy in (
        (uncounted, "count against no queue", _TO_COUNT_THEM),
        (
            charged,
            "were taken without waiting",
            "They are charged, and reclaimed first if they pass its quota.",
        ),
    ):
        for namespace, gpus in sorted(found.items()):
            if owners := some_of([f"{name} ({count})" for name, count in (+gpus).most_common()], 5):
                problem = f"In namespace {namespace}, {gpus.total()} GPUs {what}: {owners}."
                yield Finding(problem, remedy, serious=found is uncounted)
