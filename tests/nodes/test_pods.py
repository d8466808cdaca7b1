"""Plain pods, on kubelets that count their own devices."""

from tests.builders import default_queue, flavor
from tests.kinds.appwrapper.wrapping import deployment
from tests.kinds.pods.owners import GATED, lone_pod, split
from tests.nodes.jobs import SLOW, pod
from tests.stories.test_pods import uses


async def test_a_pod_that_never_asked_is_charged_and_a_deployment_gets_what_is_left(space):
    sleeping = pod("sleep", "inf")
    await space.apply(flavor(), *(made := default_queue("team", 2)))
    stray = await space.apply(lone_pod(**sleeping))
    await uses(space, made[0], 1)
    await space.apply(deployment(replicas=2, **sleeping, **GATED))
    await split(space, 1, 1, "app=web", SLOW)
    await space.delete(stray)
    await split(space, 2, 0, "app=web", SLOW)
