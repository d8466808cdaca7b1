from gangline.model.network_policies import End, NetworkPolicy, blocking
from gangline.model.objects import read
from tests.builders import table

SOURCE = End("system", {"name": "system"}, {"app": "controller"}, "10.0.1.5")
TARGET = End("team", {"name": "team"}, {"role": "head"}, "10.0.2.7")
SYSTEM = {"namespaceSelector": {"matchLabels": {"name": "system"}}}


def ingress(*rules, **spec):
    return {
        "metadata": {"name": "in", "namespace": "team"},
        "spec": {"policyTypes": ["Ingress"], "ingress": rules, **spec},
    }


def egress(*rules):
    return {
        "metadata": {"name": "out", "namespace": "system"},
        "spec": {"policyTypes": ["Egress"], "egress": rules},
    }


@table(
    "policies, blamed",
    {
        "none": ([], []),
        "deny all": ([ingress()], ["team/in"]),
        "other pods": ([ingress(podSelector={"matchLabels": {"role": "worker"}})], []),
        "an empty rule": ([ingress({})], []),
        "its own namespace alone": ([ingress({"from": [{"podSelector": {}}]})], ["team/in"]),
        "every namespace": ([ingress({"from": [{"namespaceSelector": {}}]})], []),
        "a second policy that allows": ([ingress(), ingress({"from": [SYSTEM]})], []),
        "both selectors": (
            [ingress({"from": [{**SYSTEM, "podSelector": {"matchLabels": {"a": "b"}}}]})],
            ["team/in"],
        ),
        "another port": ([ingress({"ports": [{"port": 10001}]})], ["team/in"]),
        "another protocol": ([ingress({"ports": [{"protocol": "UDP"}]})], ["team/in"]),
        "a range": ([ingress({"ports": [{"port": 8000, "endPort": 9000}]})], []),
        "a named port": ([ingress({"ports": [{"port": "dashboard"}]})], []),
        "a block": ([ingress({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]})], []),
        "an exception": (
            [egress({"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}}]})],
            ["system/out"],
        ),
        "the way out": ([egress({"ports": [{"port": 443}]}), ingress({})], ["system/out"]),
    },
)
def test_a_connection_needs_a_rule_at_each_end_that_is_isolated(policies, blamed):
    assert (
        list(blocking([read(each, NetworkPolicy) for each in policies], SOURCE, TARGET, 8265, "dashboard"))
        == blamed
    )
