"""Upstream's CRDs on the real control plane, which also evaluates their CEL rules."""

import json

import pytest
import yaml

from gangline.client.installing import install_crds
from gangline.install import crds
from gangline.kinds import KINDS
from gangline.kinds.ray.api import RAY_JOB
from tests.builders import manifest, needs_reference, ray_cluster, template, upstream_crds
from tests.e2e.harness import gangline, installed
from tests.e2e.replaying import quick, replayed
from tests.kinds.appwrapper.wrapping import small_crd
from tests.kinds.ray.services import ray_cron_job
from tests.space import eventually, uids
from tests.stories import test_gang_schedulers as gang_schedulers
from tests.stories import test_job_set_takeover as job_sets
from tests.stories import test_ray_cluster as ray_clusters
from tests.stories import test_ray_job as ray_jobs
from tests.stories import test_takeover as takeover
from tests.stories import test_train_jobs as train_jobs
from tests.stories import test_training_upstream_crds as training
from tests.stories.test_ray_service_takeover import kuberays_objects

pytestmark = needs_reference


@pytest.fixture(scope="module")
async def cluster():
    projects = "kuberay", "kuberay-serving", "kueue", "training", "appwrapper", "volcano", "scheduler-plugins"
    async with installed(crds=upstream_crds(*projects, "jobset", "trainer", "mpi")) as cluster:
        yield cluster


@replayed(
    quick(takeover.test_a_ray_cluster_over_its_quota_is_adopted_with_no_pod_restarted_and_then_looked_after),
    quick(takeover.test_a_running_ray_job_keeps_its_cluster_and_is_not_submitted_again),
    quick(takeover.test_a_training_job_is_adopted_with_its_finished_replica_and_runs_to_its_end),
    takeover.test_a_running_wrapper_keeps_its_items_and_their_pods,
    takeover.test_what_gangline_does_not_run_is_left_alone_and_still_counted,
    takeover.test_a_dry_run_writes_nothing_and_says_what_it_would_do,
    job_sets.test_an_adopted_job_set_is_preempted_and_then_placed_like_any_other,
    job_sets.test_an_mpi_job_is_adopted_with_its_key_and_then_looked_after,
    train_jobs.test_patches_merge_by_name_and_reach_it_around_a_suspension_as_its_runtime_does_not,
    ray_clusters.test_a_cluster_gets_its_pods_service_token_and_status,
    ray_clusters.test_suspending_removes_the_pods_and_keeps_the_service_and_deleting_the_field_resumes,
    ray_jobs.test_a_preempted_job_says_so_and_starts_again_at_no_cost,
    ray_jobs.test_settled_jobs_in_every_phase_cause_no_writes_even_across_a_restart,
    training.test_every_kind_restarts_settles_and_keeps_its_first_failure_to_the_end,
    gang_schedulers.test_a_ray_clusters_group_takes_kuberays_labels_and_follows_its_size,
    gang_schedulers.test_the_group_comes_before_the_pods_is_not_written_for_a_restart_and_goes_at_the_end,
)
async def test_a_story_holds_on_upstreams_crds(space, story):
    await story(space)


async def test_a_service_is_adopted_and_a_schedule_makes_its_job(space):
    service, cluster = await kuberays_objects(space)
    await space.apply(ray_cron_job(schedule="* * * * *"))
    pods = await space.pods()
    await space.cluster.controller.start()

    status = await space.status(
        service, lambda status: status["activeServiceStatus"]["rayClusterStatus"]["state"] == "ready"
    )
    assert (status["is"]["Ready"], status["is"]["Admitted"]) == (True, True)
    assert uids(await space.pods(cluster)) == uids(pods)
    [job, *_] = await eventually(lambda: space.list(RAY_JOB), 70)
    await space.running(job, 1, "ray.io/node-type=head")
    code, out, _ = await space.gangline("queue", kubeconfig=await space.user("view"))
    assert (code, "rayservice/svc" in out, "raycronjob/nightly" in out) == (0, True, True), out


async def test_the_doctor_names_each_fault_with_its_remedy(space):
    cluster = space.cluster
    selector = {
        "selector": {"matchLabels": {"app": "x"}},
        "template": {**template(), "metadata": {"labels": {"app": "x"}}},
    }
    hook = {
        "name": "left.example.com",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": space.name, "name": "gone"}},
        "rules": [
            {
                "apiGroups": ["ray.io"],
                "apiVersions": ["*"],
                "resources": ["rayservices"],
                "operations": ["CREATE"],
            }
        ],
    }
    left = await space.apply(
        manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "left", webhooks=[hook])
    )
    await space.apply(
        manifest("apps/v1", "Deployment", "kuberay-operator", selector),
        manifest("apps/v1", "Deployment", "jobset-controller-manager", selector),
        ray_cluster("tls", spec={"tlsOptions": {"enabled": True}}),
        ray_cluster("history", spec={"historyServerOptions": {}}),
    )
    policy = ("validatingadmissionpolicybinding", "gangline-queued-jobs-start-suspended")
    saved = (await cluster.kubectl("get", *policy, "-o", "json"))[1]
    await cluster.kubectl("delete", *policy)
    await cluster.kubectl("delete", "clusterrolebinding", "gangline-controller")
    try:
        code, out, _ = await gangline("doctor", "--kubeconfig", cluster.box.kubeconfig, "-o", "json")
    finally:
        await space.delete(left)
        await cluster.kubectl("create", "-f", "-", stdin=saved)
        binding = (
            "gangline-controller",
            "--clusterrole=gangline-controller",
            "--serviceaccount=gangline-system:gangline",
        )
        await cluster.kubectl("create", "clusterrolebinding", *binding)

    findings = [
        f"{each['serious']} {each['problem']} {each['remedy']}" for each in json.loads(out)["findings"]
    ]
    expected = [
        ("False", "appwrappers.mcad.ibm.com is not installed", "manifests --crds --keep-crds"),
        ("True", "gangline-system/gangline may not", "gangline manifests"),
        ("True", "gangline-queued-jobs-start-suspended is missing", "gangline manifests"),
        ("True", "looks like KubeRay", "scale deployment kuberay-operator --replicas=0"),
        (
            "True",
            "left.example.com has nothing behind it",
            "kubectl delete mutatingwebhookconfiguration left",
        ),
        ("True", "looks like JobSet's controller", "leaves JobSet and TrainJob to it"),
        ("True", "/tls: spec.tlsOptions", "will not start"),
        ("False", "/history: spec.historyServerOptions", "runs without"),
    ]
    assert code == 1
    assert [
        parts for parts in expected if not any(all(part in each for part in parts) for each in findings)
    ] == []


async def test_the_training_operators_mpi_jobs_are_named_and_their_crd_is_never_displaced(space):
    cluster, admin = space.cluster, ("--kubeconfig", space.cluster.box.kubeconfig)
    await cluster.controller.kill()
    await cluster.kubectl("delete", "crd", "mpijobs.kubeflow.org")
    await install_crds(space.api, [small_crd("kubeflow.org", "v1", "MPIJob")])
    given = manifest("kubeflow.org/v1", "MPIJob", "horovod", {})
    older = await space.apply(given)

    code, _, err = await space.gangline("submit", "-", stdin=json.dumps(given))
    assert (code, "Write apiVersion: kubeflow.org/v2beta1, and give its image OpenSSH" in err) == (1, True), (
        err
    )
    assert (
        f"is the training operator's, and holds {space.name}/horovod."
        in (await gangline("doctor", *admin))[1]
    )
    printed = yaml.safe_load_all((await gangline("manifests", "--crds", "--keep-crds", *admin))[1])
    not_installed = {each["metadata"]["name"] for each in upstream_crds("capacity")}
    others = (each for each in printed if each["metadata"]["name"] not in not_installed)
    assert {each["spec"]["group"] for each in others} == {"gangline.dev", "mcad.ibm.com"}

    [ours] = (each for each in crds(KINDS) if each["spec"]["names"]["kind"] == "MPIJob")
    _, _, err = await cluster.kubectl(
        "apply", "--server-side", "--force-conflicts", "-f", "-", stdin=json.dumps(ours)
    )
    assert "status.storedVersions" in err
    assert await space.get(older) == older
