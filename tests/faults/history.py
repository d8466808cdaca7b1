"""One seeded history: the real controller, against the models, through faults and then until it is quiet."""

import asyncio
import contextlib
import random
import time
from collections import Counter
from functools import partial

from gangline.kube import ApiError
from gangline.lifecycle.record import RECORD_ANNOTATION
from tests.faults.oracle import Oracle, require
from tests.faults.story import Story
from tests.faults.wire import Weather, Wire
from tests.virtual.clock import EPOCH, Broken
from tests.virtual.cluster import VirtualCluster, virtual_runner
from tests.virtual.kubernetes import Timing
from tests.virtual.objects import is_gated, name_of, uid_of

_QUIET = 4000
"""Seconds without a write that count as settled: more than the longest back-off."""
_MOST_WRITES = 1000
_WORST = Weather(crash=0.05, late=0.1, refusal=0.1, lost_reply=0.15, outage=0.5, slow=0.2, lag=0.3, drop=0.05)
_TIMING = Timing(reaction=0.3, collection=3, start=(0.3, 0.3, 4), stop=(0.3, 0.3, 25), killed=0.3)
_FLAGS = (
    "--ready-timeout=90",
    # Fewer kinds mean fewer watches, and with none missing the controller does not keep looking for CRDs.
    "--kinds=RayCluster,RayJob,PyTorchJob,Job,AppWrapper",
    *(
        f"--forbid-kind={each}"
        for each in (
            "JobSet",
            "LeaderWorkerSet",
            "Route",
            "PodGroup",
            "Deployment",
            "StatefulSet",
            "ConfigMap",
            "TFJob",
            "XGBoostJob",
            "JAXJob",
            "PaddleJob",
        )
    ),
)


class History:
    """With `cut`, the only fault of the controller's is a crash just after that many writes. 0 is none."""

    def __init__(self, seed, cut=None, verbose=False):
        self.seed, self.cut, self._verbose = seed, cut, verbose
        self.random, self.weather = random.Random(seed), Weather()
        self.counts = Counter()
        self.writes, self._last_write, self._writing = 0, "", False

    def run(self):
        """Raises `Broken`."""
        with virtual_runner(self.seed) as runner:
            runner.run(self._supervised())
        return self

    async def _supervised(self):
        loop = asyncio.get_running_loop()
        self._failure = loop.create_future()
        cluster = VirtualCluster(dice=self.random, timing=_TIMING, connect=partial(Wire, self))
        cluster.failed, cluster.controller.on_record = self._fail, self._logged
        self.server, self._controller = cluster.server, cluster.controller
        telling = loop.create_task(self._tell())
        try:
            done, _ = await asyncio.wait((telling, self._failure), return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._controller.abort()
        done.pop().result()

    async def _tell(self):
        # The story has dice of its own, so that a cut changes as little of it as possible.
        dice = random.Random(self.random.random())
        story = Story(self.server, dice, self.note)
        self._oracle = Oracle(self.server, story)
        self.server.listeners.append(self._changed)
        self._flags = (*_FLAGS, f"--patience={dice.choice((10, 1e9, 1e9))}")
        weather = Weather(*(getattr(_WORST, f) * dice.choice((0, 0.3, 1)) for f in Weather.__struct_fields__))
        weather.late *= dice.random() < 0.3  # It switches the checks of each step off.
        self.weather = weather if self.cut is None else Weather()
        story.begin()
        self._start()
        for _ in range(dice.randint(2, 7)):
            await asyncio.sleep(dice.choice((0.01, 0.3, 1, 4, 15)) * dice.random())
            story.step()
        await asyncio.sleep(dice.uniform(0, 10))

        self.weather = Weather()
        self.note("calm")
        await self._settle()
        self._oracle.at_rest(story.free())
        if dice.random() < 0.3:
            # Nothing may depend on what a controller remembers, or on its having been woken.
            self.cut, writes, before = None, self.writes, self._oracle.standing()
            self.crash()
            await self._settle()
            # A job that is short of two things may be told of the other one.
            harmless = self._oracle.anyone_waits() and self._oracle.standing() == before
            message = f"never settles: a new controller wrote {self._last_write}"
            require(self.writes == writes or harmless, message)

    async def _settle(self):
        before = None
        while before != (before := (self.writes, self.server.version)):
            await asyncio.sleep(_QUIET)

    # The controller's life.

    def _start(self):
        self._controller.launch(*self._flags)

    def crash(self):
        self.note("restart")
        self._controller.abort()
        asyncio.get_running_loop().call_later(self.random.uniform(0, 5), self._start)

    def deliver_late(self, arrive):
        def land():
            fenced, self._oracle.fenced = self._oracle.fenced, False
            try:
                arrive()
            except ApiError:
                self._oracle.fenced = fenced

        asyncio.get_running_loop().call_later(self.random.uniform(0, 8), land)

    @contextlib.contextmanager
    def writing(self, *what):
        self.writes, self._last_write = self.writes + 1, " ".join(what)
        if self.writes > _MOST_WRITES:
            self._fail(Broken(f"never settles: it still writes {self._last_write}"))
        self._writing = True
        try:
            yield
        except ApiError as error:
            self._say(f"{self._last_write}: {error}")
            raise
        finally:
            self._writing = False
        self._say(self._last_write)

    # What is heard.

    def _changed(self, resource, old, new):
        plural = resource.plural
        if self._verbose:
            self._say(f"    {plural} {name_of(new or old)} {_summary(plural, new)}")
        if plural == "pods" and new and self._writing and (not old or is_gated(old)):
            self._oracle.unheard[uid_of(new)] = self.server.version
        try:
            self._oracle.changed(plural, old, new)
        except Broken as error:
            self._fail(error)  # Raised here, it would reach the controller as a failed request.

    def heard(self, objects):
        """The controller is handed these."""
        unheard = self._oracle.unheard
        for meta in (each["metadata"] for each in objects if "metadata" in each):
            if meta["uid"] in unheard and int(meta["resourceVersion"]) >= unheard[meta["uid"]]:
                del unheard[meta["uid"]]

    def _logged(self, record):
        self._say(record.getMessage())

    def _fail(self, error):
        if error and not self._failure.done():
            self._failure.set_exception(error)

    def note(self, what):
        self.counts[what] += 1
        self._say(what.upper())

    def _say(self, text):
        if self._verbose:
            print(f"{time.time() - EPOCH:9.3f} {text}")


def _summary(plural, stored):
    if not stored:
        return "is gone"
    meta, status = stored["metadata"], stored.get("status", {})
    if plural == "workloads":
        return meta["annotations"][RECORD_ANNOTATION]
    said = [each["type"] for each in status.get("conditions", ()) if each["status"] == "True"]
    marks = [key for key in ("suspend", "schedulingGates") if stored.get("spec", {}).get(key)]
    marks += ["terminating"] * ("deletionTimestamp" in meta)
    return " ".join(
        [meta["uid"], status.get("phase", ""), stored.get("spec", {}).get("nodeName", ""), *said, *marks]
    )
