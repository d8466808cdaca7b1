"""Run seeded histories of faults against the controller, and say how to replay one that fails."""

import argparse
import gc
import os
import sys
import traceback
from collections import Counter

from gangline.model.resources import Resource

# A struct's own hash holds its class's address, so a set of resources has another order in each process.
# This must come before any module that keeps such a set.
Resource.__hash__ = lambda self: hash((self.group, self.version, self.plural))

from tests.faults.history import History  # noqa: E402
from tests.faults.safeguards import WITHOUT  # noqa: E402
from tests.virtual.clock import Broken  # noqa: E402


def histories(options):
    for seed in range(options.seed, options.seed + options.count):
        if options.cut_everywhere:
            yield (whole := History(seed, 0))
            yield from (History(seed, cut) for cut in range(1, whole.writes + 1))
        else:
            yield History(seed, options.cut, options.verbose)


def main():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--cut", type=int, help="crash after this write, and have no other fault")
    parser.add_argument("--cut-everywhere", action="store_true", help="repeat each seed for every --cut")
    parser.add_argument("--without", choices=WITHOUT, help="remove a safeguard")
    parser.add_argument("--keep-going", action="store_true", help="do not stop at the first failure")
    parser.add_argument("--verbose", action="store_true", help="print each change and each fault")
    options = parser.parse_args()
    for patch in WITHOUT[options.without]() if options.without else ():
        patch.start()
    gc.freeze()
    gc.set_threshold(50_000)

    counts, kept, broken = Counter(), 0, 0
    for history in histories(options):
        try:
            counts += history.run().counts + Counter(writes=history.writes)
            kept += 1
        except Exception as error:
            broken += 1
            if not isinstance(error, Broken):
                traceback.print_exception(error, file=sys.stdout)
            flags = {"seed": history.seed, "cut": history.cut, "without": options.without}
            replay = " ".join(f"--{key} {value}" for key, value in flags.items() if value is not None)
            print(f"{error}\n  Replay: python -m tests.faults 1 {replay} --verbose", flush=True)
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
