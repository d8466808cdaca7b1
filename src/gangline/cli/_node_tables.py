"""What `nodes` prints: each node or each group of them, and the total."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from gangline.cli._reports import first_few, table
from gangline.client.node_rows import NodeRow
from gangline.model.errors import Invalid, suggestion
from gangline.model.objects import timestamp
from gangline.model.quantities import CPU, MEMORY, amounts, is_gpu, quantities, total

_COLUMNS = ("pool", "model", "rack")


class NodeGroup(Struct, frozen=True, rename="camel"):
    value: str
    nodes: int
    ready: int
    allocatable: Mapping[str, str]
    free: Mapping[str, str]
    """On the nodes that take jobs."""
    reserved: Mapping[str, str]
    holders: Mapping[str, int]


def grouped_by(nodes: Sequence[NodeRow], label: str) -> list[NodeGroup]:
    keys = {key for each in nodes for key in each.labels}
    if label not in keys and label.lower() not in _COLUMNS:
        raise Invalid("--by", f"no node has the label {label}{suggestion(label, [*_COLUMNS, *keys])}")
    groups: dict[str, list[NodeRow]] = {}
    for each in nodes:
        value = each.labels.get(label, "") if label in keys else getattr(each, label.lower())
        groups.setdefault(value, []).append(each)
    return [_summed(value, groups[value]) for value in sorted(groups, key=lambda each: (not each, each))]


def _summed(value: str, nodes: Sequence[NodeRow]) -> NodeGroup:
    ready = [each for each in nodes if each.state == "Ready"]
    allocatable, holders = total(amounts(each.allocatable) for each in nodes), Counter[str]()
    free = dict.fromkeys(allocatable, 0) | total(amounts(each.free) for each in ready)
    for each in nodes:
        holders.update(each.holders)
    reserved = total(amounts(each.reserved) for each in nodes)
    sums = quantities(allocatable), quantities(free), quantities(reserved)
    return NodeGroup(value, len(nodes), len(ready), *sums, dict(holders.most_common()))


def node_table(nodes: Sequence[NodeRow]) -> Iterator[str]:
    def cells(node: NodeRow) -> dict[str, object]:
        where = {"MODEL": node.model, "RACK": node.rack, "KEPT-FOR": first_few(node.kept_for)}
        return {"NODE": node.name, "STATE": node.state, **_room(node), **where, "HOLDERS": _holders(node)}

    rows = list(map(cells, nodes))
    if nodes[1:]:
        whole = _summed("", nodes)
        rows.append(
            dict.fromkeys(rows[0])
            | {"NODE": "total", "STATE": f"{whole.ready}/{whole.nodes}", **_room(whole)}
        )
    yield table(rows, if_any=("MODEL", "RACK", "KEPT-FOR")) or "The cluster has no nodes."
    for node in (each for each in nodes if each.quarantined_until):
        yield f"\n{node.name} is quarantined until {node.quarantined_until}, for these jobs in a row:"
        for each in node.evidence:
            yield f"  {timestamp(each.at)}  {each.job}  {' '.join(each.message.split())[:200]}"
        yield f"`gangline nodes --release {node.name}` ends that."


def group_table(nodes: Sequence[NodeRow], groups: Sequence[NodeGroup], label: str) -> str:
    return table(
        {label: each.value, "READY": f"{each.ready}/{each.nodes}", **_room(each), "HOLDERS": _holders(each)}
        for each in (*groups, _summed("total", nodes))
    )


def _room(of: NodeRow | NodeGroup) -> dict[str, object]:
    def free(*resources: str) -> str:
        return ",".join(
            f"{of.free.get(each, 0)}/{of.allocatable[each]}" for each in resources if each in of.allocatable
        )

    kept = (f"{name}={value}" for name, value in of.reserved.items() if is_gpu(name) or name == CPU)
    return {
        "GPUS-FREE": free(*filter(is_gpu, of.allocatable)),
        "CPUS-FREE": free(CPU),
        "MEMORY-FREE": free(MEMORY),
        "KEPT-FOR-WAITING": ",".join(kept),
    }


def _holders(of: NodeRow | NodeGroup) -> str:
    return first_few([f"{title}:{gpus}" if gpus else title for title, gpus in of.holders.items()])
