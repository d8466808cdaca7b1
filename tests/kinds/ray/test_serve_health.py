import json
from types import SimpleNamespace

import msgspec

from gangline.kinds.ray.api import ClusterSpec
from gangline.kinds.ray.layout import Layout
from gangline.kinds.ray.serving.health import Details, State, gist, judged
from gangline.lifecycle.world import Settings
from gangline.model.objects import Meta, read
from tests.builders import cluster_spec, group, table, template

FAILURE = """The deployment failed to start 3 times in a row. Error:
Traceback (most recent call last):
  File "/usr/lib/python3.11/concurrent/futures/_base.py", line 449, in result
    return self.__get_result()
           ^^^^^^^^^^^^^^^^^^^
  File "/opt/site-packages/ray/serve/_private/replica.py", line 1, in initialize
    raise RuntimeError(traceback.format_exc()) from None
  File "/srv/model.py", line 9, in __init__
    load(path)
FileNotFoundError: no weights"""


def health_of(status, deployment, *groups):
    job = SimpleNamespace(name="ray", meta=Meta(), world=SimpleNamespace(settings=Settings()))
    reply = {"applications": {"app": {"status": status, "deployments": {"Model": deployment}}}}
    details = msgspec.json.decode(gist(json.dumps(reply).encode()), type=Details)
    return judged(details, Layout(job, read(cluster_spec(*groups), ClusterSpec)))


def test_a_traceback_keeps_its_heading_the_users_frames_and_the_error():
    message = health_of("DEPLOY_FAILED", {"status": "DEPLOY_FAILED", "message": FAILURE}).message
    assert message.splitlines()[1:] == [FAILURE.splitlines()[1], *FAILURE.splitlines()[-3:]]
    endless = "It failed.\n" + "  a frame\n" * 10**5 + "KeyError: 'x'"
    message = health_of("DEPLOY_FAILED", {"status": "DEPLOY_FAILED", "message": endless}).message
    assert (len(message) < 1600, "It failed.\n  a frame\n" in message, message[-13:]) == (
        True,
        True,
        "KeyError: 'x'",
    )


@table(
    ("needs", "workers", "state"),
    {
        "more GPUs than any pod": ({"GPU": 2}, group(gpus=1), State.TOO_LARGE),
        "a GPU where there is none": ({"GPU": 0.5}, group(), State.TOO_LARGE),
        "more CPUs": ({"CPU": 4}, group(), State.TOO_LARGE),
        "as many as a group that has no pod yet": ({"GPU": 2}, group(replicas=0, gpus=2), State.DEPLOYING),
        "a count that the shell gives": (
            {"GPU": 2},
            group(rayStartParams={"num-gpus": "$GPUS"}),
            State.DEPLOYING,
        ),
        "GPUs by a claim": (
            {"GPU": 1},
            group(pod=template(resourceClaims=[{"name": "gpu"}])),
            State.DEPLOYING,
        ),
        "a resource of Ray's own": ({"node:x": 1}, group(), State.DEPLOYING),
    },
)
def test_a_replica_that_no_pod_could_hold_is_named(needs, workers, state):
    assert health_of("DEPLOYING", {"status": "UPDATING", "required_resources": needs}, workers).state is state


def test_a_reply_that_is_not_serves_is_no_answer():
    assert [gist(each) for each in (b"<html>", b'{"applications": []}', b"[" * 10**5, b"\xff")] == [b""] * 4
