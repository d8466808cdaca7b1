from hypothesis import given, settings
from hypothesis import strategies as st

from gangline.kinds.appwrapper.completion import completion
from gangline.kinds.appwrapper.model import Item, tracked_names
from gangline.kinds.ray.api import RAY_JOB
from gangline.model.objects import Object, read
from gangline.model.pods import Pod
from gangline.model.resources import CONFIG_MAP, JOB, POD, SERVICE, Resource
from gangline.queues.podgroups import PLUGINS_GROUP
from tests.builders import table
from tests.kinds.appwrapper.reading import WIDGET

EITHER = "Complete,Failed"


def outcome(resource, names, status):
    """Whether it succeeded, or None if it is not done."""
    made = read({"metadata": {}, "status": status}, Pod if resource == POD else Object)
    end = completion(Item("", resource, "it", {}, tracked_names(names)), made)
    return end and end.succeeded


def holding(*names, status="True"):
    return {"conditions": [{"type": name, "status": status} for name in names]}


@table(
    "names, status, expected",
    {
        "success": (EITHER, holding("Complete"), True),
        "failure": (EITHER, holding("Failed"), False),
        "a failure outweighs": (EITHER, holding("Complete", "Failed"), False),
        "case, spaces and empty pieces": (" ,cOMPLETE , failed,", holding("Failed"), False),
        "a name of its own": ("All Done", holding("AllDone"), True),
        "a condition that is false": (EITHER, holding("Complete", status="False"), None),
        "a condition that is unknown": (EITHER, holding("Complete", status="Unknown"), None),
        "a longer name": (EITHER, holding("FailedCreate", "Completed"), None),
        "a shorter name": ("Completed", holding("Complete"), None),
        "a trailing comma": ("Complete,", holding("Suspended", ""), None),
        "an end that is not named": ("Complete", holding("Failed"), None),
    },
)
def test_an_item_is_done_when_a_whole_name_is_a_true_condition(names, status, expected):
    assert outcome(JOB, names, status) is expected


@table(
    "resource, status, expected",
    {
        "a pod that succeeded": (POD, {"phase": "Succeeded"}, True),
        "a pod that failed": (POD, {"phase": "Failed"}, False),
        "a pod that runs": (POD, {"phase": "Running", **holding("Ready")}, None),
        "a pod that was drained": (POD, {"phase": "Failed", **holding("DisruptionTarget")}, None),
        "a complete RayJob": (RAY_JOB, {"jobDeploymentStatus": "Complete"}, True),
        "a failed RayJob": (RAY_JOB, {"jobDeploymentStatus": "Failed"}, False),
        "a RayJob that retries": (RAY_JOB, {"jobDeploymentStatus": "Retrying", "jobStatus": "FAILED"}, None),
        "a Service": (SERVICE, {"loadBalancer": {}}, True),
        "a ConfigMap": (CONFIG_MAP, None, True),
        "a PodGroup": (PLUGINS_GROUP, {"phase": "Pending"}, True),
        "another group's Service": (Resource("serving.knative.dev", "v1", "Service", "services"), {}, None),
    },
)
def test_kinds_without_such_conditions_are_read_in_their_own_way(resource, status, expected):
    assert outcome(resource, EITHER, status) is expected


def json_of(words):
    leaves = st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from(words)
    keys = st.sampled_from(["conditions", "type", "status", "reason", "message", "jobDeploymentStatus"])
    return st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12)


ODD = json_of(["", "True", "FailedCreate", "Running"])


@settings(derandomize=True, deadline=None, database=None)
@given(ODD | st.builds(lambda odd: {"conditions": odd}, ODD), st.sampled_from([WIDGET, RAY_JOB]))
def test_a_status_of_any_odd_shape_is_not_done(status, resource):
    assert outcome(resource, EITHER, status) is None


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(ODD, max_size=3), ODD)
def test_odd_neighbours_do_not_hide_a_failure(others, reason):
    failure = {"type": "Failed", "status": "True", "reason": reason}
    assert outcome(WIDGET, EITHER, {"conditions": [*others, failure, *others]}) is False
