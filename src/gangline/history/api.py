"""JobRecord and Usage: small objects with no owner, which only the controller writes."""

from collections.abc import Mapping
from enum import StrEnum

from gangline.model.definition import Column, Definition
from gangline.model.names import digest
from gangline.model.objects import Stored, Wire, seconds_of, timestamp
from gangline.model.resources import Resource
from gangline.model.selectors import Labels, is_label_value

JOB_RECORD = Resource("gangline.dev", "v1", "JobRecord", "jobrecords")
USAGE = Resource("gangline.dev", "v1", "Usage", "usages")
DAY_LABEL = "gangline.dev/day"
"""As 20270301, in UTC, so that a selector can compare it."""
NAME_LABEL = "gangline.dev/job-name"
QUEUE_LABEL = "gangline.dev/queue"
DAY = 86400


class Ending(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    OUT_OF_TIME = "OutOfTime"
    CANCELLED = "Cancelled"


class Try(Wire, frozen=True):
    attempt: int
    started: str
    ended: str
    outcome: str
    message: str = ""
    nodes: tuple[str, ...] = ()


class Pods(Wire, frozen=True):
    name: str
    count: int
    requests: Mapping[str, str] = {}
    node_selector: Labels = {}


class PastJob(Wire, frozen=True):
    name: str
    kind: str
    uid: str
    outcome: Ending
    submitted: str
    ended: str
    started: str = ""
    message: str = ""
    first_failure: str = ""
    """With the error at the end of that pod's log."""
    user: str = ""
    owner: str = ""
    queue: str = ""
    cluster_queue: str = ""
    priority: int = 0
    eligible: str = ""
    """When it joined the line, if that was not when it was submitted."""
    seconds: float = 0
    """How long it held room, in all its attempts."""
    time_limit: float | None = None
    """With its pods' grace period."""
    tries: tuple[Try, ...] = ()
    pod_sets: tuple[Pods, ...] = ()
    cluster: str = ""
    """Where it last ran, if it was sent to another."""


class JobRecord(Stored, frozen=True):
    spec: PastJob


class UsageRow(Wire, frozen=True):
    resource: str
    hours: Mapping[str, float]
    """By the hour of the day: what was held, times seconds. CPU is in cores."""
    queue: str = ""
    user: str = ""
    flavor: str = ""


class Sums(Wire, frozen=True):
    """One namespace's use on one day."""

    through: float = 0
    """All use before this time has been counted, and none after. So nothing is counted twice."""
    rows: tuple[UsageRow, ...] = ()
    records: int = 0
    """About how many JobRecords the day has."""


DEFINITIONS = (
    Definition(
        JOB_RECORD,
        {"spec": PastJob},
        columns=(
            Column("Job", ".spec.name"),
            Column("User", ".spec.user"),
            Column("Outcome", ".spec.outcome"),
            Column("Ended", ".spec.ended", "date"),
        ),
    ),
    Definition(USAGE, {"spec": Sums}, columns=(Column("Jobs", ".spec.records", "integer"),)),
)


def day_of(time: float) -> str:
    return timestamp(time)[:10].replace("-", "")


def start_of(day: str) -> float:
    return seconds_of(f"{day[:4]}-{day[4:6]}-{day[6:]}T00:00:00Z")


def since(time: float) -> str:
    """A selector for that day and all later ones."""
    return f"{DAY_LABEL}>{day_of(time - DAY)}"


def label_value(text: str) -> str:
    return text if is_label_value(text) else digest(text, length=20)
