"""How many pods a Job still needs room for."""

from gangline.kinds.builtin.table import JobSpec, JobStatus
from gangline.model.objects import read
from tests.builders import table

MET = {"type": "SuccessCriteriaMet", "status": "True"}


@table(
    "status, pods",
    {
        "unstarted": ({}, 6),
        "nearly done": ({"succeeded": 5}, 3),
        "indexes that are given up": ({"succeeded": 2, "failedIndexes": "1,3-5"}, 2),
        "its successPolicy is met": ({"succeeded": 1, "conditions": [MET]}, 0),
    },
)
def test_a_job_needs_room_only_for_what_it_will_still_run(status, pods):
    assert JobSpec(parallelism=6, completions=8).pods(read(status, JobStatus)) == pods
