"""Our CRDs beside upstream's."""

import json

import pytest
import yaml

from gangline.install import crds, rights
from gangline.kinds import KINDS
from tests.builders import REFERENCE, needs_reference

OURS = {each["metadata"]["name"]: each for each in crds(KINDS)}
THEIRS = [
    file
    for folder in ("kuberay", "kueue", "training", "mcad", "appwrapper")
    for file in sorted(REFERENCE.glob(f"crds/{folder}/*"))
]


def lost(theirs, ours, path=""):
    """The fields that their schema keeps and ours would prune, and the defaults that differ."""
    if "default" in theirs and theirs["default"] != ours.get("default"):
        yield f"{path} defaults to {theirs['default']!r}"
    for name, field in theirs.get("properties", {}).items():
        if name in ours.get("properties", {}):
            yield from lost(field, ours["properties"][name], f"{path}.{name}")
        elif not ours.get("x-kubernetes-preserve-unknown-fields") and (
            path or name in ("spec", "status", "value", "description")
        ):
            yield f"{path}.{name}"
    for key in ("items", "additionalProperties"):
        if isinstance(theirs.get(key), dict) and not ours.get("x-kubernetes-preserve-unknown-fields"):
            yield from lost(theirs[key], ours.get(key, {}), f"{path}[]")


@needs_reference
@pytest.mark.parametrize("file", THEIRS, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_ours_serves_every_version_field_default_name_and_column_of_upstreams(file):
    [theirs] = filter(None, yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
    ours = OURS[theirs["metadata"]["name"]]["spec"]
    versions = {each["name"]: each for each in ours["versions"]}

    def columns(version):
        return [
            (each["name"], each["jsonPath"].replace('"', "'"), each.get("priority", 0))
            for each in version.get("additionalPrinterColumns", ())
        ]

    for key in ("shortNames", "categories"):
        assert set(theirs["spec"]["names"].get(key, ())) <= set(ours["names"].get(key, ()))
    for version in theirs["spec"]["versions"]:
        own = versions[version["name"]]
        assert list(lost(version["schema"]["openAPIV3Schema"], own["schema"]["openAPIV3Schema"])) == []
        assert set(columns(version)) <= set(columns(own))
        assert (version.get("subresources") or {}).get("scale") == own.get("subresources", {}).get("scale")


def test_each_crd_is_small_enough_for_a_plain_kubectl_apply():
    assert max(len(json.dumps(each)) for each in OURS.values()) < 256 * 1024


def test_no_role_has_a_wildcard_and_the_controller_cannot_list_secrets_or_escalate():
    rules = [rule for role in rights(KINDS) for rule in role.get("rules", ())]
    assert not {"*", "escalate", "bind", "impersonate"} & {
        word for rule in rules for words in rule.values() for word in words
    }
    assert {verb for rule in rules if "secrets" in rule["resources"] for verb in rule["verbs"]} == {
        "create",
        "get",
    }
