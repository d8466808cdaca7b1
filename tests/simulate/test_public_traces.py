import pytest

from benchmarks.traces import NODES, THETA_NODES, TRACES, elasticflow, filled, replayed, thetagpu, waits
from gangline.simulate import POLICIES, read_site, read_trace

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not TRACES.is_dir(), reason="GANGLINE_REFERENCE holds no public traces"),
]


def test_the_default_waits_far_less_than_strict_order_and_big_jobs_no_longer():
    jobs = elasticflow()
    ours, strict = (waits(jobs, NODES, POLICIES[name]) for name in ("gangline", "strict"))
    assert ours[0] <= 0.6 * strict[0]
    assert ours[1] <= 1.05 * strict[1]


def test_the_default_allocates_more_of_a_mixed_cluster_than_best_fit():
    site = read_site(TRACES / "openb_node_list_gpu_node.csv")
    pods = read_trace(TRACES / "openb_pod_list_gpuspec33.csv").jobs
    ours, theirs = (filled(pods, site, name, 0, [1.0]) for name in ("gangline", "best-fit"))
    assert ours > theirs


def test_with_limits_the_waits_are_short_and_the_estimates_hold():
    summary = replayed(thetagpu(), THETA_NODES, POLICIES["gangline"], estimates=True)
    assert (summary.waits.mean <= 0.75 * 3600, summary.waits.longest <= 25 * 3600) == (True, True)
    estimates = summary.estimates
    assert estimates.started_by_latest >= 0.99 * estimates.with_latest_start > 0
    assert estimates.median_error <= estimates.median_error_by_limits / 2
