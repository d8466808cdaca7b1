"""What upstream's webhook would refuse of a JobSet is named by its path."""

import pytest

from gangline.kinds.jobset.api import Spec
from gangline.kinds.jobset.validation import check
from gangline.model.errors import Invalid
from gangline.model.objects import read
from tests.builders import table
from tests.kinds.jobset.sets import EXCLUSIVE, entry, job_set

ONE = entry()
CLAIM = {"templates": [{"metadata": {"name": "data"}}]}
MOUNTS = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}


def ruled(*rules):
    return job_set("j", ONE, restarts=1, rules=[{"action": "FailJobSet", **each} for each in rules])


def coordinated(given=ONE, **pod):
    return job_set("j", given, spec={"coordinator": {"replicatedJob": "workers", **pod}})


@table(
    "given, words",
    {
        "no entry": (job_set("j"), "spec.replicatedJobs: needs at least one Job"),
        "a billion Jobs": (job_set("j", entry(replicas=10**9, pods=0)), "makes 1,000,000,000 Jobs"),
        "a large template many times": (
            job_set("j", entry(replicas=128, container={"args": ["x" * 40_000]})),
            "its 128 largest Jobs may take 4 MiB together",
        ),
        "a target with no Jobs": (
            job_set(
                "j",
                ONE,
                entry("none", replicas=0),
                spec={"successPolicy": {"targetReplicatedJobs": ["none"]}},
            ),
            "so it could never succeed",
        ),
        "a name twice": (job_set("j", ONE, ONE), "replicatedJobs[1].name: workers is given twice"),
        "capitals": (job_set("j", entry("Workers")), "makes the name j-Workers-0-0-xxxxx, which must"),
        "a long name": (job_set("j" * 50, ONE), "replicatedJobs[0].name: makes the name"),
        "fewer than none": (job_set("j", entry(replicas=-1)), "replicas: must not be negative"),
        "no completions": (job_set("j", entry(job={"completions": None})), "spec.completions: must be given"),
        "text for a count": (job_set("j", entry(pods="2")), "template.spec.parallelism: expected int"),
        "no container": (job_set("j", entry(containers=[])), "template.spec.containers: a pod needs"),
        "a later dependency": (
            job_set("j", entry(after={"next": "Ready"}), entry("next")),
            "replicatedJobs[0].dependsOn: next is not an earlier entry",
        ),
        "two orders": (
            job_set(
                "j",
                ONE,
                entry("b", after={"workers": "Ready"}),
                spec={"startupPolicy": {"startupPolicyOrder": "InOrder"}},
            ),
            "cannot be used with startupPolicyOrder",
        ),
        "an unknown target": (
            job_set("j", ONE, spec={"successPolicy": {"targetReplicatedJobs": ["worker"]}}),
            "there is no entry worker; did you mean workers?",
        ),
        "an unknown reason": (ruled({"onJobFailureReasons": ["OOM"]}), "OOM is not one of BackoffLimit"),
        "a rule's name twice": (
            ruled({"name": "failurePolicyRule1"}, {}),
            "rules[1].name: failurePolicyRule1 is",
        ),
        "a bad pattern": (
            ruled({"onJobFailureMessagePatterns": ["("]}),
            "Patterns[0]: is no regular expression",
        ),
        "a huge pattern": (ruled({"onJobFailureMessagePatterns": ["(\\pL{30}){30}"]}), "pattern too large"),
        "restarting one Job": (ruled({"action": "RestartJob"}), "RestartJob is not supported"),
        "a coordinator's Job": (coordinated(jobIndex=1), "coordinator.jobIndex: must be below"),
        "a coordinator's pod": (coordinated(podIndex=1), "coordinator.podIndex: must be below"),
        "a coordinator with no index": (
            coordinated(entry(job={"completionMode": "NonIndexed"})),
            "must be Indexed",
        ),
        "a claim that nobody mounts": (
            job_set("j", ONE, spec={"volumeClaimPolicies": [CLAIM]}),
            "no container mounts a volume 'data'",
        ),
        "a claim and a volume": (
            job_set(
                "j",
                entry(container=MOUNTS, volumes=[{"name": "data"}]),
                spec={"volumeClaimPolicies": [CLAIM]},
            ),
            "has its own volume data",
        ),
        "a topology that is no label": (
            job_set("j", ONE, annotations={EXCLUSIVE: "a b"}),
            "is not a node label's key",
        ),
    },
)
def test_a_wrong_spec_is_refused(given, words):
    with pytest.raises(Invalid) as refusal:
        check(given["metadata"]["name"], given["metadata"]["annotations"], read(given["spec"], Spec, "spec"))
    assert words in str(refusal.value)
