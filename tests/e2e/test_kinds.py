"""Each kind under the real API server, kube-scheduler, controller manager and admission policies."""

import asyncio

import pytest

from gangline.kube import ApiError
from gangline.model.resources import JOB, NAMESPACE
from gangline.queues.podgroups import PLUGINS_GROUP, VOLCANO_GROUP
from tests.builders import flavor, group, manifest, queue, ray_cluster, template
from tests.e2e.harness import gangline
from tests.e2e.replaying import quick, replayed
from tests.kinds.appwrapper.wrapping import newer, pod
from tests.kinds.training.driving import reaches, start
from tests.kinds.training.jobs import elastic, pytorch
from tests.stories import test_batch_jobs as batch_jobs
from tests.stories import test_isolation as isolation
from tests.stories import test_job_set_failures as job_set_failures
from tests.stories import test_job_sets as job_sets
from tests.stories import test_mpi_jobs as mpi_jobs
from tests.stories import test_node_autoscaler as node_autoscaler
from tests.stories import test_placement as placement
from tests.stories import test_preemption as preemption
from tests.stories import test_preflight as preflight
from tests.stories import test_ray_autoscaling as autoscaling
from tests.stories import test_ray_cluster as ray_clusters
from tests.stories import test_ray_job as ray_jobs
from tests.stories import test_real_clusters as real_clusters
from tests.stories import test_sharing as sharing
from tests.stories import test_train_jobs as train_jobs
from tests.stories import test_training as training
from tests.stories import test_volumes as volumes
from tests.stories import test_wrappers as wrappers
from tests.stories import test_wrappers_demand as wrappers_demand
from tests.stories import test_wrappers_failure as wrappers_failure
from tests.stories.test_batch_jobs import queued
from tests.virtual import test_models as models


@replayed(
    quick(ray_clusters.test_a_cluster_gets_its_pods_service_token_and_status),
    quick(ray_clusters.test_the_server_accepts_the_ingress_the_serve_service_and_the_users_head_service),
    quick(autoscaling.test_growth_without_room_waits_gated_and_only_the_named_pods_go),
    quick(ray_jobs.test_a_job_gets_its_cluster_then_its_submitter_under_one_grant),
    ray_jobs.test_a_drained_submitter_is_replaced_and_the_cluster_stays,
    ray_jobs.test_deleting_a_job_cleans_its_clusters_part_of_redis_although_the_owner_is_gone,
    quick(training.test_a_job_created_suspended_in_a_queue_starts_is_preempted_at_no_cost_and_returns),
    training.test_a_job_waits_whole_runs_settles_and_succeeds,
    training.test_scale_resizes_an_elastic_job_and_its_autoscaler_follows_the_policy,
    quick(job_sets.test_preemption_keeps_what_is_complete_and_costs_no_restart),
    job_sets.test_a_job_set_gets_its_jobs_and_service_and_completes,
    job_sets.test_each_exclusive_job_has_one_domain_to_itself,
    job_set_failures.test_a_restart_keeps_its_room_avoids_the_node_and_counts_until_the_limit,
    job_set_failures.test_a_container_that_crashes_in_place_is_told_although_its_pod_is_deleted,
    job_set_failures.test_an_evicted_and_then_a_deleted_pod_restart_it_at_no_cost,
    quick(train_jobs.test_initializers_run_first_and_hold_no_gpu),
    quick(mpi_jobs.test_a_lost_worker_and_then_a_lost_launcher_restart_the_gang_at_no_cost),
    quick(batch_jobs.test_a_preempted_job_is_suspended_and_resumes_at_no_cost_to_its_backoff_limit),
    batch_jobs.test_a_job_that_has_run_before_joins_a_queue_once_it_is_suspended,
    batch_jobs.test_an_admitted_job_gains_nothing_by_losing_its_label_or_by_growing,
    batch_jobs.test_a_waiting_job_that_loses_its_label_leaves_the_queue,
    quick(wrappers_demand.test_nothing_is_made_until_every_pod_fits_and_then_each_is_pinned),
    quick(wrappers_failure.test_it_succeeds_with_its_items_which_go_after_their_time_to_live),
    wrappers_demand.test_a_deployment_scales_and_rolls_within_its_quota,
    wrappers_demand.test_ray_and_training_jobs_run_under_the_wrappers_one_grant,
    wrappers.test_a_wrapper_that_waits_for_its_pods_to_go_is_terminating,
    wrappers.test_wrappers_that_have_settled_cause_no_writes_even_at_a_restart,
    quick(sharing.test_quota_holds_a_job_until_the_pods_of_another_have_gone),
    sharing.test_queues_written_in_the_older_version_share_a_cohort,
    preemption.test_a_high_priority_job_evicts_exactly_one_of_two_victims_which_is_told_why_and_returns,
    quick(preflight.test_it_preempts_once_its_spec_is_corrected),
    quick(preflight.test_it_preempts_once_its_resource_quota_would_have_room),
    preflight.test_it_preempts_once_what_it_lacked_is_there,
    isolation.test_the_minimum_of_a_group_that_is_added_starts_whole,
    isolation.test_a_job_whose_record_would_not_fit_gives_the_limit_and_holds_nothing,
    quick(placement.test_pods_avoid_taints_cordons_and_other_peoples_pods_and_keep_their_own_affinity),
    quick(placement.test_host_ports_and_anti_affinity_spread_a_gang_as_kube_scheduler_demands),
    quick(placement.test_a_misspelt_field_in_a_template_is_named_and_not_dropped),
    node_autoscaler.test_from_an_empty_pool_a_gang_gets_nodes_through_placeholders_and_none_remains,
    real_clusters.test_a_pod_tolerates_the_taint_of_a_resource_that_it_asks_for_and_no_other_pod_does,
    real_clusters.test_a_worker_that_cannot_pull_its_image_is_named_at_once_and_the_job_is_not_running,
    volumes.test_a_gang_whose_volume_is_in_a_full_zone_holds_nothing_until_that_has_room,
    volumes.test_all_pods_that_mount_a_claim_for_one_node_share_one_whatever_their_job,
    placement.test_a_limit_ranges_defaults_count_as_demand,
    placement.test_a_gang_is_taken_back_when_the_server_refuses_one_pod_and_starts_once_it_relents,
    quick(models.test_a_dry_run_shows_what_admission_adds_and_stores_nothing),
    quick(models.test_a_wrong_pod_is_refused_with_its_cause),
    quick(models.test_a_resource_quota_counts_pods_until_they_end_and_is_checked_last),
    models.test_a_terminating_namespace_refuses_new_objects_and_waits_for_a_finalizer,
)
async def test_a_story_holds_on_the_real_control_plane(space, story):
    await story(space)


@pytest.mark.quick
async def test_a_training_jobs_crd_refuses_a_long_name_and_a_new_manager_and_shows_the_state(space):
    await space.nodes()
    with pytest.raises(ApiError, match="at most 54 characters"):
        await space.apply(pytorch("n" * 55))
    job, pods = await start(space, pytorch(run={"managedBy": "kubeflow.org/training-operator"}))
    with pytest.raises(ApiError, match="immutable"):
        await space.patch(job, {"spec": {"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}}})
    await space.end_pod(pods["master-0"])
    await reaches(space, job, "Succeeded")
    assert "Succeeded" in (await space.cluster.kubectl("get", "pytorchjobs", "-n", space.name))[1]


async def test_kubectl_scales_a_training_job_and_deletes_a_wrapper_by_its_short_name(space):
    await space.nodes()
    job, _ = await start(space, elastic(workers=2), 2)
    await space.running(wrapper := await space.apply(newer("all", pod())), 1)
    for words in (
        ("scale", "PyTorchJob", "j", "--replicas=3"),
        ("delete", "aw", "all", "--cascade=foreground"),
    ):
        code, _, complaint = await space.cluster.kubectl(*words, "-n", space.name)
        assert code == 0, complaint
    await space.running(job, 3)
    assert not await space.pods(wrapper, terminating=True)


async def test_pod_security_is_explained_in_the_servers_words(space):
    await space.nodes()
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    await space.api.patch(NAMESPACE, "", space.name, {"metadata": {"labels": labels}})
    job = await space.apply(
        ray_cluster("ray", group(pod=template(container={"securityContext": {"privileged": True}})))
    )
    await space.status(job, lambda status: "violates PodSecurity" in status["reason"])


async def test_a_cron_jobs_jobs_are_queued(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 1))
    each = queued("each")
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"metadata": each["metadata"], "spec": each["spec"]}}
    await space.apply(manifest("batch/v1", "CronJob", "yearly", spec))
    code, _, errors = await space.cluster.kubectl(
        "create", "job", "now", "--from=cronjob/yearly", "-n", space.name
    )
    assert code == 0, errors
    [made] = await space.list(JOB)
    await space.running(made, 1)
    assert (await space.record(made)).grant.queue == "team"


@pytest.mark.parametrize(
    ("scheduler", "crd"), [("Volcano", VOLCANO_GROUP), ("default-scheduler", PLUGINS_GROUP)], ids=str
)
async def test_the_controller_names_what_it_needs_where_there_is_no_crd(cluster, scheduler, crd):
    words = ("controller", "--kubeconfig", cluster.controller.kubeconfig, "--gang-scheduler-name", scheduler)
    code, _, complaint = await asyncio.wait_for(gangline(*words), 60)
    assert (code, str(crd) in complaint, "Traceback" in complaint) == (1, True, False), complaint
