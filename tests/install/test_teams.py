"""The teams file."""

from pathlib import Path

import pytest

from gangline.install import read_teams, team_objects
from gangline.model.errors import GanglineError
from tests.builders import table

EXAMPLE = Path(__file__).parents[2] / "examples/teams.yaml"
SMALL = """\
pools:
  a100: {nodeLabels: {rack: 007}}
priorities: {low: 1}
teams:
  vision:
    gpus: {a100: 8}
    groups: [one, other]
    perUser: {gpus: 4}
"""


@pytest.fixture
def objects(tmp_path):
    def of(text, encoding="utf-8"):
        (file := tmp_path / "teams.yaml").write_bytes(text.encode(encoding))
        return {(each["kind"], each["metadata"]["name"]): each for each in team_objects(read_teams(file))}

    return of


def test_six_teams_take_40_lines_and_each_has_the_defaults_that_it_leaves_out(objects):
    made = objects(text := EXAMPLE.read_text())
    assert (len(text.splitlines()) <= 40, sum(kind == "ClusterQueue" for kind, _ in made)) == (True, 6)
    assert made["QueuePolicy", "speech"]["spec"] == {
        "fairBetweenUsers": True,
        "perUser": {"maxWaiting": 20},
        "allowedPriorityClasses": ["low", "normal"],
    }
    assert made["QueuePolicy", "students"]["spec"]["maxRunTime"] == "12h"
    own, borrowed = made["ClusterQueue", "students"]["spec"]["resourceGroups"][0]["flavors"]
    assert (own["name"], borrowed["resources"]) == (
        "a100",
        [{"name": "nvidia.com/gpu", "nominalQuota": 0, "borrowingLimit": 8}],
    )


@table(
    ("old", "new"),
    {
        "other line ends": ("\n", "\r\n"),
        "empty lines": ("\n", "\n\n"),
        "another case": ("perUser", "Per_User"),
        "a list without brackets": ("[one, other]", "one; other"),
        "a number as a sheet has it": ("a100: 8", "a100: '8.0'"),
        "a title": ("pools:", "# Our teams\n---\npools:"),
        "an empty field": ("    groups", "    users:\n    groups"),
    },
)
def test_a_file_as_it_is_really_typed_means_the_same(objects, old, new):
    assert objects(SMALL.replace(old, new), "utf-8-sig") == objects(SMALL)
    assert objects(SMALL)["ResourceFlavor", "a100"]["spec"]["nodeLabels"] == {"rack": "007"}


@table(
    ("old", "new", "said"),
    {
        "a pool": (
            "a100: 8",
            "a10: 8",
            "line 6: teams.vision.gpus.a10: is not among the `pools`; did you mean a100?",
        ),
        "a field": ("groups", "gruops", "line 7: teams.vision.gruops: unknown field; did you mean groups?"),
        "a number": ("gpus: 4", "gpus: four", "line 8: teams.vision.perUser.gpus: expected a whole number"),
        "a negative one": ("a100: 8", "a100: -8", "line 6: teams.vision.gpus.a100: expected int >= 0"),
        "a bare count": ("{a100: 8}", "8", "line 6: teams.vision.gpus: expected names with values"),
        "a capital": ("vision", "Vision", "line 5: teams.Vision: Kubernetes wants a name"),
        "a class": (
            "groups: [one, other]",
            "protected:\n      - low\n      - top",
            "line 9: teams.vision.protected.top",
        ),
        "a label": ("007", "a b", "line 2: pools.a100.nodeLabels.rack: rack=a b cannot be"),
        "a quantity": (
            "perUser: {gpus: 4}",
            "resources: {memory: 4GB}",
            "line 8: teams.vision.resources.memory",
        ),
        "a time": (
            "perUser: {gpus: 4}",
            "maxRunTime: 30",
            "line 8: teams.vision.maxRunTime: '30' could",
        ),
        "times that disagree": (
            "teams:",
            "defaults: {defaultRunTime: 2d, maxRunTime: 1d}\nteams:",
            "line 4: defaults.defaultRunTime: is longer than the maxRunTime of 1d",
        ),
        "no teams": (SMALL[SMALL.index("teams") :], "", "`teams` must name 1 to 1,000"),
        "nothing": (SMALL, "", "expected one document"),
    },
)
def test_a_mistake_is_given_with_its_line_and_field(objects, old, new, said):
    with pytest.raises(GanglineError) as raised:
        objects(SMALL.replace(old, new))
    assert said in str(raised.value)
