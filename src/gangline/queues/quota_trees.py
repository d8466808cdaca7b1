"""MCAD's QuotaSubtrees, read as cohorts and queues.

An inner node is a cohort, and a leaf a queue. A parent's quota is its subtree's total, where a cohort's
adds to its children's. So a cohort is given the difference, which is negative if the children have more.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec import Struct

from gangline.model.actions import SetStatus
from gangline.model.definition import AGE, Column, Definition
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Manifest, Object, Wire, condition
from gangline.model.quantities import Amounts, Quantity, amounts, quantities
from gangline.model.resources import Resource
from gangline.queues.checks import ACTIVE, Fault
from gangline.queues.workloads import pod_set_name
from gangline.scheduling import Cohort, Policy, Queue, Quota, ResourceGroup

QUOTA_SUBTREE = Resource("quota.codeflare.dev", "v1alpha1", "QuotaSubtree", "quotasubtrees")
DEFAULT_LEAF = "default"
_TREE_LABEL = "tree"
_CHARGED = ("cpu", "memory", "gpu")

_Used = Callable[[str], Mapping[tuple[str, str], int]]
"""What a queue's jobs hold, by flavor and resource."""


class _Quotas(Wire, frozen=True):
    requests: Mapping[str, Quantity] = {}
    hard_limit: bool = False
    disabled: bool = False


class _Child(Wire, frozen=True):
    name: str = ""
    quotas: _Quotas = _Quotas()
    namespace: str = ""
    path: str = ""


class SubtreeSpec(Wire, frozen=True):
    parent: str = ""
    children: tuple[_Child, ...] = ()
    parent_namespace: str = ""


DEFINITION = Definition(
    QUOTA_SUBTREE,
    {"spec": SubtreeSpec, "status": Manifest},
    columns=(
        Column("Tree", f".metadata.labels.{_TREE_LABEL}"),
        Column("Parent", ".spec.parent"),
        ACTIVE,
        AGE,
    ),
)


class _Node(Struct, frozen=True):
    parent: str
    quota: Amounts
    hard: bool


class Tree(Struct, frozen=True):
    name: str
    """Also the key of the label by which a wrapper picks its leaf."""
    nodes: Mapping[str, _Node]
    fault: Fault | None = None

    @property
    def flavor(self) -> str:
        return pod_set_name(self.name.lower().replace("_", "-"))

    @property
    def leaves(self) -> list[str]:
        parents = {each.parent for each in self.nodes.values()}
        return [name for name in self.nodes if name not in parents]

    def title(self, node: str) -> str:
        """The name of its queue or cohort."""
        return f"{self.flavor}.{pod_set_name(node)}"

    def members(self) -> Iterator[Cohort]:
        resources = tuple(sorted({name for each in self.nodes.values() for name in each.quota}))
        leaves, below = set(self.leaves), {name: Counter[str]() for name in self.nodes}
        for node in (each for each in self.nodes.values() if each.parent in below):
            below[node.parent].update(node.quota)
        for name, node in self.nodes.items():
            limit = 0 if node.hard else None
            quotas = {each: Quota(node.quota.get(each, 0) - below[name][each], limit) for each in resources}
            groups = (ResourceGroup(resources, {self.flavor: quotas}),)
            own = self.title(name), groups, node.parent and self.title(node.parent), None, self.fault
            if name not in leaves:
                yield Cohort(*own)
                continue
            lower = Policy.LOWER
            yield Queue(
                *own, within_queue=lower, reclaim=Policy.ANY, while_borrowing=lower, unlisted_are_free=True
            )

    def held(self, node: str, used: _Used) -> Counter[str]:
        """By the node and all below it, in a tree that has no fault."""
        own = Counter({resource: value for (_, resource), value in used(self.title(node)).items()})
        return sum((self.held(name, used) for name, each in self.nodes.items() if each.parent == node), own)


def served_tree(subtrees: Iterable[Object]) -> Tree | None:
    """The oldest. A job cannot be charged to two queues at once."""
    labelled = [each for each in subtrees if each.metadata.labels.get(_TREE_LABEL)]
    if not labelled:
        return None
    _, name = min((each.metadata.created, each.metadata.labels[_TREE_LABEL]) for each in labelled)
    nodes, problems = dict[str, _Node](), list[str]()
    for stored in (each for each in labelled if each.metadata.labels[_TREE_LABEL] == name):
        spec = stored.spec(SubtreeSpec)
        for child in spec.children:
            charged = {
                k: v for k, v in child.quotas.requests.items() if any(e in k.lower() for e in _CHARGED)
            }
            problems += [f"the node {child.name} is given twice"] * (child.name in nodes)
            problems += [f"a child in {stored.metadata.name} has no name"] * (not child.name)
            nodes[child.name] = _Node(spec.parent, {}, child.quotas.hard_limit)
            try:
                nodes[child.name] = _Node(spec.parent, amounts(charged), child.quotas.hard_limit)
            except Invalid as error:
                problems.append(f"the quota of {child.name} is wrong: {error}")
    problems = problems or list(_misshapen(nodes))
    return Tree(name, nodes, (INVALID, f"In quota tree {name}, {min(problems)}.") if problems else None)


def _misshapen(nodes: Mapping[str, _Node]) -> Iterator[str]:
    if len(roots := sorted(name for name, each in nodes.items() if not each.parent)) > 1:
        yield f"{roots[0]} and {roots[1]} both have no parent"
    for name, node in nodes.items():
        if node.parent and node.parent not in nodes:
            yield f"{name} has the parent {node.parent}, which is no subtree's child"
        above, seen = node.parent, {name}
        while above in nodes and above not in seen:
            seen.add(above)
            above = nodes[above].parent
        if above == name:
            yield f"{name} is among its own ancestors"


def subtree_statuses(
    subtrees: Iterable[Object], tree: Tree | None, used: _Used, now: float
) -> Iterator[SetStatus]:
    """MCAD's own CRD drops conditions, so a refusal stands in `totalAllocation.path` too."""
    for stored in subtrees:
        meta, old, fault = stored.metadata, stored.status(dict), _why_refused(stored, tree)
        held: dict[str, Counter[str]] = {}
        if tree and not fault:
            held = {each.name: tree.held(each.name, used) for each in stored.spec(SubtreeSpec).children}
        total = _allocation(meta.name, sum(held.values(), Counter())) | ({"path": fault[1]} if fault else {})
        status = {"children": [_allocation(*each) for each in held.items()], "totalAllocation": total}
        if status != {key: value for key, value in old.items() if key != "conditions"}:
            said = fault or ("Ready", "Wrappers are charged to it.")
            active = condition(old.get("conditions", ()), now, "Active", not fault, *said)
            yield SetStatus(QUOTA_SUBTREE, meta, {**status, "conditions": [active]})


def _why_refused(stored: Object, tree: Tree | None) -> Fault | None:
    if not tree or not (name := stored.metadata.labels.get(_TREE_LABEL)):
        return INVALID, f"Refused: it needs the label {_TREE_LABEL}, to say which tree it is part of."
    if name != tree.name:
        return "SecondTree", f"Refused: only one quota tree is served, and {tree.name} came before {name}."
    return tree.fault


def _allocation(name: str, held: Amounts) -> Manifest:
    return {"name": name, "allocated": {"requests": quantities(held)}}
