"""Random jobs with limits, played through time."""

import math
from unittest import mock

import pytest
from msgspec.structs import replace

from gangline.scheduling import (
    Ask,
    Evicted,
    Flavor,
    Playback,
    Policy,
    Queues,
    Refused,
    Reservation,
    Rules,
    Scheduler,
    Started,
    UserRules,
    _pass,
    _shortcuts,
)
from tests.scheduling.builders import GPU, NAMESPACE, node, pods, queue
from tests.scheduling.oracle import for_seeds

HOUR = 3600


class Timeline:
    def __init__(self, random, without_limits=0.0, windows=0, contested=False):
        """If it is `contested`, users take turns and have limits, and jobs preempt."""
        self.patience = random.choice([None, None, 0, HOUR])
        self.nodes = [node(f"n{n}", gpu=random.choice([4, 8])) for n in range(random.randint(2, 5))]
        self.queues = tuple(queue(f"q{n}", random.randint(8, 30)) for n in range(random.randint(0, 2)))
        if contested:
            users = random.choice([None, UserRules(True), UserRules(True, {GPU: 16}, 3)])
            terms = {"parent": "all", "users": users, "within_queue": Policy.LOWER, "reclaim": Policy.LOWER}
            self.queues = tuple(replace(each, **terms) for each in self.queues)
        self.windows = []
        for number in range(windows):
            start, some = random.uniform(0, 30 * HOUR), random.sample(self.nodes, random.randint(1, 2))
            room = dict.fromkeys(each.name for each in some)
            self.windows.append(Reservation(str(number), start, start + random.uniform(1, 5 * HOUR), room))
        self.jobs, now = [], 0
        for number in range(40):
            now += random.expovariate(1 / 1800)
            limit = random.choice([0.5, 1, 3, 6, 12]) * HOUR
            size = pods(
                random.choice([1, 1, 2, 3]), gpu=random.choice([1, 2, 4, 8]), cpu=random.randint(1, 9)
            )
            line = random.choice([each.name for each in self.queues] or [""])
            told = None if random.random() < without_limits else limit
            ask = Ask(f"job{number:02}", NAMESPACE, (size,), line, since=now, limit=told)
            if contested:
                ask = replace(ask, user=random.choice("abc"), priority=random.choice([0, 0, 1]))
            self.jobs.append((ask, limit * random.choice([1, random.random()])))

    def play(self, explains=True):
        """Each job's grant, and the earliest start that it was ever promised."""
        errors, grants, promises = [], {}, {}
        scheduler = Scheduler(
            Rules(self.patience, explains=explains), lambda ask, error: errors.append(error)
        )
        scheduler.set_queues(Queues(self.queues, flavors={"any": Flavor()}))
        scheduler.set_reservations(self.windows)
        for each in self.nodes:
            scheduler.set_node(each.name, each)
        playback, arrivals = Playback(scheduler), self.jobs[::-1]
        while (now := min(arrivals[-1][0].since if arrivals else math.inf, playback.due)) < math.inf:
            assert not any(isinstance(each, Evicted) for each in playback.pass_to(now))
            while arrivals and arrivals[-1][0].since <= now:
                playback.submit(*arrivals.pop())
            for event in playback.settle():
                if isinstance(event, Started):
                    grants[event.grant.job] = event.grant
                elif isinstance(event, Refused) and event.refusal.never:
                    playback.withdraw(event.job)
            for job, time in scheduler.promises().items():
                promises[job] = min(time, promises.get(job, time))
        assert (errors, playback.waiting) == ([], set())
        return grants, promises


def test_backfill_never_delays_a_promised_start():
    counts = []

    def check(random):
        grants, promises = Timeline(random, random.choice([0, 0, 0.2]), random.choice([0, 0, 2])).play()
        assert {job: time for job, time in promises.items() if grants[job].granted > time} == {}
        passed = (e for e in grants.values() for job in promises if grants[job].queued < e.queued)
        counts.append((len(promises), sum(1 for each in passed if each.granted < max(promises.values()))))

    for_seeds(40, check)
    assert all(map(sum, zip(*counts, strict=True)))  # There were promises, and jobs that started before them.


def test_no_job_runs_into_a_maintenance_window_that_was_known_when_it_started():
    def check(random):
        timeline = Timeline(random, without_limits=0.3, windows=3)
        for grant in timeline.play()[0].values():
            for window in timeline.windows:
                if any(slot.node in window.nodes for slot in grant.slots.values()):
                    assert grant.granted >= window.end or (grant.ends_by or math.inf) <= window.start

    for_seeds(25, check)


@pytest.mark.parametrize("contested", [False, True])
def test_neither_shortcuts_nor_pauses_change_a_decision(contested):
    def check(random):
        timeline = Timeline(random, random.choice([0, 0.3, 0.5, 1]), contested=contested)
        with mock.patch.object(_shortcuts.Shortcuts, "rule_out", return_value=None):
            expected = timeline.play()[0]
        assert timeline.play(explains=False)[0] == expected
        with mock.patch.object(_pass, "SLICE_WORK", 1):
            assert timeline.play()[0] == expected

    for_seeds(25, check)
