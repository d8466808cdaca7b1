"""Run seeded histories of faults against the controller, and say how to replay one that fails."""

import argparse
import gc
import multiprocessing
import os
import sys
import traceback
from collections import Counter
from functools import partial
from itertools import chain

from gangline.model.resources import Resource

# A struct's own hash holds its class's address, so a set of resources has another order in each process.
# This must come before any module that keeps such a set.
Resource.__hash__ = lambda self: hash((self.group, self.version, self.plural))

from tests.faults.history import FAULTS, Focus, History  # noqa: E402
from tests.faults.safeguards import WITHOUT  # noqa: E402
from tests.faults.story import KINDS, MOVES  # noqa: E402
from tests.virtual.clock import Broken  # noqa: E402

_FOCUS = {"kinds": KINDS, "moves": MOVES, "faults": FAULTS}


def parse():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--cut", type=int, help="crash after this write, and have no other fault")
    parser.add_argument("--cut-everywhere", action="store_true", help="repeat each seed for every --cut")
    parser.add_argument("--without", choices=WITHOUT, help="remove a safeguard")
    for name, choices in _FOCUS.items():
        parser.add_argument(f"--{name}", nargs="*", choices=choices, help=f"use only these {name}")
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="how many to run at once")
    parser.add_argument("--keep-going", action="store_true", help="do not stop at the first failure")
    parser.add_argument("--verbose", action="store_true", help="print each change and each fault")
    return parser.parse_args()


def focus_of(options):
    return {name: given for name in _FOCUS if (given := getattr(options, name)) is not None}


def run_one(options, seed, cut):
    """What was counted, and the report of a failure if there was one."""
    history = History(seed, Focus(**focus_of(options)), cut, options.verbose)
    try:
        return history.run().counts + Counter(writes=history.writes), ""
    except Exception as error:
        flags = {"seed": seed, "cut": cut, "without": options.without}
        flags |= {name: " ".join(given) for name, given in focus_of(options).items()}
        replay = " ".join(f"--{key} {value}" for key, value in flags.items() if value is not None)
        stack = "" if isinstance(error, Broken) else "".join(traceback.format_exception(error))
        return Counter(), f"{stack}{error}\n  Replay: python -m tests.faults 1 {replay} --verbose"


def run_seed(options, seed):
    if not options.cut_everywhere:
        return [run_one(options, seed, options.cut)]
    whole = run_one(options, seed, 0)
    return [whole, *(run_one(options, seed, cut) for cut in range(1, whole[0]["writes"] + 1))]


def results(options):
    """In the order of their seeds, however many processes there are."""
    work, seeds = partial(run_seed, options), range(options.seed, options.seed + options.count)
    if options.verbose or min(options.processes, options.count) == 1:
        yield from chain.from_iterable(map(work, seeds))
        return
    # Forked, so that a safeguard stays removed.
    with multiprocessing.get_context("fork").Pool(options.processes) as pool:
        yield from chain.from_iterable(pool.imap(work, seeds))


def main():
    options = parse()
    for patch in WITHOUT[options.without]() if options.without else ():
        patch.start()
    gc.freeze()
    gc.set_threshold(50_000)

    counts, kept, broken = Counter(), 0, 0
    for counted, failure in results(options):
        counts, kept, broken = counts + counted, kept + (not failure), broken + bool(failure)
        if failure:
            print(failure, flush=True)
            if not options.keep_going:
                break
    print(", ".join(f"{count} {what}" for what, count in sorted(counts.items())))
    print(f"{kept} histories kept the promise, and {broken} broke it.")
    return bool(broken)


if __name__ == "__main__":
    # The order of a set decides which job is woken first, so a seed replays only under fixed hashes.
    if os.environ.get("PYTHONHASHSEED") != "0":
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONHASHSEED": "0"})
    sys.exit(main())
