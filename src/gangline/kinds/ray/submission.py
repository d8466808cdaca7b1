"""Handing a RayJob's entrypoint to Ray: the request itself, and the container that sends it."""

import json
from typing import Any

from gangline.kinds.ray.api import JobSpec
from gangline.kinds.ray.auth import authenticate
from gangline.kinds.ray.layout import Layout
from gangline.lifecycle.pod_sets import LOGS_ANNOTATION
from gangline.model.documents import embedded
from gangline.model.objects import Manifest
from gangline.model.templates import append, editable, set_variables, verbatim

CONTAINER = "ray-job-submitter"

# The request travels as a variable, so that no shell but the Ray cluster's ever reads the entrypoint.
# The job's own failure is not the submitter's: that would only print the same log again.
#
# Two shortcuts free a job's room sooner, and Ray's client takes over if either fails:
# - The client takes a second to import, so a job with no runtime environment to prepare is posted first.
# - Ray's stream of a log stays open for some 5 s after the job has ended. So the job is polled for as long
#   as it is young and its log, which each poll reads whole, is short.
_SUBMIT = """\
import asyncio, contextlib, json, logging, os, time, urllib.request
address, name = "http://" + os.environ["RAY_DASHBOARD_ADDRESS"], os.environ["RAY_JOB_SUBMISSION_ID"]
job, nodes = json.loads(os.environ["GANGLINE_SUBMISSION"]), int(os.getenv("GANGLINE_RAY_NODES", 0))
while True:
    try:
        urllib.request.urlopen(address + "/api/gcs_healthz", timeout=10)
        break
    except OSError:
        time.sleep(1)
new, printed = False, 0
if not nodes and "runtime_env" not in job:
    headers = {"Authorization": "Bearer " + os.getenv("RAY_AUTH_TOKEN", "").strip()}
    post = urllib.request.Request(address + "/api/jobs/", json.dumps(job).encode(), headers)
    with contextlib.suppress(OSError):
        urllib.request.urlopen(post)
        new = True
from ray.job_submission import JobSubmissionClient
os.environ.pop("RAY_ADDRESS", None)
logging.disable(logging.INFO)
client = JobSubmissionClient(address)
if nodes:
    from ray.util.state import list_nodes
    alive = [("state", "=", "ALIVE")]
    while len(list_nodes(address, alive, limit=10000, raise_on_missing_output=False)) < nodes:
        time.sleep(1)
if not new and all(each.submission_id != name for each in client.list_jobs()):
    client.submit_job(**job)
    new = True
soon = time.monotonic() + 60
with contextlib.suppress(RuntimeError, OSError):
    while new and time.monotonic() < soon and printed < 100000:
        time.sleep(0.2)
        ended = client.get_job_status(name).is_terminal()
        text = client.get_job_logs(name)[printed:]
        print(text, end="")
        printed += len(text)
        if ended:
            raise SystemExit
async def follow(skip):
    async for text in client.tail_job_logs(name):
        print(text[skip:], end="")
        skip = max(skip - len(text), 0)
asyncio.run(follow(printed))
while not client.get_job_status(name).is_terminal():
    time.sleep(1)
"""


def request(spec: JobSpec, job_id: str) -> Manifest:
    """The body for Ray's job API. Raises `Invalid` if a part of it cannot be read."""
    body = {
        "entrypoint": spec.entrypoint,
        "submission_id": job_id,
        "runtime_env": embedded(spec.runtime_env_yaml, dict[str, Any], "spec.runtimeEnvYAML"),
        "metadata": dict(spec.metadata),
        "entrypoint_num_cpus": spec.entrypoint_num_cpus,
        "entrypoint_num_gpus": spec.entrypoint_num_gpus,
        "entrypoint_resources": embedded(
            spec.entrypoint_resources, dict[str, float], "spec.entrypointResources"
        ),
    }
    return {key: value for key, value in body.items() if value}


def dashboard_url(cluster: Layout) -> str:
    return f"{cluster.head_host}:{cluster.dashboard_port}"


def submitter_template(spec: JobSpec, cluster: Layout, job_id: str) -> Manifest:
    head = cluster.spec.head_group_spec.template["spec"]
    # Where the head may run and pull its image, so may the submitter.
    like_head = {
        key: head[key] for key in ("imagePullSecrets", "securityContext", "tolerations") if key in head
    }
    template = editable(
        spec.submitter_pod_template or {"spec": {**like_head, "containers": [_container(cluster)]}}
    )
    pod, container = template["spec"], template["spec"]["containers"][0]
    pod.setdefault("restartPolicy", "Never")
    template["metadata"]["annotations"][LOGS_ANNOTATION] = container.get("name", "")
    _instruct(spec, container, dashboard_url(cluster), job_id)
    authenticate(cluster, pod, container)
    return template


def with_sidecar(spec: JobSpec, cluster: Layout, job_id: str) -> Manifest:
    """The head's template, with a container that submits once the workers have joined."""
    template = editable(cluster.spec.head_group_spec.template, annotations={LOGS_ANNOTATION: CONTAINER})
    pod, container = template["spec"], _container(cluster)
    autoscaled = cluster.spec.enable_in_tree_autoscaling
    workers = sum(each.pods(0 if autoscaled else each.replicas) for each in cluster.spec.worker_group_specs)
    _instruct(spec, container, f"127.0.0.1:{cluster.dashboard_port}", job_id)
    set_variables(container, {"GANGLINE_RAY_NODES": str(1 + workers)})
    authenticate(cluster, pod, container)
    append(pod, "containers", [container])
    pod["restartPolicy"] = "Never"
    return template


def _container(cluster: Layout) -> Manifest:
    shared = ("image", "imagePullPolicy", "securityContext")
    return {
        "name": CONTAINER,
        **{key: value for key, value in cluster.head_container.items() if key in shared},
        "resources": {
            "requests": {"cpu": "500m", "memory": "200Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        },
    }


def _instruct(spec: JobSpec, container: Manifest, address: str, job_id: str) -> None:
    variables = {
        "RAY_DASHBOARD_ADDRESS": address,
        "RAY_JOB_SUBMISSION_ID": verbatim(job_id),
        "PYTHONUNBUFFERED": "1",
    }
    if not container.get("command"):
        container |= {"command": ["python", "-c", _SUBMIT], "args": []}
        variables["GANGLINE_SUBMISSION"] = verbatim(json.dumps(request(spec, job_id)))
    container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
    set_variables(container, variables)
