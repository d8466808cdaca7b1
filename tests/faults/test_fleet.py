"""The quick run of the histories of several clusters."""

from collections import Counter
from unittest import mock

import pytest

from gangline.dispatch._offering import Offering
from tests.faults.fleet import play
from tests.virtual.clock import Broken


@pytest.mark.long
def test_no_job_is_lost_left_behind_or_run_twice_unseen():
    seen = sum(map(play, range(12)), Counter())
    assert all(seen[each] for each in ("partitions", "crashes", "jobs"))


@pytest.mark.long
def test_a_manager_that_did_not_wait_for_an_older_copy_would_be_caught():
    with (
        mock.patch.object(Offering, "_earlier_run", return_value=""),
        pytest.raises(Broken, match="nobody was told"),
    ):
        list(map(play, range(0, 80, 2)))
