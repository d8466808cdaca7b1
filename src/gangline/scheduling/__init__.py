"""Who starts next, and where: quota, order, placement and preemption as one decision.

Tell a `Scheduler` about nodes, pods, queues, each job's grant and what each job asks for. It answers every
ask with an `Offer`, a `Nomination` or a `Refusal`; `_pass.py` tells in which order, and `_judge.py` how. It
knows pod sets and nodes, but no kind and no wire format. It does no I/O, and is told the time.
"""

from gangline.scheduling._budget import choice_of, flavors_by_request
from gangline.scheduling._charges import ActivePod, Charge, Grant, Reservation, Standing
from gangline.scheduling._demand import (
    ALL_NODES,
    NODE_NAME,
    OTHER_NODES,
    Ask,
    Choice,
    Constraints,
    HostPort,
    OwnDomain,
    PodInfo,
    PodSet,
    PodTerm,
    Purpose,
    Replacement,
    Shape,
    Spread,
    TopologyRequest,
)
from gangline.scheduling._disruptions import DisruptionBudget
from gangline.scheduling._durations import Durations, Likeness
from gangline.scheduling._forecast import MOST_NAMED, Estimate, Forecast, Unknown
from gangline.scheduling._nodes import GPU_MODEL, Column, Node
from gangline.scheduling._order import NO_SELECTOR
from gangline.scheduling._packing import Ranking, Snapshot
from gangline.scheduling._playback import Ended, Evicted, Playback, Refused, Started
from gangline.scheduling._quota import (
    Check,
    Cohort,
    Flavor,
    PastUse,
    Policy,
    Queue,
    Queues,
    Quota,
    ResourceGroup,
    TimeRules,
    UserRules,
)
from gangline.scheduling._replacement import REPLACED
from gangline.scheduling._rules import Rules
from gangline.scheduling._scheduler import Scheduler
from gangline.scheduling._verdicts import Cause, Nomination, Offer, Placement, Refusal, Verdict, Victim
from gangline.scheduling._view import SchedulerView

__all__ = [
    "ALL_NODES",
    "GPU_MODEL",
    "MOST_NAMED",
    "NODE_NAME",
    "NO_SELECTOR",
    "OTHER_NODES",
    "REPLACED",
    "ActivePod",
    "Ask",
    "Cause",
    "Charge",
    "Check",
    "Choice",
    "Cohort",
    "Column",
    "Constraints",
    "DisruptionBudget",
    "Durations",
    "Ended",
    "Estimate",
    "Evicted",
    "Flavor",
    "Forecast",
    "Grant",
    "HostPort",
    "Likeness",
    "Node",
    "Nomination",
    "Offer",
    "OwnDomain",
    "PastUse",
    "Placement",
    "Playback",
    "PodInfo",
    "PodSet",
    "PodTerm",
    "Policy",
    "Purpose",
    "Queue",
    "Queues",
    "Quota",
    "Ranking",
    "Refusal",
    "Refused",
    "Replacement",
    "Reservation",
    "ResourceGroup",
    "Rules",
    "Scheduler",
    "SchedulerView",
    "Shape",
    "Snapshot",
    "Spread",
    "Standing",
    "Started",
    "TimeRules",
    "TopologyRequest",
    "Unknown",
    "UserRules",
    "Verdict",
    "Victim",
    "choice_of",
    "flavors_by_request",
]  # fmt: skip
