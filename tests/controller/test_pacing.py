import pytest

from gangline.controller._pacing import Pace, allowed_delay
from gangline.model.actions import SetStatus
from gangline.model.objects import Meta, read
from gangline.model.pods import Pod
from gangline.model.resources import JOB

MINOR = SetStatus(JOB, Meta(uid="job"), {"ready": 1}, can_wait=True)
MAJOR = SetStatus(JOB, Meta(uid="job"), {"state": "ready"})


def pod(phase="Pending", ready=False):
    conditions = [{"type": "Ready", "status": str(ready)}]
    return read({"metadata": {}, "status": {"phase": phase, "conditions": conditions}}, Pod)


@pytest.mark.parametrize(("backlog", "seconds"), [(0, 1), (10, 1), (50, 5), (100_000, 20)])
def test_a_minor_write_waits_longer_in_a_backlog_but_never_for_ever(backlog, seconds):
    pace = Pace()
    assert pace.without_minor([MINOR], 100, backlog) == []
    assert pace.retry_at == 100 + seconds
    assert pace.without_minor([MINOR], 99.9 + seconds, backlog) == []
    assert pace.without_minor([MINOR], 100 + seconds, backlog) == [MINOR]
    assert pace.idle


def test_a_major_write_goes_at_once_and_replaces_the_minor_one():
    pace = Pace()
    pace.without_minor([MINOR], 0, backlog=1000)
    assert pace.without_minor([MAJOR], 0.1, backlog=1000) == [MAJOR]
    assert pace.retry_at is None


def test_a_crowd_delays_no_news_that_a_pod_is_ready_has_failed_or_is_gone():
    ready = pod("Running", ready=True)
    assert allowed_delay(pod(), pod(), backlog=1000) == 20
    assert allowed_delay(pod(), ready, backlog=1000) == allowed_delay(pod(), ready, backlog=0) < 1
    assert [allowed_delay(ready, new, backlog=1000) for new in (pod("Running"), pod("Failed"), None)] == [
        0,
        0,
        0,
    ]
