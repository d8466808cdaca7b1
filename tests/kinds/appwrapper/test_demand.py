import re

import pytest

from gangline.kinds.appwrapper.demand import Part
from gangline.lifecycle.pod_sets import GATE
from gangline.model.errors import Invalid
from tests.builders import group, manifest, ray_cluster, ray_job, table, template
from tests.kinds.appwrapper.reading import KIND, job_of, wrapper_of
from tests.kinds.appwrapper.wrapping import (
    deployment,
    job,
    job_set,
    newer,
    older,
    pod,
    pytorch_job,
    service,
    tracked,
)


def widget(**spec):
    return manifest("example.com/v1", "Widget", "it", spec)


def declaring(item, **counts):
    return {"template": item, "podSets": [{"path": path, "replicas": n} for path, n in counts.items()]}


def counts(wrapper):
    return {re.sub(r".*?template\b\.?", "", r.path, count=1): r.count for r in KIND.pod_sets(job_of(wrapper))}


def to_create(manifest):
    wrapper = wrapper_of(manifest)
    return Part.of(wrapper, wrapper.items[0], {}).manifest()


@table(
    "item, expected",
    {
        "Pod": (pod(), {"": 1}),
        "Job": (job(pods=3), {"spec.template": 3}),
        "few completions": (job(pods=3, spec={"completions": 2}), {"spec.template": 2}),
        "no completions": (job(pods=3, spec={"completions": None}), {"spec.template": 3}),
        "Deployment": (deployment(replicas=None), {"spec.template": 1}),
        "StatefulSet": (deployment(replicas=4, kind="StatefulSet"), {"spec.template": 4}),
        "JobSet": (job_set(replicas=2, pods=3), {"spec.replicatedJobs[0].template.spec.template": 6}),
        "Service": (service(), {}),
        "RayCluster": (
            ray_cluster("ray", group(replicas=2, numOfHosts=4)),
            {"spec.headGroupSpec.template": 1, "spec.workerGroupSpecs[0].template": 8},
        ),
        "RayJob": (
            ray_job("ray"),
            {"spec.rayClusterSpec.headGroupSpec.template": 1, "spec.submitterPodTemplate": 1},
        ),
        "PyTorchJob": (
            pytorch_job(workers=3),
            {"spec.pytorchReplicaSpecs.Master.template": 1, "spec.pytorchReplicaSpecs.Worker.template": 3},
        ),
    },
)
def test_both_dialects_find_the_same_pods_in_a_known_kind(item, expected):
    assert counts(newer("it", item)) == counts(older("it", item)) == expected


def test_declared_paths_lead_through_maps_and_lists():
    item = widget(lead=template(), pools=[{"pod": template()}] * 2)
    paths = {"spec.lead": 1, "spec.pools[0].pod": 2, "spec.pools[1].pod": 3}
    assert (
        counts(newer("it", declaring(item, **{f"template.{path}": n for path, n in paths.items()}))) == paths
    )


def test_custom_pod_resources_go_with_the_templates_in_the_order_of_their_paths():
    item = tracked(widget(pools=[template()] * 12), custompodresources=[{"replicas": n} for n in range(12)])
    assert counts(older("it", item)) == {f"spec.pools[{n}]": n for n in range(12)}


@table(
    "path, words",
    {
        "not from the template": ("spec.pod", "is not such as"),
        "outside the spec": ("template.status.pod", "is not such as"),
        "the object itself": ("template", "only for a Pod"),
        "an open bracket": ("template.spec.pools[0", "is not such as"),
        "a negative index": ("template.spec.pools[-1]", "is not such as"),
        "absent": ("template.spec.other", "spec.other: there is no pod template here"),
        "past the end": ("template.spec.pools[7]", "spec.pools[7]: there is no pod template here"),
        "into text": ("template.spec.name[0]", "there is no pod template here"),
        "not a template": ("template.spec.pools[0].spec", "needs at least one container"),
    },
)
def test_a_path_that_leads_to_no_template_is_named_with_its_item(path, words):
    item = declaring(widget(name="x", pools=[template()]), **{"template.spec.pools[0]": 1, path: 1})
    with pytest.raises(Invalid, match=re.escape(words) + r".*\(in Widget it\)"):
        counts(newer("it", item))


def test_a_job_is_made_gated_with_nothing_that_would_stop_or_remove_it():
    item = job(spec={"suspend": True, "ttlSecondsAfterFinished": 0}, schedulingGates=[{"name": "theirs"}])
    spec = to_create(newer("it", item))["spec"]
    assert spec.keys() == job()["spec"].keys()
    assert spec["template"]["spec"]["schedulingGates"] == [{"name": "theirs"}, {"name": GATE}]


def test_a_pod_sets_annotations_reach_the_pods_of_a_known_kind():
    item = {"template": job(), "podSets": [{"path": "template.spec.template", "annotations": {"a": "b"}}]}
    assert to_create(newer("it", item))["spec"]["template"]["metadata"]["annotations"]["a"] == "b"


@pytest.mark.parametrize(("of_item", "of_template"), [("web", "other"), ("other", "web")])
def test_in_v1beta1_an_items_labels_reach_its_pods_and_its_selector_settles_a_clash(of_item, of_template):
    item = deployment()
    item["metadata"]["labels"] = {"app": of_item, "team": "red"}
    item["spec"]["template"]["metadata"]["labels"] = {"app": of_template}
    labels = to_create(older("it", item))["spec"]["template"]["metadata"]["labels"]
    assert labels.items() >= {"app": "web", "team": "red", "resourceName": "web"}.items()


def test_under_job_sets_own_controller_a_later_job_has_room_and_is_not_waited_for():
    item = job_set()
    [first] = jobs = item["spec"]["replicatedJobs"]
    jobs.append(first | {"name": "later", "dependsOn": [{"name": "workers", "status": "Complete"}]})
    assert [(each.count, each.awaited) for each in KIND.among([]).pod_sets(job_of(newer("it", item)))] == [
        (1, True),
        (1, False),
    ]
