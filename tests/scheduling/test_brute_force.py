from gangline.model.selectors import Taint, Toleration
from gangline.scheduling import Flavor, HostPort, Offer, TopologyRequest
from tests.scheduling.builders import HOST, Cluster, gpus, near, node, pod_info, pods, queue, where
from tests.scheduling.oracle import fits, for_seeds, valid


def sometimes(random, chance, *values):
    return values if random.random() < chance else ()


def random_cluster(random, fussy):
    nodes = [
        node(
            f"n{number}",
            gpu=random.randint(3, 8),
            cpu=random.randint(2, 8),
            slots=random.choice([2, 3, 110]),
            taints=sometimes(random, fussy / 2, Taint("spot", "NoSchedule")),
            cordoned=random.random() < fussy / 4,
            type=random.choice("ab"),
            **dict(sometimes(random, 0.9, ("zone", random.choice("xy")))),
        )
        for number in range(random.randint(2, 4))
    ]
    quota = gpus(a=random.randint(4, 14), b=random.randint(4, 14))
    cluster = Cluster(nodes, queue("q", quota), flavors={name: Flavor({"type": name}) for name in "ab"})
    if random.random() < 0.5:
        who = random_pod_info(random, "stranger", [], ["0", "1"], fussy)
        cluster.unmanaged_pod("stranger", random.choice(nodes).name, gpu=random.randint(0, 3), who=who)
    return cluster


def random_pod_info(random, name, may_seek, may_shun, fussy):
    def term(names):
        return near(random.choice([HOST, "zone"]), set=random.choice(names))

    return pod_info(
        {"set": name},
        ports=sometimes(random, fussy, HostPort(80)),
        affinity=sometimes(random, fussy, term(may_seek)) if may_seek else (),
        anti_affinity=sometimes(random, fussy, term(may_shun)),
    )


def random_set(random, name, names, queued, fussy):
    may_seek = [*names[: names.index(name) + 1], "stranger"]
    return pods(
        random.randint(1, 4 if len(names) < 3 else 2),
        gpu=random.randint(1, 4),
        cpu=0 if queued else random.randint(0, 3),
        name=name,
        who=random_pod_info(random, name, may_seek, [*names, "stranger"], fussy),
        selector=sometimes(random, fussy, *where(type=random.choice("ab"))),
        tolerations=sometimes(random, 0.5, Toleration("spot", "Exists")),
        hard=sometimes(random, fussy, where(zone=random.choice("xy")), where(type=random.choice("ab"))),
        topology=TopologyRequest("zone") if random.random() < fussy else None,
    )


def test_a_gang_is_placed_exactly_when_brute_force_finds_a_placement():
    def check(random):
        fussy, queued = random.choice([0, 0.1, 0.3]), random.random() < 0.3
        cluster, names = random_cluster(random, fussy), list("012"[: random.randint(2, 3)])
        sets = [random_set(random, name, names, queued, fussy) for name in names]
        random.shuffle(sets)
        cluster.submit("job", *sets, queue="q" * queued, settle=False)
        cluster.scheduler.run_pass(cluster.now)
        ask, verdict = cluster.scheduler.asked("job"), cluster.scheduler.verdict("job")
        there = [each.charge for each in cluster.pods.values()]
        if isinstance(verdict, Offer):
            assert [len(each.nodes) for each in verdict.placements] == [each.count for each in sets]
            assert valid(cluster, ask, verdict.placements, there)
        else:
            assert not fits(cluster, ask, sets, there)
            assert there or verdict.never

    for_seeds(1500, check)
