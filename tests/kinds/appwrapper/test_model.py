import math
import re

import pytest

from gangline.kinds.appwrapper import WRAPPABLE, wrappable
from gangline.kinds.appwrapper.model import duration
from gangline.model.errors import GanglineError, Invalid
from tests.builders import group, manifest, ray_cluster, table
from tests.kinds.appwrapper.reading import KIND, job_of, wrapper_of
from tests.kinds.appwrapper.wrapping import deployment, job, newer, older, pod, service, tracked


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *{"0": 0, "90s": 90, "1h30m": 5400, "1.5h": 5400, ".5m": 30, "+2s": 2, "-1m": -60}.items(),
        *{"1m500ms": 60.5, "2000000us": 2, "3600000000000ns": 3600}.items(),
        *(
            (bad, None)
            for bad in ("", "5", "s", "-", "1d", "1 s", "1S", "1e3s", "1m-1s", "٣s", "9" * 99 + "h")
        ),
    ],
)
def test_durations_are_read_as_go_reads_them(text, seconds):
    assert duration(text) == pytest.approx(seconds)


@table(
    "name, text, field, expected",
    {
        "given": ("warmupGracePeriodDuration", " 2m ", "warmup_grace", 120),
        "malformed": ("warmupGracePeriodDuration", "soon", "warmup_grace", 300),
        "negative": ("failureGracePeriodDuration", "-1s", "failure_grace", 0),
        "over a day": ("retryPausePeriodDuration", "25h", "retry_pause", 86400),
        "over a week": ("successTTLDuration", "200h", "kept_after_success", 7 * 86400),
        "no retries": ("retryLimit", "0", "retry_limit", 0),
        "a malformed limit": ("retryLimit", "-1", "retry_limit", 3),
        "codes": ("terminalExitCodes", "1, 42,,x,7y,137", "terminal_codes", {1, 42, 137}),
    },
)
def test_annotations_are_clamped_and_a_malformed_one_gives_the_default(name, text, field, expected):
    assert getattr(wrapper_of(newer("it", pod(), settings={name: text})).policy, field) == expected


@table(
    "requeuing, waits",
    {
        "by default": ({}, [300, 600, 1200, 2400]),
        "linear": ({"timeInSeconds": 10, "growthType": "linear"}, [10, 20, 30, 40]),
        "none": ({"timeInSeconds": 10, "growthType": "none"}, [10] * 4),
        "capped": ({"timeInSeconds": 10, "maxTimeInSeconds": 25}, [10, 20, 25, 25]),
        "times that are not positive": ({"timeInSeconds": 0, "maxTimeInSeconds": -1}, [300, 600, 1200, 2400]),
    },
)
def test_patience_grows_with_each_requeuing(requeuing, waits):
    policy = wrapper_of(older("it", pod(), spec={"schedulingSpec": {"requeuing": requeuing}})).policy
    assert [policy.patience(count) for count in range(4)] == waits
    assert math.isfinite(policy.patience(10**6))


@table(
    "wrapper, path, labels",
    {
        "v1beta1": (
            older("it", job(queue="team")),
            "spec.resources.GenericItems[0].generictemplate",
            {"appwrapper.mcad.ibm.com": "it", "resourceName": "job"},
        ),
        "the typed list": (
            older("it", spec={"resources": {"Items": [{"template": job(queue="team")}]}}),
            "spec.resources.Items[0].template",
            {"appwrapper.mcad.ibm.com": "it", "resourceName": "job"},
        ),
        "v1beta2": (
            newer("it", job(queue="team")),
            "spec.components[0].template",
            {"workload.codeflare.dev/appwrapper": "it"},
        ),
    },
)
def test_each_dialect_gives_the_same_item_with_its_own_labels_and_no_queue(wrapper, path, labels):
    [item] = wrapper_of(wrapper).items
    assert (str(item), item.path, item.manifest["spec"]) == ("Job job", path, job()["spec"])
    assert item.manifest["metadata"] == {
        "name": "job",
        "namespace": "ns",
        "labels": labels,
        "annotations": {},
    }


def test_generated_names_differ_between_items_and_stay_between_decisions():
    wrapper = newer("it", *[pod() | {"metadata": {"generateName": "pod-"}}] * 2)
    first, again = ([each.name for each in wrapper_of(wrapper).items] for _ in range(2))
    assert (first, len(set(first))) == (again, 2)
    assert all(re.fullmatch("pod-[a-z0-9]{5}", each) for each in first)


@table(
    "wrapper, words",
    {
        "empty": (older("it"), "spec: wraps nothing"),
        "both dialects": (newer("it", pod(), spec=older("it", pod())["spec"]), "has both"),
        "a long name": (older("x" * 64, pod()), "metadata.name: may have at most 63"),
        "an item twice": (newer("it", pod(), pod()), "components[1].template: Pod pod is wrapped twice"),
        "too many": (newer("it", *(service(f"s{n}") for n in range(129))), "more than 128 items"),
        "no kind": (
            newer("it", {"apiVersion": "v1"}),
            "components[0].template: object missing required field kind",
        ),
        "odd labels": (newer("it", pod() | {"metadata": {"labels": 3}}), "got int (in a Pod)"),
        "a slash": (newer("it", pod("a/b")), "Pod a/b has a slash"),
        "an odd hold": (older("it", pod(), annotations={"gangline.dev/hold-seconds": "1m"}), "whole number"),
    },
)
def test_what_cannot_be_read_is_named(wrapper, words):
    with pytest.raises(Invalid, match=re.escape(words)):
        wrapper_of(wrapper)


def test_an_items_finalizers_are_dropped_and_that_is_said():
    wrapper = wrapper_of(
        newer("it", pod() | {"metadata": {"name": "pod", "finalizers": ["example.com/hold"]}})
    )
    assert "finalizers" not in wrapper.items[0].manifest["metadata"]
    assert "finalizers" in wrapper.ignored_fields()[0]


@table(
    "wrapper, finishes",
    {
        "tracked": (older("it", tracked(job()), deployment()), True),
        "untracked": (older("it", job(), tracked(pod(), " , ")), False),
        "a Job and a Service": (newer("it", job(), service()), True),
        "only a Service": (newer("it", service()), False),
        "a Job and a cluster": (newer("it", job(), ray_cluster("ray", group())), False),
    },
)
def test_it_is_known_beforehand_whether_a_wrapper_can_end(wrapper, finishes):
    assert KIND.finishes(job_of(wrapper).object) is finishes


def test_the_list_of_kinds_can_be_changed_and_holds_nothing_that_gives_rights():
    kinds = wrappable(["networking.k8s.io/v1/NetworkPolicy", "example.com/v1/Ox/oxen"], ["pod", "PodGroup"])
    assert {each.plural for each in set(kinds) - set(WRAPPABLE)} == {"networkpolicies", "oxen"}
    assert {each.kind for each in set(WRAPPABLE) - set(kinds)} == {"Pod", "PodGroup"}
    assert not [
        each for each in WRAPPABLE if "rbac" in each.group or each.kind in ("Secret", "ServiceAccount")
    ]
    with pytest.raises(Invalid, match="Secret it cannot be wrapped"):
        wrapper_of(newer("it", manifest("v1", "Secret", "it")))


@table(
    "allow, forbid, words",
    {
        "RBAC": (["rbac.authorization.k8s.io/v1/RoleBinding"], [], "can never be wrapped"),
        "a queue": (["kueue.x-k8s.io/v1beta2/LocalQueue"], [], "can never be wrapped"),
        "a wrapper": (["mcad.ibm.com/v1beta1/AppWrapper"], [], "can never be wrapped"),
        "a bare kind": (["Widget"], [], "is not APIVERSION/KIND"),
        "a wildcard": (["v1/Widget/*"], [], "is not APIVERSION/KIND"),
        "a slip": ([], ["Deploymnet"], "is not among"),
        "too many": ([f"example.com/v1/Kind{n}" for n in range(28)], [], "At most 30"),
    },
)
def test_a_wrong_change_to_the_list_is_refused(allow, forbid, words):
    with pytest.raises(GanglineError, match=words):
        wrappable(allow, forbid)
