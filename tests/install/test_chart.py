"""The chart, by real Helm and with no cluster."""

import json
import shutil
from importlib.metadata import version

import pytest
import yaml
from typer.testing import CliRunner

from charts.generate import files
from gangline.cli import app
from tests.builders import table
from tests.e2e.harness import command
from tests.programs import CHART, helm, rendered

EXAMPLE = yaml.safe_load((CHART.parents[1] / "examples" / "teams.yaml").read_text())
EVERY_FIELD = {
    "pools": {
        "a": {"order": 2},
        "b": {"order": 1, "nodeLabels": {"rack": "007"}},
        "on": {"resource": "amd.com/gpu"},
    },
    "priorities": {"top": 2_000_000_000},
    "defaults": {"borrow": 4, "perUser": {"waiting": 3}, "usageHalfLife": "7d"},
    "teams": {
        "007": {"gpus": {"a": 0, "on": 1_000_000}, "borrow": 0, "perUser": {"gpus": 0}, "priorities": []},
        "null": {
            "fairBetweenUsers": False,
            "users": ["a: b"],
            "resources": {"cpu": 2_000_000, "rdma/hca": "8"},
        },
        "plain": {"gpus": {"a": 1}, "protected": ["top"], "maxRunTime": "1d"},
        "bare": {},
        "empty": {"borrow": None, "usageHalfLife": None},
    },
}


def printed(*options):
    result = CliRunner().invoke(app, ["manifests", *options])
    assert result.exit_code == 0, result.exception
    return by_name(yaml.load_all(result.stdout, yaml.CSafeLoader))


def by_name(objects):
    return {(e["kind"], e["metadata"].get("namespace"), e["metadata"]["name"]): e for e in objects}


def test_what_is_generated_is_current():
    assert [name for name, text in files().items() if (CHART / name).read_text() != text] == [], (
        "run `make chart`"
    )
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("gangline")


@table(
    "values, options",
    {
        "by default": ({}, []),
        "an image and flags": (
            {"image": "a/b:1", "flags": ["--require-queue", "--patience=9"]},
            ["--image=a/b:1", "--flag=--require-queue", "--flag=--patience=9"],
        ),
        "refusing": ({"policies": {"denyUnqueuedGpus": True}}, ["--deny-unqueued-gpus"]),
        "mutating": ({"policies": {"mutating": "v1"}}, ["--mutating-policies=v1"]),
        "both": (
            {"policies": {"mutating": "v1beta1", "denyUnqueuedGpus": True}},
            ["--mutating-policies=v1beta1", "--deny-unqueued-gpus"],
        ),
    },
)
async def test_helm_and_the_command_give_the_same_install(values, options):
    expected = printed(*options)
    del expected["Namespace", None, "gangline-system"]  # Helm makes it.
    assert by_name(await rendered(values, "--include-crds")) == expected


@table("teams", {"the example": EXAMPLE, "every field": EVERY_FIELD})
async def test_helm_and_the_command_make_the_same_of_a_teams_file(teams, tmp_path):
    (file := tmp_path / "teams.yaml").write_text(json.dumps(teams))
    made = by_name(await rendered(teams, "--show-only=templates/teams.yaml"))
    for each in (each for each in made.values() if each["kind"] == "Namespace"):
        assert each["metadata"].pop("annotations") == {"helm.sh/resource-policy": "keep"}
    assert made == printed("--teams", str(file))


async def test_resources_and_placement_reach_the_pods_and_the_proxy_gets_no_token():
    placement = {"nodeSelector": {"pool": "system"}, "tolerations": [{"operator": "Exists"}]}
    dashboard = {"enabled": True, "publicUrl": "https://a.example", "proxy": {"image": "proxy"}}
    made = await rendered({**placement, "resources": {"limits": {"memory": "4Gi"}}, "dashboard": dashboard})
    controller, page = (each["spec"]["template"]["spec"] for each in made if each["kind"] == "Deployment")
    assert placement.items() <= controller.items()
    assert placement.items() <= page.items()
    assert controller["containers"][0]["resources"]["limits"] == {"memory": "4Gi"}
    assert page["containers"][1] == {"name": "proxy", "image": "proxy"}
    assert (
        by_name(made)["ServiceAccount", "gangline-system", "gangline-dashboard"][
            "automountServiceAccountToken"
        ]
        is False
    )


@table(
    "values, said",
    {
        "a misspelt value": ({"polices": {}}, "polices"),
        "a misspelt field": ({"pools": {"a": {}}, "teams": {"t": {"gruops": []}}}, "gruops"),
        "an unknown pool": (
            {"pools": {"a": {}}, "teams": {"t": {"gpus": {"b": 1}}}},
            "teams.t.gpus.b: is not among",
        ),
        "a duration": ({"pools": {"a": {}}, "defaults": {"maxRunTime": "soon"}}, "maxRunTime"),
        "an amount": ({"pools": {"a": {}}, "defaults": {"resources": {"memory": "4GB"}}}, "4GB"),
        "a number for a label": ({"pools": {"a": {"nodeLabels": {"rack": 7}}}}, "want string"),
        "a flag that the role depends on": (
            {"flags": ["--kinds=RayJob"]},
            "install that with `gangline manifests`",
        ),
        "a dashboard with no login": ({"dashboard": {"enabled": True}}, "a login proxy's container"),
    },
)
async def test_a_mistake_is_refused_by_name(values, said):
    code, _, err = await helm("template", "gangline", CHART, "--values", "-", stdin=json.dumps(values))
    assert (code, said in err) == (1, True), err


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")
async def test_promtool_accepts_the_rules_and_they_wait_as_long_as_they_say(tmp_path):
    [rules] = await rendered({"monitoring": {"alerts": True}}, "--show-only=templates/monitoring.yaml")
    (tmp_path / "rules.yaml").write_text(json.dumps(rules["spec"]))
    code, out, err = await command("promtool", "check", "rules", tmp_path / "rules.yaml")
    assert (code, "7 rules found" in out) == (0, True), err

    inputs = {
        "gangline_leader": "1x10 0 1x10 0x99",  # One change of leader, and then none.
        'gangline_watch_age_seconds{resource="pods"}': "5x30 400x99",
        'gangline_gpus{state="uncounted"}': "0x30 8x99",
        "gangline_quota_nominal": "8x130",
        'gangline_node_quarantined{node="a"}': "_x30 1x99",
        'gangline_api_requests_total{code="503"}': "0x30 0+9x99",
        "gangline_job_errors_total": "0x80 1x50",
        "gangline_oldest_wait_seconds": "40000+60x130",
    }
    firing = 'count(ALERTS{alertstate="firing"}) or vector(0)'
    expected = [
        {"expr": firing, "eval_time": time, "exp_samples": [{"labels": "{}", "value": count}]}
        for time, count in (("12m", 0), ("20m", 0), ("28m", 1), ("100m", 7))
    ]
    given = [{"series": name, "values": values} for name, values in inputs.items()]
    tests = [{"interval": "1m", "input_series": given, "promql_expr_test": expected}]
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": tests}))
    code, out, err = await command("promtool", "test", "rules", tmp_path / "tests.yaml")
    assert code == 0, out + err
