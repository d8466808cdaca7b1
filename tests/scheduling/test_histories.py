"""Random queues, nodes and job histories, with every offer and nomination held against the oracle."""

from itertools import count

import pytest
from msgspec.structs import replace

from gangline.scheduling import Cause, Cohort, Flavor, HostPort, Nomination, Offer, Policy, Refusal
from tests.scheduling.builders import GPU, Cluster, gpus, near, node, pod_info, pods, queue
from tests.scheduling.oracle import balance, every_placement, fits, for_seeds, planned, valid

PATIENCE = 100
EVENTS = {"submit": 8, "end": 2, "scale": 2, "reap": 2, "wait": 2}
EVENTS |= dict.fromkeys(["restart", "lose", "finish", "cancel", "new node"], 1)


class Audited(Cluster):
    def __init__(self, *args, **more):
        self.owed = {}
        """The asks for which somebody has been evicted."""
        self.started = set()
        super().__init__(*args, **more)

    def member(self, name):
        return next(each for each in self.members if each.name == name)

    def there(self, gone=()):
        return [pod.charge for uid, pod in self.pods.items() if uid not in gone]

    def waiting(self):
        return {name: ask for name in self.jobs if (ask := self.scheduler.asked(name))}

    def reserving(self):
        verdicts = {name: self.scheduler.verdict(name) for name in self.waiting()}
        return {
            name
            for name, each in verdicts.items()
            if isinstance(each, Nomination) or getattr(each, "held", 0)
        }

    def offered(self):
        offers = (each for each in map(self.scheduler.verdict, self.waiting()) if isinstance(each, Offer))
        return [charge for each in offers for charge in planned(each.ask, each.placements)]

    def pods_of(self, victim):
        return {f"{victim.job}-{serial}" for serial in victim.serials or self.jobs[victim.job].slots}

    def accepting(self, offer):
        assert valid(self, offer.ask, offer.placements, self.there()), "A node or a quota is exceeded."
        given = {each.pod_set: len(each.nodes) for each in offer.placements}
        for each in offer.ask.pod_sets:
            sizes = [0, *range(each.count, 0, -each.step)] if each.step else [each.count]
            assert given.get(each.name, 0) in sizes, "A gang is partial."
        self.owed.pop(offer.ask.job, None)
        self.started.add(offer.ask.job)

    def settle(self):
        for _ in range(200):
            if self.scheduler.due > self.now:
                return
            before, reserving = (
                {name: (self.scheduler.asked(name), job.nomination) for name, job in self.jobs.items()},
                self.reserving(),
            )
            told = sorted(self.scheduler.run_pass(self.now))
            for name in self.waiting():
                nomination = self.scheduler.verdict(name)
                if isinstance(nomination, Nomination) and before[name] != (
                    self.scheduler.asked(name),
                    nomination,
                ):
                    self.audit(self.scheduler.asked(name), nomination, told, reserving)
            for name in told:
                self.hear(name)
        raise AssertionError("The scheduler does not come to rest.")

    def audit(self, ask, nomination, told, reserving):
        assert self.owed.get(ask.job) != ask, "A preemptor gave up what was freed for it."
        for victim in nomination.victims:
            assert self.may_displace(ask, victim), "A victim is against the policy."
        # The oracle knows nothing of room that is kept for others, or offered to them at the same time.
        verdicts = (self.scheduler.verdict(name) for name in told if name != ask.job)
        if (reserving | self.reserving()) - {ask.job} or not all(isinstance(e, Refusal) for e in verdicts):
            return
        gone = set(self.lingering()).union(*map(self.pods_of, nomination.victims))
        assert valid(self, ask, nomination.placements, self.there(gone)), "The victims' going is not enough."
        reclaims = any(each.reason == "InCohortReclamation" for each in nomination.victims)
        for victim in nomination.victims:
            spare = self.jobs[victim.job].grant().spare
            replicas = [each for each in spare if set(each) <= set(victim.serials)]
            # A whole job is spared by shrinking it instead.
            shrunk = self.pods_of(replace(victim, serials=sum(spare, ()) or (0,)))
            parts = [self.pods_of(replace(victim, serials=each)) for each in replicas]
            for part in parts or [self.pods_of(victim) - shrunk]:
                there = self.there(gone - part)
                for new in every_placement(self, ask, ask.least, there):
                    needed_not_to_borrow = reclaims and self.borrows(ask.queue, new, there)
                    assert needed_not_to_borrow, "A victim could be spared."

    def borrows(self, name, new, there):
        flavors = {each.flavors[GPU] for each in new}
        return any(balance(self, self.member(name), each, [*new, *there]) < 0 for each in flavors)

    def may_displace(self, ask, victim):
        job = self.jobs[victim.job]
        if job.finished or not (ask.queue and job.start.queue):
            return job.finished
        mine, lower = self.member(ask.queue), job.start.priority < ask.priority
        if job.start.queue == ask.queue:
            newer = job.start.priority == ask.priority and job.start.since > ask.since
            return {Policy.LOWER: lower, Policy.LOWER_OR_NEWER: lower or newer}.get(mine.within_queue)
        theirs = [charge for _, charge in job.slots.values()]
        there = self.there(self.pods_of(replace(victim, serials=()))) + self.offered()
        borrowing = self.borrows(job.start.queue, theirs, there)
        return borrowing and {Policy.LOWER: lower, Policy.ANY: True}.get(mine.reclaim)

    def evicting(self, job, victim):
        for name, other in self.jobs.items():
            if other.nomination and victim in other.nomination.victims:
                self.owed[name] = self.scheduler.asked(name)
        super().evicting(job, victim)

    def check_at_rest(self):
        assert self.scheduler.run_pass(self.now) == set()
        waiting = self.waiting()
        self.owed = {name: ask for name, ask in self.owed.items() if waiting.get(name) == ask}
        verdicts = {name: self.scheduler.verdict(name) for name in waiting}
        for name in self.owed:
            excused = "about to be preempted" in getattr(verdicts[name], "message", "")
            assert isinstance(verdicts[name], Nomination) or excused, "An eviction was useless."
        for name, ask in {} if self.reserving() else waiting.items():
            if verdicts[name].cause is not Cause.BEHIND:
                assert not fits(self, ask, ask.least, self.there()), f"{name} waits although it fits."
        assert all(each.message for each in verdicts.values() if isinstance(each, Refusal))
        # Thinking everything through again must not turn up room that was overlooked.
        self.set_queues(*self.members)
        told = self.scheduler.run_pass(self.now)
        assert all(isinstance(self.scheduler.verdict(name), Refusal) for name in told)

    def reap_until_quiet(self):
        for _ in range(30):
            self.reap()
            self.check_at_rest()
            if not self.lingering():
                return
        raise AssertionError("Jobs preempt each other without end.")


def random_cluster(random, patience=PATIENCE, **terms):
    flavors = random.choice([{"any": Flavor()}, {name: Flavor({"type": name}) for name in "ab"}])

    def quota(most):
        limits = (random.choice([None, None, random.randint(0, 6)]) for _ in range(2))
        return gpus(None, *limits, **{name: random.randint(0, most) for name in flavors})

    members = [Cohort("top", quota(4)), Cohort("mid", quota(4), "top")]
    for number in range(random.randint(1, 3)):
        policies = {
            "parent": random.choice(["", "top", "top", "mid", "mid"]),
            "strict": random.random() < 0.2,
            "weight": random.choice([None] * 6 + [1.0, 2.0]),
            "within_queue": random.choice([Policy.NEVER, Policy.LOWER, Policy.LOWER_OR_NEWER]),
            "reclaim": random.choice([Policy.NEVER, Policy.LOWER, Policy.ANY]),
            "while_borrowing": random.choice([Policy.NEVER, Policy.LOWER]),
        }
        members.append(queue(f"q{number}", quota(12), **policies | terms))
    nodes = [
        node(
            f"n{number}",
            gpu=random.choice([4, 6, 8]),
            slots=random.choice([4, 110]),
            type=random.choice("ab"),
        )
        for number in range(random.randint(2, 3))
    ]
    cluster = Audited(nodes, *members, flavors=flavors, patience=patience, eviction_timeout=1e9)
    if random.random() < 0.3:
        cluster.unmanaged_pod("stranger", "n0", gpu=1, who=pod_info(ports=[HostPort(80)]))
    return cluster


def random_queue(random, cluster):
    return random.choice([each.name for each in cluster.members if each.name[0] == "q"] * 4 + [""])


def random_gang(random, largest=4):
    who = random.choice(
        [pod_info()] * 8
        + [
            pod_info(ports=[HostPort(80)]),
            pod_info({"app": "a"}),
            pod_info({"app": "a"}, anti_affinity=[near(app="a")]),
        ]
    )
    if random.random() < 0.25:
        step = random.randint(1, 2)
        return [pods(step, gpu=random.randint(1, 2), step=step, who=who)]
    head = [pods(1, gpu=1, name="head")] if random.random() < 0.3 else []
    return [*head, pods(random.randint(1, 2), gpu=random.randint(1, largest), who=who)]


def act(random, cluster, name):
    running = sorted(each for each in cluster.running if not cluster.jobs[each].finished)
    job = random.choice(running) if running else None
    match random.choices(list(EVENTS), EVENTS.values())[0]:
        case "submit":
            terms = {"queue": random_queue(random, cluster), "priority": random.randint(0, 2)}
            cluster.submit(name, *random_gang(random), **terms, settle=False)
        case "end" if job:
            cluster.delete(job, linger=random.random() < 0.5)
        case "cancel" if cluster.jobs:
            cluster.delete(random.choice(sorted(cluster.jobs)), linger=True)
        case "finish" if job:
            cluster.finish(job)
        case "scale":
            for each in running:
                if step := cluster.jobs[each].start.pod_sets[0].step:
                    cluster.scale(each, workers=cluster.jobs[each].wanted["workers"] + step, settle=False)
        case "lose" if job and cluster.placed(job):
            cluster.lose(job, random.choice(cluster.placed(job)))
        case "reap" if cluster.lingering():
            cluster.set_pod(uid := random.choice(cluster.lingering()), None)
            cluster.reap(uid.rpartition("-")[0])
        case "wait":
            cluster.now += (cluster.rules.patience or 20_000) * random.random()
        case "new node":
            if "late" not in cluster.nodes:
                cluster.set_node("late", node("late", gpu=4, type=random.choice("ab")))
        case "restart":
            cluster.restart()


@pytest.mark.parametrize("patience", [PATIENCE, None])
def test_no_history_exceeds_a_limit_splits_a_gang_evicts_in_vain_or_strands_a_job(patience):
    def check(random):
        cluster = random_cluster(random, patience)
        unmanaged = cluster.there()
        for number in range(30):
            act(random, cluster, f"job{number}")
            if random.random() < 0.8:
                cluster.settle()
                cluster.check_at_rest()
        cluster.reap_until_quiet()
        assert not cluster.owed
        while cluster.jobs:
            ending = sorted(cluster.running)
            if not ending:
                # Only a job that can never fit may be left, or one that StrictFIFO keeps behind it.
                ending = [name for name in cluster.jobs if cluster.state(name) is not Cause.BEHIND]
                for ask in filter(None, map(cluster.scheduler.asked, ending)):
                    assert not fits(cluster, ask, ask.pod_sets, unmanaged), f"{ask.job} never started."
            cluster.delete(random.choice(ending))
            cluster.reap_until_quiet()
        assert not any(cluster.scheduler.used(each.name) for each in cluster.members)
        assert sum(cluster.scheduler.on_node(name)[GPU] for name in cluster.nodes) == len(unmanaged)

    for_seeds(60, check)


def test_a_big_job_gets_through_a_steady_stream_of_small_ones():
    def check(random):
        cluster, names, ends = random_cluster(random, strict=False), count(), {}
        unmanaged, own = cluster.there(), random_queue(random, cluster)

        def tick(queues):
            while len(cluster.jobs.keys() - cluster.running - {"big"}) < 4:
                size = pods(1, gpu=random.randint(1, 2))
                cluster.submit(f"small{next(names)}", size, queue=random.choice(queues), settle=False)
            cluster.wait(PATIENCE / 5)
            for name in sorted(cluster.jobs.keys() - {"big"}):
                ends[name] = ends.get(name, random.randint(2, 6)) - 1
                if ends[name] <= 0:
                    cluster.delete(name)
            cluster.reap()

        everyone = ["", *(each.name for each in cluster.members if each.name[0] == "q")]
        for _ in range(4):
            tick(everyone)
        cluster.submit("big", *random_gang(random, largest=8), queue=own, settle=False)
        ask = cluster.scheduler.asked("big")
        ways = list(every_placement(cluster, ask, ask.pod_sets, unmanaged))
        if not ways:
            return
        # A job that may have to borrow is promised nothing against the queues that it borrows from.
        if own and cluster.member(own).parent:
            everyone = [each for each in everyone if each in ("", own) or not cluster.member(each).parent]
        for _ in range(30):
            tick(everyone)
            if "big" in cluster.started:
                return
        raise AssertionError(f"The big job starves: {cluster.scheduler.verdict('big')}")

    for_seeds(60, check)
