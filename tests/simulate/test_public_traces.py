import pytest

from benchmarks.traces import NODES, TRACES, elasticflow, filled, waits
from gangline.simulate import POLICIES, read_site, read_trace

pytestmark = [
    pytest.mark.full,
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
