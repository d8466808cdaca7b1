import asyncio

from gangline.controller._pod_requests import PodRequests
from gangline.model.actions import PodRequest
from gangline.model.resources import POD


async def test_a_decision_that_outlasts_the_controller_starts_no_poll():
    async with asyncio.TaskGroup() as tasks:
        requests = PodRequests(None, None, tasks, lambda request: None)
    before = asyncio.all_tasks()
    requests.keep_polling((POD, "ns", "job"), {PodRequest("ns", "head", "uid", "", 8265, "/")})
    assert asyncio.all_tasks() == before
