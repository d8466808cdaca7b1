"""Who starts next, and where: quota, order, placement and preemption as one decision.

Tell a `Scheduler` about nodes, pods, queues, what each job holds and what each job asks for. It answers
every ask with an `Offer`, a `Nomination` or a `Refusal`. It knows pod sets and nodes, but no workload kind
and no wire format; it does no I/O, and is told the time.
"""

from gangline.scheduling._admission import NO_SELECTOR
from gangline.scheduling._affording import affordable
from gangline.scheduling._charges import ActivePod, Charge, Grant
from gangline.scheduling._demand import (
    Ask,
    Choice,
    Constraints,
    HostPort,
    PodInfo,
    PodSet,
    PodTerm,
    Purpose,
    Shape,
    Together,
)
from gangline.scheduling._ledger import Book
from gangline.scheduling._nodes import GPU_MODEL, NODE_NAME, Column, Node
from gangline.scheduling._packing import Ranking, Snapshot
from gangline.scheduling._quota import Cohort, Flavor, Policy, Queue, Queues, Quota, ResourceGroup
from gangline.scheduling._rules import Rules
from gangline.scheduling._scheduler import Scheduler
from gangline.scheduling._verdicts import (
    Cause,
    Nomination,
    Offer,
    Placement,
    Preemption,
    Refusal,
    Verdict,
    Victim,
)

__all__ = [
    "GPU_MODEL",
    "NODE_NAME",
    "NO_SELECTOR",
    "ActivePod",
    "Ask",
    "Book",
    "Cause",
    "Charge",
    "Choice",
    "Cohort",
    "Column",
    "Constraints",
    "Flavor",
    "Grant",
    "HostPort",
    "Node",
    "Nomination",
    "Offer",
    "Placement",
    "PodInfo",
    "PodSet",
    "PodTerm",
    "Policy",
    "Preemption",
    "Purpose",
    "Queue",
    "Queues",
    "Quota",
    "Ranking",
    "Refusal",
    "ResourceGroup",
    "Rules",
    "Scheduler",
    "Shape",
    "Snapshot",
    "Together",
    "Verdict",
    "Victim",
    "affordable",
]
