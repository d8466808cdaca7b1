"""What the hardest jobs cost the scheduler in one pass: `python -m benchmarks.hard_jobs`."""

import statistics
import time
from collections.abc import Iterator

from gangline.model.selectors import Operator, Requirement, equal_to
from gangline.scheduling import (
    Ask,
    Constraints,
    HostPort,
    Node,
    PodInfo,
    PodSet,
    PodTerm,
    Rules,
    Scheduler,
    Shape,
)

GPU, HOST = "nvidia.com/gpu", "kubernetes.io/hostname"
TEAM = frozenset({"team"})
APART = PodTerm(equal_to({"app": "a"}), HOST, TEAM)


def _pods(name: str, count: int, gpus: int = 1, apart: PodTerm | None = None, **rules: object) -> PodSet:
    info = PodInfo("team", {"app": "a", "group": name}, anti_affinity=(apart,) if apart else (), **rules)
    return PodSet(name, Shape({GPU: gpus, "cpu": 1000, "pods": 1}, Constraints(), info), count)


def _from_others(group: str) -> PodTerm:
    """A different term for each group, which counting does not see through."""
    return PodTerm((Requirement("group", Operator.NOT_IN, (group,)),), HOST, TEAM)


def jobs() -> Iterator[tuple[str, int, list[PodSet]]]:
    yield "10 groups of 1, each on a node of its own", 9, [_pods(f"g{n}", 1, apart=APART) for n in range(10)]
    yield "1 group of 30, each on a node of its own", 29, [_pods("g", 30, apart=APART)]
    ten = [_pods(f"g{n}", 1, apart=_from_others(f"g{n}")) for n in range(10)]
    yield "10 groups of 1, each with its own anti-affinity term", 9, ten
    yield "Pods of 3 and of 6 GPUs that cannot be packed", 30, [_pods("a", 21, 3), _pods("b", 20, 6)]
    yield "5,000 pods, each on a node of its own", 5000, [_pods("g", 5000, apart=APART)]
    yield "5,001 pods with a host port", 5000, [_pods("g", 5001, ports=(HostPort(80),))]
    many = [_pods(f"g{n}", 1, apart=APART) for n in range(128)]
    yield "128 groups of 1, each on a node of its own", 127, many
    yield "128 groups of 1, each on a node of its own", 5000, many
    many = [_pods(f"g{n}", 1, apart=_from_others(f"g{n}")) for n in range(32)]
    yield "32 groups of 1, each with its own anti-affinity term", 31, many


def _milliseconds(scheduler: Scheduler) -> float:
    start = time.process_time()
    while scheduler.due <= 0:
        scheduler.run_pass(0)
    return (time.process_time() - start) * 1000


def measure(nodes: int, pod_sets: list[PodSet]) -> tuple[str, float, float]:
    """The answer, its cost, and the cost of another pass, once a small job has given its room back."""
    scheduler = Scheduler(Rules())
    for name in map(str, range(nodes)):
        scheduler.set_node(name, Node(name, {GPU: 8, "cpu": 64_000, "pods": 110}, {HOST: name}))
    small = (PodSet("main", Shape({"cpu": 100, "pods": 1}, pod_info=PodInfo("other")), 1),)
    scheduler.set_ask("first", Ask("first", "other", small))
    _milliseconds(scheduler)
    scheduler.set_ask("hard", Ask("hard", "team", tuple(pod_sets)))
    first = _milliseconds(scheduler)
    scheduler.set_ask("first", None)
    return type(scheduler.verdict("hard")).__name__, first, _milliseconds(scheduler)


def main() -> None:
    print("| Job | Nodes | Answer | Its pass, ms | The next pass, ms |\n|---|---|---|---|---|")
    for title, nodes, pod_sets in jobs():
        [answer, *_], *times = zip(*(measure(nodes, pod_sets) for _ in range(5)), strict=True)
        print(
            f"| {title} | {nodes:,} | {answer} | {' | '.join(f'{statistics.median(t):.1f}' for t in times)} |"
        )


if __name__ == "__main__":
    main()
