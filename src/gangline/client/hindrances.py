"""What keeps an installed controller from its work: its Lease, the admission policies, and the network."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator

from gangline.client.findings import Finding
from gangline.client.leading import Leadership, unanswered
from gangline.client.rows import stored_rows
from gangline.controller import Survey
from gangline.install import ACCOUNT, LABELS, NAMESPACE
from gangline.kinds.ray.layout import DASHBOARD_PORT, HEAD_GROUP
from gangline.kube import Api
from gangline.model.errors import some_of
from gangline.model.network_policies import End, NetworkPolicy, blocking
from gangline.model.objects import Manifest, at, seconds_of
from gangline.model.pods import Pod
from gangline.model.resources import DEPLOYMENT, NETWORK_POLICY, POD
from gangline.model.resources import NAMESPACE as NAMESPACES
from gangline.model.rivals import Deployment
from gangline.queues.api import LOCAL_QUEUE

_START_SECONDS = 60
_ANSWER_SECONDS = 30
_HEAD = {"ray.io/is-ray-node": "yes", "ray.io/node-type": "head", "ray.io/group": HEAD_GROUP}
_AS_ITSELF = f"Run it as the ServiceAccount {NAMESPACE}/{ACCOUNT}, by which the policies know it."


async def leader(api: Api) -> AsyncIterator[Finding]:
    """Whether a replica renews the Lease. A Deployment that is new is given time to start."""
    if not (deployment := await api.get(DEPLOYMENT, NAMESPACE, ACCOUNT, dict)):
        return
    leadership, age = Leadership(), time.time() - seconds_of(deployment["metadata"]["creationTimestamp"])
    deadline = time.monotonic() + min(_START_SECONDS - age, _START_SECONDS)
    await leadership.look(api)
    while deployment["spec"]["replicas"] and not leadership.has_changed:
        if time.monotonic() > deadline and (leadership.is_silent or not leadership.renewed):
            break
        await asyncio.sleep(0.5)
        await leadership.look(api)
    if not leadership.has_changed:
        problem = f"No controller leads, so no job starts: {await _why_none_leads(api, deployment)}"
        yield Finding(problem, f"kubectl -n {NAMESPACE} logs deployment/{ACCOUNT} may say more.")


async def _why_none_leads(api: Api, deployment: Manifest) -> str:
    if not deployment["spec"]["replicas"]:
        return "its Deployment is scaled to zero."
    for each in at(deployment, ("status", "conditions")) or ():
        if (each["type"], each["status"]) == ("ReplicaFailure", "True"):
            return f"its pods are refused: {each['message']}"
    query = {"labelSelector": ",".join(map("=".join, LABELS.items()))}
    unready = [each.account() for each in await api.items(POD, Pod, NAMESPACE, query) if not each.ready]
    return f"{some_of(unready, 2, '; ')}." if unready else "none of its pods renews the Lease."


async def accounts(api: Api) -> AsyncIterator[Finding]:
    """Controllers that run under another account than the one that the policies let make pods."""
    for each in await api.items(DEPLOYMENT, dict):
        meta, pod = each["metadata"], _pod_of(each)
        account = meta["namespace"], pod.get("serviceAccountName", "default")
        if not each["spec"]["replicas"] or account == (NAMESPACE, ACCOUNT):
            continue
        for words in map(_words, pod["containers"]):
            if words[:2] == ["gangline", "controller"] and "--dry-run" not in words:
                runs = (
                    f"Deployment {meta['namespace']}/{meta['name']} runs a controller as {'/'.join(account)}"
                )
                yield Finding(f"{runs}, whose pods the admission policies refuse.", _AS_ITSELF)


async def autoscaler(api: Api) -> AsyncIterator[Finding]:
    """A waiting gang has no pods, so a node autoscaler sees nothing of it unless it is told."""
    ours = await api.get(DEPLOYMENT, NAMESPACE, ACCOUNT, dict)
    if not ours or any("--node-autoscaler" in _words(each) for each in _pod_of(ours)["containers"]):
        return
    for each in await api.items(DEPLOYMENT, Deployment):
        if each.runs_as("cluster-autoscaler|karpenter"):
            title = f"Deployment {each.metadata.namespace}/{each.metadata.name}"
            problem = f"{title} looks like a node autoscaler, and sees no job that waits for nodes."
            remedy = "Give the controller --node-autoscaler, unless an admission check asks for nodes."
            yield Finding(problem, remedy, serious=False)


def _pod_of(deployment: Manifest) -> Manifest:
    pod: Manifest = deployment["spec"]["template"]["spec"]
    return pod


def _words(container: Manifest) -> list[str]:
    return [*container.get("command", ()), *container.get("args", ())]


def refusals(survey: Survey) -> Iterator[Finding]:
    """What the jobs themselves show of a controller, wherever it runs."""
    for row in stored_rows(survey.workloads):
        if "ValidatingAdmissionPolicy 'gangline-only-gangline" in row.message + row.eviction:
            job = f"{row.kind} {row.namespace}/{row.name}"
            yield Finding(
                f"Gangline's own admission policies refuse the controller's pods, as for {job}.", _AS_ITSELF
            )
            break
    last = max((each.metadata.created for each in survey.workloads), default=0)
    jobs = (each.metadata for each in unanswered(survey.jobs(), survey.workloads))
    late = [f"{e.namespace}/{e.name}" for e in jobs if last <= e.created < time.time() - _ANSWER_SECONDS]
    if late and last:
        remedy = "Start the controller, unless --kinds leaves these to another."
        yield Finding(f"No controller has answered {some_of(late, 3)}.", remedy, serious=False)


async def network_policies(api: Api, survey: Survey) -> list[Finding]:
    """Those that keep the controller from Ray's dashboard.

    They are tried on the heads that run and, in a namespace that has a queue and no head, on an imagined one.
    """
    if not (policies := await api.items(NETWORK_POLICY, NetworkPolicy)):
        return []
    labels_of = {each.metadata.name: each.metadata.labels for each in survey.caches[NAMESPACES]}

    def ends(namespace: str, labels: dict[str, str]) -> list[End]:
        own = labels_of.get(namespace, {})
        found = (
            each for each in by_namespace.get(namespace, ()) if labels.items() <= each.metadata.labels.items()
        )
        return [End(namespace, own, e.metadata.labels, e.status.pod_ip) for e in found] or [
            End(namespace, own, labels)
        ]

    by_namespace: dict[str, list[Pod]] = {}
    for pod in (each for each in survey.caches[POD] if not each.ended):
        by_namespace.setdefault(pod.metadata.namespace, []).append(pod)
    with_heads = {name for name, pods in by_namespace.items() if any(_is_head(each) for each in pods)}
    blocked: dict[tuple[str, ...], set[str]] = {}
    for namespace in with_heads | {each.metadata.namespace for each in survey.caches[LOCAL_QUEUE]}:
        for source in ends(NAMESPACE, LABELS):
            for head in ends(namespace, _HEAD):
                if names := blocking(policies, source, head, DASHBOARD_PORT, "dashboard"):
                    blocked.setdefault(tuple(names), set()).add(namespace)
    remedy = f"Allow TCP port {DASHBOARD_PORT} from the pods of {NAMESPACE}, or no RayJob can be followed."
    return [
        Finding(
            f"NetworkPolicy {some_of(names, 3)} keeps the controller from Ray's dashboard"
            f" in {some_of(sorted(places), 5)}.",
            remedy,
            serious=not places.isdisjoint(with_heads),
        )
        for names, places in sorted(blocked.items())
    ]


def _is_head(pod: Pod) -> bool:
    return _HEAD.items() <= pod.metadata.labels.items()
