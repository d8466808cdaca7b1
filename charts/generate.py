"""Writes the parts of the chart that come from Gangline's own code: `make chart`."""

import json
from pathlib import Path

import msgspec

from charts.board import board
from gangline import install
from gangline.install._teams_file import TIMES
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import WRAPPABLE
from gangline.model.documents import to_yaml
from gangline.model.objects import Manifest

CHART = Path(__file__).parent / "gangline"
_QUANTITY = r"^\d+(\.\d+)?(m|[kMGTPE]|[KMGTPE]i)?$"
_DURATION = r"^(\d+(\.\d+)?[dhms])+$"
_NOTICE = "# Written by `make chart`. Do not edit.\n"


def files() -> dict[str, str]:
    lists = {
        "fixed": [
            each for each in (*install.foundations(), *install.rights(KINDS)) if each["kind"] != "Namespace"
        ],
        "controller": install.deployment(install.IMAGE),
        "policies": _policies(),
    }
    return {
        "crds/crds.yaml": _NOTICE + to_yaml(*install.crds(KINDS)),
        **{f"generated/{name}.yaml": _NOTICE + to_yaml({"items": items}) for name, items in lists.items()},
        "generated/unlimited.yaml": _NOTICE + to_yaml(install.UNLIMITED),
        "generated/grafana.json": json.dumps(board(), indent=1) + "\n",
        "values.schema.json": json.dumps(_schema(), indent=1) + "\n",
    }


def _policies() -> list[Manifest]:
    """Each form of each policy once, with the choices under which it is installed."""
    forms: dict[str, Manifest] = {}
    for mutating in (False, True):
        for deny in (False, True):
            for each in install.policies(WRAPPABLE, KINDS, "v1" * mutating, deny):
                form = forms.setdefault(json.dumps(each), {"when": [], "object": each})
                form["when"].append(f"mutating={mutating},deny={deny}".lower())
    return list(forms.values())


def _schema() -> Manifest:
    """A teams file is a values file too. Helm refuses a field that is not known."""
    _, parts = msgspec.json.schema_components([install.Teams], ref_template="#/definitions/{name}")
    for each in parts.values():
        each["additionalProperties"] = False
    team = parts["Team"]["properties"]
    team["resources"]["additionalProperties"] = {"type": ["string", "number"], "pattern": _QUANTITY}
    team |= {name: {"type": ["string", "null"], "pattern": _DURATION} for name in TIMES}
    values = msgspec.yaml.decode((CHART / "values.yaml").read_bytes())
    own = _shape(values)["properties"] | parts.pop("Teams")["properties"] | {"global": {"type": "object"}}
    own["policies"]["properties"]["mutating"]["enum"] = ["", *install.MUTATING_VERSIONS]
    own["resources"] = own["dashboard"]["properties"]["resources"] = {"type": "object"}
    return {"type": "object", "properties": own, "additionalProperties": False, "definitions": parts}


def _shape(default: object) -> Manifest:
    if isinstance(default, dict) and default:
        fields = {name: _shape(value) for name, value in default.items()}
        return {"type": "object", "properties": fields, "additionalProperties": False}
    return {
        "type": {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}[type(default)]
    }


if __name__ == "__main__":
    for name, text in files().items():
        (CHART / name).write_text(text)
