import pytest

from gangline.model.objects import read
from gangline.model.pods import PodSpec


def asking(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}, **more}


def sidecar(cpu):
    return asking(cpu, restartPolicy="Always")


def requests(*containers, defaults={}, **spec):
    return read({"containers": list(containers), **spec}, PodSpec).requests(defaults)


@pytest.mark.parametrize(
    ("init", "cpus"),
    [
        pytest.param([], 3, id="containers add up"),
        pytest.param([asking(2), asking(2)], 3, id="small init containers are free"),
        pytest.param([asking(5), asking(4)], 5, id="the largest init container counts"),
        pytest.param([sidecar(1), sidecar(2)], 6, id="sidecars run beside the containers"),
        pytest.param([sidecar(1), asking(5)], 6, id="a sidecar runs beside later init containers"),
        pytest.param([asking(5), sidecar(1)], 5, id="but not beside earlier ones"),
    ],
)
def test_a_pod_costs_the_most_that_it_ever_runs_at_once(init, cpus):
    assert requests(asking(1), asking(2), initContainers=init) == {"cpu": 1000 * cpus}


def test_each_resource_has_its_own_peak():
    hungry = {"resources": {"requests": {"cpu": 1, "memory": "1Ki"}}}
    assert requests(asking(2), initContainers=[hungry]) == {"cpu": 2000, "memory": 1024}


def test_a_limit_stands_in_only_for_a_request_that_is_missing():
    resources = {"requests": {"cpu": 1, "memory": 0}, "limits": {"cpu": 4, "memory": "1Gi", "a/gpu": 2}}
    assert requests({"resources": resources}) == {"cpu": 1000, "a/gpu": 2}


def test_a_limit_ranges_default_goes_to_each_container_that_names_nothing():
    limited = {"resources": {"limits": {"cpu": 2}}}
    assert requests({}, {}, limited, asking(0), defaults={"cpu": 100}) == {"cpu": 2200}
    assert requests(asking(0), initContainers=[{}], defaults={"cpu": 100}) == {"cpu": 100}


def test_the_pods_own_request_replaces_its_containers_and_overhead_comes_on_top():
    gpu = {"resources": {"limits": {"cpu": 1, "a/gpu": 1}}}
    cost = requests(gpu, resources={"requests": {"cpu": 4}}, overhead={"cpu": "250m", "memory": "1Ki"})
    assert cost == {"cpu": 4250, "a/gpu": 1, "memory": 1024}


def test_the_pods_own_limit_counts_only_where_no_container_asks():
    assert requests(asking(1), resources={"limits": {"cpu": 4, "memory": "1Ki"}}) == {
        "cpu": 1000,
        "memory": 1024,
    }
