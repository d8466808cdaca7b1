"""What all kinds share: the stored grant, and keeping one pod in each of its slots.

A kind describes its pods as `Role`s and steers them through a `Gang`. The rest is for `decide` and the
controller.
"""

from gangline.workloads.gang._gang import DEACTIVATED, INVALID, SUSPENDED, Gang, Member
from gangline.workloads.gang._record import (
    GRANT,
    TICKET,
    VERSION,
    Outcome,
    PastAttempt,
    Record,
    Setback,
    Ticket,
    Wait,
)
from gangline.workloads.gang._role import (
    GATE,
    LOGS_ANNOTATION,
    POD_SET_LABEL,
    Identity,
    Maker,
    Role,
    Surplus,
    gated,
)
from gangline.workloads.gang.podgroups import GroupPolicy

__all__ = [
    "DEACTIVATED",
    "GATE",
    "GRANT",
    "INVALID",
    "LOGS_ANNOTATION",
    "POD_SET_LABEL",
    "SUSPENDED",
    "TICKET",
    "VERSION",
    "Gang",
    "GroupPolicy",
    "Identity",
    "Maker",
    "Member",
    "Outcome",
    "PastAttempt",
    "Record",
    "Role",
    "Setback",
    "Surplus",
    "Ticket",
    "Wait",
    "gated",
]
