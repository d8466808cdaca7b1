"""Reading the short file of GPU pools and teams."""

import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from gangline.model.documents import line_of, read_documents
from gangline.model.errors import GanglineError, Invalid, suggestion
from gangline.model.quantities import amount
from gangline.model.selectors import is_label_key, is_label_value
from gangline.queues.policy import PolicySpec, time_rules

MOST_TEAMS = 1000
_MOST_POOLS = 64
TIMES = "defaultRunTime", "maxRunTime", "minRunTime", "usageHalfLife", "idleTimeout"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_TRUTH = {"yes": "true", "on": "true", "no": "false", "off": "false"}

Count = Annotated[int, Meta(ge=0, lt=2**31)]


class _Part(Struct, frozen=True, rename="camel", kw_only=True):
    pass


class Pool(_Part, frozen=True):
    node_labels: Mapping[str, str] = {}
    resource: str = "nvidia.com/gpu"
    order: Count = 0
    """Pools are tried by this and then by name, since Helm keeps no order of keys."""


class PerUser(_Part, frozen=True):
    gpus: Count | None = None
    waiting: Annotated[int, Meta(ge=1, lt=2**31)] | None = None


class Team(_Part, frozen=True):
    gpus: Mapping[str, Count] = {}
    """By pool."""
    borrow: Count | None = None
    """The most GPUs of each pool, beyond its own."""
    resources: Mapping[str, str] = {}
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    fair_between_users: bool = True
    per_user: PerUser = PerUser()
    priorities: tuple[str, ...] | None = None
    protected: tuple[str, ...] = ()
    default_run_time: str | None = None
    max_run_time: str | None = None
    min_run_time: str | None = None
    usage_half_life: str | None = None
    idle_timeout: str | None = None


class Teams(_Part, frozen=True):
    pools: Mapping[str, Pool] = {}
    priorities: Mapping[str, Annotated[int, Meta(ge=-(2**31), lt=2**31)]] = {}
    defaults: Team = Team()
    teams: Mapping[str, Team] = {}


class _Wrong(Exception):
    def __init__(self, steps: tuple[str | int, ...], problem: str) -> None:
        self.steps, self.problem = steps, problem


def read_teams(path: Path) -> Teams:
    """Each team has the defaults for the fields that it leaves out."""
    documents = read_documents(path, verbatim=True)  # Or the label value 007 would become 7.
    try:
        if len(documents) != 1:
            raise _Wrong((), "expected one document, with `pools` and `teams`")
        fields = _plain(documents[0], Teams, ())
        _check(fields)
    except _Wrong as wrong:
        where = (
            f"line {line_of(path, wrong.steps)}: {'.'.join(map(str, wrong.steps))}: " if wrong.steps else ""
        )
        raise GanglineError(f"{path}: {where}{wrong.problem}") from None
    teams = {name: fields.get("defaults", {}) | own for name, own in fields["teams"].items()}
    return msgspec.convert(fields | {"teams": teams}, Teams)


def _plain(value: Any, kind: Any, steps: tuple[str | int, ...]) -> Any:
    """The value with its fields spelt as the types have them, and with numbers for numbers."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if type(None) in inner:
        return _plain(value, inner[0], steps)
    if origin is tuple:
        items = [each for each in re.split(r"\s*[,;]\s*", value) if each] if isinstance(value, str) else value
        if not isinstance(items, list):
            raise _Wrong(steps, "expected a list, such as [one, other]")
        return [
            _plain(each, inner[0], (*steps, index)) for index, each in enumerate(items) if each is not None
        ]
    is_part = isinstance(kind, type) and issubclass(kind, _Part)
    if not is_part and origin is not Mapping:
        return _scalar(value, kind, steps)
    if not isinstance(value := {} if value is None else value, dict):
        raise _Wrong(steps, "expected names with values, such as {a100: 8}")
    if not is_part:
        return {key: _plain(each, inner[1], (*steps, key)) for key, each in value.items()}
    known, plain = {_folded(each.name): each for each in msgspec.structs.fields(kind)}, {}
    for key, each in value.items():
        if not (field := known.get(_folded(key))):
            names = [each.encode_name for each in known.values()]
            raise _Wrong(
                (*steps, key),
                f"unknown field{suggestion(key, names) or '; the fields are ' + ', '.join(names)}",
            )
        if field.encode_name in plain:
            raise _Wrong((*steps, key), "is given twice")
        if each is not None:
            plain[field.encode_name] = _plain(each, field.type, (*steps, key))
    return plain


def _scalar(value: Any, kind: Any, steps: tuple[str | int, ...]) -> Any:
    try:
        text = _TRUTH.get(value.lower(), value) if kind is bool and isinstance(value, str) else value
        return msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError as error:
        wanted = {bool: "true or false", str: "text"}.get(kind, "a whole number")
        problem = str(error).replace("`", "").lower() if "=" in str(error) else f"expected {wanted}"
        raise _Wrong(steps, f"{problem}, not {value!r:.60}") from None


def _folded(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()


def _check(fields: dict[str, Any]) -> None:
    for part, most in ("pools", _MOST_POOLS), ("teams", MOST_TEAMS):
        if not 0 < len(fields.get(part, ())) <= most:
            raise _Wrong((part,) if part in fields else (), f"`{part}` must name 1 to {most:,} of them")
    for part in ("pools", "priorities", "teams"):
        for name in (each for each in fields.get(part, ()) if not _NAME.fullmatch(each)):
            raise _Wrong(
                (part, name), "Kubernetes wants a name of at most 63 lower-case letters, digits and -"
            )
    for name, pool in fields["pools"].items():
        if "/" not in (resource := pool.get("resource", "a/b")) or not is_label_key(resource):
            raise _Wrong(("pools", name, "resource"), f"{resource!r} is not a name such as amd.com/gpu")
        for key, value in pool.get("nodeLabels", {}).items():
            if not (is_label_key(key) and is_label_value(value)):
                raise _Wrong(("pools", name, "nodeLabels", key), f"{key}={value} cannot be a node's label")
    _check_team(fields, fields.get("defaults", {}), ("defaults",))
    for name, team in fields["teams"].items():
        if name.startswith("kube-") or name == "gangline-system":
            raise _Wrong(("teams", name), "is a system namespace")
        _check_team(fields, team, ("teams", name))
        try:
            time_rules(msgspec.convert(times_of(fields.get("defaults", {}) | team), PolicySpec))
        except Invalid as error:
            field = error.path.removeprefix("spec.")
            steps = ("teams", name) if field in team else ("defaults",)
            raise _Wrong((*steps, field), error.problem) from None


def times_of(team: Mapping[str, Any]) -> dict[str, str]:
    """The fields that a QueuePolicy takes as they are."""
    return {name: team[name] for name in TIMES if team.get(name)}


def _check_team(fields: dict[str, Any], team: dict[str, Any], steps: tuple[str, ...]) -> None:
    for part, among in ("gpus", "pools"), ("priorities", "priorities"), ("protected", "priorities"):
        for name in (each for each in team.get(part, ()) if each not in fields.get(among, ())):
            raise _Wrong(
                (*steps, part, name), f"is not among the `{among}`{suggestion(name, fields.get(among, ()))}"
            )
    of_pools = {pool.get("resource", Pool().resource) for pool in fields["pools"].values()}
    for name, quantity in team.get("resources", {}).items():
        try:
            if name in of_pools or not is_label_key(name):
                raise Invalid("", "give it under `gpus`" if name in of_pools else "is no resource's name")
            amount(name, quantity)
        except Invalid as error:
            raise _Wrong((*steps, "resources", name), error.problem) from None
