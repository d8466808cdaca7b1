"""What the commands say of services and schedules."""

import asyncio

from gangline.client import steering
from gangline.client.details import page
from gangline.client.files import documents_of
from gangline.client.follower import Listener
from gangline.client.following import follow
from gangline.client.locating import locate
from gangline.client.overview import overview
from gangline.client.selecting import Selection, selected_jobs, selected_rows
from gangline.client.starts import try_out
from gangline.client.wording import explanation
from tests.builders import GPU, flavor, group, queue, ray_cluster
from tests.kinds.ray.services import STOP_FIRST, new_image, ray_cron_job, ray_service, serve_config
from tests.stories.serving import says, serves, with_serve
from tests.virtual.patches import merged
from tests.virtual.serve import BROKEN


async def team(space, gpus=1):
    with_serve(space)
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", gpus), *queue("other", 4))


async def listed(space):
    return await selected_rows(
        space.api, space.name, Selection(), (await overview(space.api, space.name)).jobs
    )


async def told(space, name):
    return "\n".join(explanation((await page(space.api, await locate(space.api, space.name, name))).job))


async def verdict_of(space, name):
    job = await locate(space.api, space.name, name)
    return (await follow(space.api, [job], Listener(lambda *_: None, None, lambda *_: None)))[0]


async def test_a_waiting_service_has_its_clusters_place_and_figures_and_can_be_moved(space):
    await team(space)
    await space.running(await space.apply(ray_cluster("first", group(gpus=1), queue="team")), 2)
    service = await space.apply(ray_service(queue="team"))
    await says(space, service, "Ready", "Needs more quota")
    await space.cluster.settle()
    assert [(each.title, each.state, each.place) for each in await listed(space)] == [
        ("raycluster/first", "Running", None),
        ("rayservice/svc", "Waiting", 1),
    ]
    text = await told(space, "svc")
    assert ("1st in queue team" in text, text.count("quota   any: 1 nvidia.com/gpu needed, 0 free")) == (
        True,
        1,
    ), text

    await steering.move(space.api, await locate(space.api, space.name, "svc"), "other")
    assert (await verdict_of(space, "svc")).good
    found = await page(space.api, await locate(space.api, space.name, "svc"))
    assert (found.job.resources[GPU], [each.state for each in found.pods]) == ("1", ["Ready", "Idle"])


async def test_an_upgrade_that_waits_has_a_row_of_its_own_and_is_waited_for(space):
    await team(space)
    await serves(space, service := await space.apply(ray_service(queue="team")))
    await space.patch(service, new_image("two"))
    await says(space, service, "UpgradeInProgress", "Needs more quota")
    assert [(each.kind, each.state, each.reason, each.owner) for each in await listed(space)] == [
        ("RayService", "Running", "UpgradeWaits", ""),
        ("RayCluster", "Waiting", "WaitingForQuota", "rayservice/svc"),
    ]
    print(text := await told(space, "svc"))
    assert "stop-first" in text

    waiting = asyncio.create_task(verdict_of(space, "svc"))
    await asyncio.sleep(60)
    assert not waiting.done()
    await space.patch(service, {"metadata": {"annotations": STOP_FIRST}})
    assert (await waiting).good


async def test_a_failed_application_ends_the_wait_with_rays_words(space):
    await team(space)
    await space.apply(ray_service(spec={"serveConfigV2": serve_config(import_path=BROKEN)}))
    verdict = await verdict_of(space, "svc")
    assert (verdict.good, "No module named 'broken'" in verdict.message) == (False, True)
    assert (await told(space, "svc")).count("No module named 'broken'") == 1


async def test_a_schedule_says_when_it_is_next_due_and_its_jobs_stand_beside_it(space):
    await team(space)
    await space.apply(ray_cron_job(queue="team"), ray_cron_job("wrong", "daily"))
    assert "Its next job is due at" in (await verdict_of(space, "nightly")).message
    assert "is no schedule" in (await verdict_of(space, "wrong")).message
    wrong = await locate(space.api, space.name, "wrong")
    await space.cluster.controller.kill()
    await space.api.patch(
        wrong.resource, space.name, "wrong", {"spec": {"schedule": "@yearly", "timeZone": "Asia/Tokyo"}}
    )
    assert "which is 00:00 in Asia/Tokyo" in (await verdict_of(space, "wrong")).message
    await space.cluster.controller.start()
    await steering.move(space.api, wrong, "other")
    await space.delete(queue("other", 0)[1])
    assert "LocalQueue other does not exist" in (await verdict_of(space, "wrong")).message
    await asyncio.sleep(600)
    assert [(each.kind, each.state) for each in await listed(space)] == [
        ("RayJob", "Running"),
        ("RayCronJob", "Waiting"),
        ("RayCronJob", "Scheduled"),
    ]
    assert "Its latest job, rayjob/nightly-" in await told(space, "nightly")


async def test_both_are_chosen_suspended_and_tried_out_like_any_job(space):
    await team(space)
    await serves(space, await space.apply(ray_cron_job(schedule="@yearly"), ray_service(queue="team")))
    chosen = await selected_jobs(space.api, space.name, Selection(["*"]))
    assert [str(job) for job, _ in chosen] == ["raycronjob/nightly", "rayservice/svc"]
    for job, _ in chosen:
        await steering.suspend(space.api, job, True)
    await space.cluster.settle()
    assert [each.state for each in await listed(space)] == ["Suspended"] * 2

    manifests = ray_service("large", group(gpus=2), queue="team"), ray_cron_job("small", queue="team")
    documents = documents_of(
        "trial", [merged(each, {"metadata": {"namespace": space.name}}) for each in manifests]
    )
    large, small = await try_out(space.api, documents, "")
    assert ("more quota" in large.obstacle, bool(small.start.expected)) == (True, True), (large, small)


async def test_a_trial_of_an_edit_that_takes_no_new_cluster_needs_no_room(space):
    await team(space)
    await serves(space, await space.apply(service := ray_service(queue="team")))
    edit = {"metadata": {"namespace": space.name}, "spec": {"serveConfigV2": serve_config(2)}}
    for patch, at_once in (edit, True), (merged(edit, new_image("two")), False):
        [trial] = await try_out(space.api, documents_of("trial", [merged(service, patch)]), "")
        assert bool(trial.start.expected) == at_once
