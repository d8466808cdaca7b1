"""Whether NetworkPolicies let one pod open a TCP connection to another."""

import ipaddress
from collections.abc import Sequence

from msgspec import Struct, field

from gangline.model.objects import Stored, Wire
from gangline.model.selectors import Labels, LabelSelector, matches


class End(Struct, frozen=True):
    namespace: str
    namespace_labels: Labels
    labels: Labels
    address: str = ""


class _Block(Wire, frozen=True):
    cidr: str
    but: tuple[str, ...] = field(default=(), name="except")

    def holds(self, address: str) -> bool:
        """A pod that has no address yet is given the benefit of the doubt."""
        blocks = (ipaddress.ip_network(each, strict=False) for each in (self.cidr, *self.but))
        inside = [ipaddress.ip_address(address) in each for each in blocks] if address else [True]
        return inside[0] and not any(inside[1:])


class _Peer(Wire, frozen=True):
    pod_selector: LabelSelector = LabelSelector()
    namespace_selector: LabelSelector | None = None
    ip_block: _Block | None = None

    def includes(self, end: End, own_namespace: str) -> bool:
        if self.ip_block:
            return self.ip_block.holds(end.address)
        among = self.namespace_selector
        there = matches(among.requirements, end.namespace_labels) if among else end.namespace == own_namespace
        return there and matches(self.pod_selector.requirements, end.labels)


class _Port(Wire, frozen=True):
    protocol: str = "TCP"
    port: int | str | None = None
    end_port: int = 0

    def covers(self, number: int, name: str) -> bool:
        in_range = isinstance(self.port, int) and self.port <= number <= max(self.port, self.end_port)
        return self.protocol == "TCP" and (in_range or self.port in (None, name))


class _Rule(Wire, frozen=True):
    sources: tuple[_Peer, ...] = field(default=(), name="from")
    to: tuple[_Peer, ...] = ()
    ports: tuple[_Port, ...] = ()

    def allows(self, other: End, own_namespace: str, number: int, name: str) -> bool:
        """An empty list allows all."""
        peers = self.sources or self.to
        from_it = not peers or any(each.includes(other, own_namespace) for each in peers)
        return from_it and (not self.ports or any(each.covers(number, name) for each in self.ports))


class _Spec(Wire, frozen=True):
    pod_selector: LabelSelector = LabelSelector()
    policy_types: tuple[str, ...] = ()
    ingress: tuple[_Rule, ...] = ()
    egress: tuple[_Rule, ...] = ()


class NetworkPolicy(Stored, frozen=True):
    spec: _Spec = _Spec()


def blocking(
    policies: Sequence[NetworkPolicy], source: End, target: End, port: int, port_name: str
) -> Sequence[str]:
    """Those that isolate one end, as NAMESPACE/NAME, if none of them lets the connection through."""
    for way, own, other in ("Egress", source, target), ("Ingress", target, source):
        isolating = [
            each
            for each in policies
            if each.metadata.namespace == own.namespace and way in each.spec.policy_types
            if matches(each.spec.pod_selector.requirements, own.labels)
        ]
        rules = (rule for e in isolating for rule in (e.spec.egress if way == "Egress" else e.spec.ingress))
        if isolating and not any(each.allows(other, own.namespace, port, port_name) for each in rules):
            return [f"{own.namespace}/{each.metadata.name}" for each in isolating]
    return ()
