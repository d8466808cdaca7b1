"""A job that takes the place of another."""

from gangline.scheduling import Cause, Policy, Replacement
from tests.scheduling.builders import Cluster, nodes, pods, queue, table

STOPS, SPARES = Replacement("old", stops_first=True), Replacement("old")


def with_old(quota, **terms):
    cluster = Cluster(nodes(2), queue("q", quota, **terms))
    cluster.submit("old", pods(1, gpu=4), queue="q")
    return cluster


@table(
    ("quota", "gpus", "replaces", "victims", "running"),
    {
        "room for both": (8, 4, STOPS, [], {"old", "new"}),
        "room for one": (4, 4, STOPS, ["old"], {"new"}),
        "room for a larger one": (6, 6, STOPS, ["old"], {"new"}),
        "too little even then": (4, 5, STOPS, [], {"old"}),
        "no downtime accepted": (4, 4, SPARES, [], {"old"}),
    },
)
def test_the_old_job_is_stopped_only_if_that_is_accepted_needed_and_enough(
    quota, gpus, replaces, victims, running
):
    cluster = with_old(quota, within_queue=Policy.LOWER)
    cluster.submit("new", pods(1, gpu=gpus), queue="q", priority=1, replaces=replaces)
    cluster.reap()
    assert (cluster.victims, cluster.running) == (victims, running)


@table(("gpus", "running"), {"no larger": (4, {"new", "other"}), "larger": (6, {"old", "other"})})
def test_it_passes_a_hold_only_with_no_more_than_the_old_job_had(gpus, running):
    cluster = with_old(8)
    cluster.submit("other", pods(1, gpu=2), queue="q")
    cluster.submit("overdue", pods(1, gpu=8), queue="q")
    cluster.wait(3600)
    cluster.submit("new", pods(1, gpu=gpus), queue="q", replaces=STOPS)
    cluster.reap()
    assert cluster.running == running


@table(("gpus", "state"), {"could fit beside it": (4, Cause.QUOTA), "could not": (5, "running")})
def test_room_is_held_for_it_only_if_that_could_be_enough(gpus, state):
    cluster = with_old(8)
    cluster.submit("other", pods(1, gpu=2), queue="q")
    cluster.submit("new", pods(1, gpu=gpus), queue="q", replaces=SPARES)
    cluster.wait(3600)
    assert cluster.submit("small", pods(1, gpu=2), queue="q") == state
