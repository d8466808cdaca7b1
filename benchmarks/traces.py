"""The default policy on public traces: `python -m benchmarks.traces`.

It reads the traces from the folder `traces` in GANGLINE_REFERENCE, which is by default `../shared`.
"""

import argparse
import math
import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from random import Random

from msgspec.structs import asdict, replace

from gangline.model.errors import GanglineError
from gangline.scheduling import Constraints, Node, Rules
from gangline.simulate import POLICIES, Job, Policy, Site, Summary, read_site, read_trace, replay, summarize

TRACES = Path(os.environ.get("GANGLINE_REFERENCE", Path(__file__).parents[2] / "shared")) / "traces"
NODES = 72
THETA_NODES = 21
OTHER_SIZES = (64, 68, 76, 80, 88)
SHUFFLES = 5

Rows = Iterator[Sequence[str]]


def replayed(jobs: Sequence[Job], nodes: int, policy: Policy, estimates: bool = False) -> Summary:
    site = Site([Node(f"gpu-{number:03}", {"nvidia.com/gpu": 8, "pods": 110}) for number in range(nodes)])
    summary = summarize(replay(jobs, site, replace(policy, estimates=estimates)), site)
    assert not summary.unfinished
    return summary


def waits(jobs: Sequence[Job], nodes: int, policy: Policy) -> tuple[float, float, float]:
    """In hours: the mean, the longest of a job of 32 GPUs or more, and the longest of all."""
    summary = replayed(jobs, nodes, policy)
    big = summary.waits_by_size["32+ GPUs"]
    return summary.waits.mean / 3600, big.longest / 3600, summary.waits.longest / 3600


def thetagpu() -> list[Job]:
    return read_trace(TRACES / "thetagpu-2023q1.csv").jobs


def elasticflow() -> list[Job]:
    return read_trace(TRACES / "elasticflow-cluster04.csv").jobs


def policies() -> Rows:
    jobs, strict = elasticflow(), None
    patient = (Policy(f"gangline --patience {seconds}", Rules(seconds)) for seconds in (3600, 43200))
    yield "Policy", "Mean wait", "Longest, 32+ GPUs", "Longest of all", "Against strict", "CPU time"
    for policy in (
        *map(POLICIES.__getitem__, ("strict", "gangline")),
        *patient,
        POLICIES["best-effort"],
        POLICIES["spreading"],
    ):
        start, hours = time.process_time(), waits(jobs, NODES, policy)
        strict = strict or hours
        ratios = f"{hours[0] / strict[0]:.2f}, {hours[1] / strict[1]:.2f}"
        yield (
            policy.name,
            *(f"{each:.1f} h" for each in hours),
            ratios,
            f"{time.process_time() - start:.0f} s",
        )


def cases() -> Rows:
    jobs = elasticflow()
    middle = (jobs[0].submitted + jobs[-1].submitted) / 2
    runs = {f"{size} nodes": (jobs, size) for size in OTHER_SIZES}
    runs[f"First month, {NODES} nodes"] = [each for each in jobs if each.submitted < middle], NODES
    runs[f"Second month, {NODES} nodes"] = [each for each in jobs if each.submitted >= middle], NODES
    yield "Case", "Mean wait", "Strict", "Ratio", "Longest, 32+ GPUs", "Strict", "Ratio"
    for name, (some, size) in runs.items():
        ours, strict = (waits(some, size, POLICIES[each])[:2] for each in ("gangline", "strict"))
        pairs = zip(ours, strict, strict=True)
        yield name, *(cell for a, b in pairs for cell in (f"{a:.1f} h", f"{b:.1f} h", f"{a / b:.2f}"))


def limits() -> Rows:
    jobs, blind = thetagpu(), Policy("gangline, told no limits", Rules())
    yield "Policy", "Mean wait", "Longest wait"
    for policy in (*map(POLICIES.__getitem__, ("gangline", "easy", "strict", "best-effort")), blind):
        mean, _, longest = waits(jobs, THETA_NODES, policy)
        yield policy.name, f"{mean:.2f} h", f"{longest:.1f} h"


def estimates() -> Rows:
    found = replayed(thetagpu(), THETA_NODES, POLICIES["gangline"], estimates=True).estimates
    assert found
    yield "Estimates", ""
    yield from ((name.replace("_", " "), f"{value:,.0f}") for name, value in asdict(found).items())


def overload() -> Rows:
    """The same jobs, arriving so many times as fast."""
    jobs = thetagpu()
    yield "Speed", "Policy", "Mean wait", "Longest wait", "Most jobs waiting", "CPU time a job"
    for speed, name in product((1.25, 1.5, 2, 4), ("gangline", "easy")):
        faster = [replace(each, submitted=each.submitted / speed) for each in jobs]
        start, summary = time.process_time(), replayed(faster, THETA_NODES, POLICIES[name])
        cost, most = (time.process_time() - start) / len(jobs), max(summary.timeline.jobs_waiting)
        hours = (f"{each / 3600:.1f} h" for each in (summary.waits.mean, summary.waits.longest))
        yield f"{speed}", name, *hours, f"{most:,.0f}", f"{cost * 1000:.1f} ms"


def packing() -> Rows:
    """Pods come in random order and never end; one that does not fit is passed over."""
    site = read_site(TRACES / "openb_node_list_gpu_node.csv")
    pods = read_trace(TRACES / "openb_pod_list_gpuspec33.csv").jobs
    demands = {"as in the trace": pods, "ignored": [_anywhere(each) for each in pods]}
    marks = {"100%": 1.0, "all pods": math.inf}
    yield "GPU models", "Placement", *(f"Allocated at {name}" for name in marks)
    for models, jobs in demands.items():
        for name in ("gangline", "best-fit", "spreading"):
            runs = [filled(jobs, site, name, seed, list(marks.values())) for seed in range(SHUFFLES)]
            cells = (
                f"{statistics.mean(each):.1%} ({min(each):.1%} to {max(each):.1%})"
                for each in zip(*runs, strict=True)
            )
            yield models, name, *cells


def _anywhere(job: Job) -> Job:
    sets = (replace(each, shape=replace(each.shape, constraints=Constraints())) for each in job.pod_sets)
    return replace(job, pod_sets=tuple(sets))


def filled(pods: Sequence[Job], site: Site, name: str, seed: int, marks: list[float]) -> list[float]:
    """The share of GPUs allocated once the pods so far have asked for each of these shares."""
    policy = Policy(name, replace(POLICIES[name].rules, patience=math.inf))
    shuffled = Random(seed).sample(pods, len(pods))
    jobs = [replace(each, submitted=number, duration=math.inf) for number, each in enumerate(shuffled)]
    gpus, asked, allocated = site.gpus, 0, [0] * len(marks)
    for fate in replay(jobs, site, policy).fates:
        asked += fate.gpus
        for number, mark in enumerate(marks):
            allocated[number] += fate.gpus * (not fate.failure and asked <= mark * gpus)
    return [each / gpus for each in allocated]


def main() -> None:
    parts = {each.__name__: each for each in (policies, cases, limits, estimates, overload, packing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    try:
        for name in [only] if only else parts:
            for number, row in enumerate(parts[name]()):
                print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (number == 0), flush=True)
            print()
    except GanglineError as error:
        sys.exit(f"error: {error}. GANGLINE_REFERENCE names the folder that holds `traces`.")


if __name__ == "__main__":
    main()
