"""One seeded history: the real controller, against the models, through faults and then until it is quiet."""

import asyncio
import contextlib
import random
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from gangline.kube import ApiError, LeaseLost
from gangline.lifecycle.record import RECORD_ANNOTATION
from gangline.model.errors import first_cause
from gangline.model.resources import LEASE
from tests.faults.oracle import Oracle, require
from tests.faults.serving import ServingOracle
from tests.faults.story import KINDS, MOVES, Story
from tests.faults.usage import UsageOracle
from tests.faults.wire import Weather, Wire
from tests.space import Space
from tests.virtual.clock import EPOCH, Broken
from tests.virtual.cluster import VirtualCluster, virtual_runner
from tests.virtual.controller import ControllerTask
from tests.virtual.kubernetes import Timing
from tests.virtual.objects import is_gated, name_of, uid_of

_QUIET = 4000
"""Seconds without a write that count as settled: more than the longest back-off."""
_MOST_WRITES = 1000
_NEVER_AT_REST = ("usages", "forecasts")
"""Time alone changes these."""
_WORST = Weather(crash=0.05, late=0.1, refusal=0.1, lost_reply=0.15, outage=0.5, slow=0.2, lag=0.3, drop=0.05)
_TIMING = Timing(reaction=0.3, collection=3, start=(0.3, 0.3, 4), stop=(0.3, 0.3, 25), killed=0.3)
_FLAGS = (
    "--ready-timeout=90",
    # Fewer kinds mean fewer watches, and with none missing the controller does not keep looking for CRDs.
    "--kinds=RayCluster,RayJob,RayService,PyTorchJob,JobSet,TrainJob,MPIJob,Job,AppWrapper,Pod",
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
_ELECTION = ("--leader-elect", "--lease-duration=9")

FAULTS = Weather.__struct_fields__


class Focus(Struct, frozen=True):
    """What histories are made of. Narrowing it makes a rare sequence common."""

    kinds: Sequence[str] = KINDS
    moves: Sequence[str] = tuple(MOVES)
    faults: Sequence[str] | None = None
    """These alone, at their worst. By default each has a strength that is drawn."""


class History:
    """With `cut`, the only fault of the controller's is a crash just after that many writes. 0 is none."""

    def __init__(self, seed, focus, cut=None, verbose=False):
        self._focus, self.is_calm = focus, False
        self.seed, self.cut, self._verbose = seed, cut, verbose
        self.random, self.weather = random.Random(seed), Weather()
        self.counts = Counter()
        self.writes, self._changes, self._last_write, self._writing = 0, 0, "", False

    def run(self):
        """Raises `Broken`."""
        with virtual_runner(self.seed) as runner:
            runner.run(self._supervised())
        return self

    async def _supervised(self):
        loop = asyncio.get_running_loop()
        self._failure = loop.create_future()
        self._cluster = VirtualCluster(dice=self.random, timing=_TIMING, connect=partial(Wire, self))
        self._cluster.failed, self.server = self._fail, self._cluster.server
        self._controllers = [self._cluster.controller]
        telling = loop.create_task(self._tell())
        try:
            done, _ = await asyncio.wait((telling, self._failure), return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._stop_all()
        done.pop().result()

    async def _tell(self):
        # The story has dice of its own, so that a cut changes as little of it as possible.
        dice = random.Random(self.random.random())
        story = Story(self.server, dice, self.note, self._focus.kinds, self._focus.moves)
        self._cluster.dashboard.respond = story.ray.respond
        self._oracle, self._usage = Oracle(self.server, story), UsageOracle(self.server)
        self._serving = ServingOracle(self.server, story)
        self.server.listeners.append(self._changed)
        self._flags = (*_FLAGS, f"--patience={dice.choice((10, 1e9, 1e9))}")
        weather = Weather(*(getattr(_WORST, f) * dice.choice((0, 0.3, 1)) for f in FAULTS))
        weather.late *= dice.random() < 0.3  # It switches the checks of each step off.
        if (faults := self._focus.faults) is not None:
            weather = Weather(**{each: getattr(_WORST, each) for each in faults})
        self.weather = weather if self.cut is None else Weather()
        story.begin()
        if dice.random() < 0.2 and "ray" in self._focus.kinds:
            self.note("adoption")
            await story.inherit(Space(self._cluster, "default"))
        story.submit()
        if elects := dice.random() < 0.2:
            self.note("election")
            self._controllers.append(ControllerTask(self._cluster, partial(Wire, self)))
        for each in self._controllers:
            self._start(each)
        for _ in range(dice.randint(2, 7)):
            await asyncio.sleep(dice.choice((0.01, 0.3, 1, 4, 15)) * dice.random())
            story.step()
        await asyncio.sleep(dice.uniform(0, 10))

        self.weather, self.is_calm = Weather(), True
        self.note("calm")
        story.mend_device_plug_ins()
        if elects:  # Hours of renewals would cost more than all the rest.
            self._stop_all()
            self._controllers = [self._cluster.controller]
            self._start(self._cluster.controller)
        await self._settle()
        self._oracle.at_rest(story.free())
        self._serving.at_rest()
        self._usage.at_rest(self.counts["restart"] + self.counts["election"])
        if dice.random() < 0.3:
            # Nothing may depend on what a controller remembers, or on its having been woken.
            self.cut, writes, before = None, self.writes, self._oracle.standing()
            self.crash(self._cluster.controller.connection)
            await self._settle()
            # A job that is short of two things may be told of the other one.
            harmless = self._oracle.anyone_waits() and self._oracle.standing() == before
            message = f"never settles: a new controller wrote {self._last_write}"
            require(self.writes == writes or harmless, message)

    async def _settle(self):
        before = None
        while before != (before := (self.writes, self._changes)):
            await asyncio.sleep(_QUIET)

    # The controller's life.

    def _start(self, controller):
        if controller in self._controllers and not controller.task:
            controller.on_record = self._logged
            controller.launch(*self._flags, *(_ELECTION if len(self._controllers) > 1 else ()))
            wire = controller.connection
            controller.task.add_done_callback(lambda task: task.cancelled() or self.crash(wire))

    def _stop_all(self):
        for each in self._controllers:
            each.abort()
        self._controllers = []

    def crash(self, wire):
        for controller in (each for each in self._controllers if each.connection is wire):
            self.note("restart")
            controller.abort()
            asyncio.get_running_loop().call_later(self.random.uniform(0, 5), self._start, controller)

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
        if self.is_calm and what[1] in _NEVER_AT_REST:
            yield
            return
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
        self._changes += plural not in _NEVER_AT_REST
        self._usage.changed(plural, old, new)
        if self._verbose and resource != LEASE:
            self._say(f"    {plural} {name_of(new or old)} {_summary(plural, new)}")
        if plural == "pods" and new and self._writing and (not old or is_gated(old)):
            self._oracle.unheard[uid_of(new)] = self.server.version
        try:
            self._oracle.changed(plural, old, new)
            if self._oracle.fenced:
                self._serving.changed(plural, old, new)
        except Broken as error:
            self._fail(error)  # Raised here, it would reach the controller as a failed request.

    def heard(self, objects):
        """The controller is handed these. A dry run's answer has no version, and is no pod."""
        unheard = self._oracle.unheard
        for meta in (each["metadata"] for each in objects if "resourceVersion" in each.get("metadata", ())):
            if meta["uid"] in unheard and int(meta["resourceVersion"]) >= unheard[meta["uid"]]:
                del unheard[meta["uid"]]

    def _logged(self, record):
        self._say(record.getMessage())

    def _fail(self, error):
        if error and isinstance(first_cause(error), LeaseLost):
            self.note("lease_lost")
        elif error and not self._failure.done():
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
