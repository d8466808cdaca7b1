from gangline.kinds.appwrapper.reports import rejected
from gangline.model.errors import Invalid
from tests.kinds.appwrapper.reading import job_of
from tests.kinds.appwrapper.wrapping import newer, older, pod

ERROR = Invalid("spec", "is wrong")


def test_the_history_of_conditions_keeps_only_the_latest():
    history = [{"type": "Backoff", "status": "True", "reason": f"Reason{n}"} for n in range(40)]
    status = rejected(job_of(older("it", pod()) | {"status": {"conditions": history}}), True, ERROR)
    assert status["conditions"][:-1] == history[-15:]
    assert rejected(job_of(older("it", pod()) | {"status": status}), True, ERROR) == status


def test_a_wrong_edit_is_told_and_does_not_fail_a_wrapper_that_runs():
    status = rejected(job_of(older("it") | {"status": {"state": "Running", "canrun": True}}), True, ERROR)
    assert (status["state"], status["message"]) == ("Running", "spec: is wrong")
    status = rejected(job_of(newer("it") | {"status": {"phase": "Running"}}), False, ERROR)
    assert (status["phase"], status["conditions"][-1]["message"]) == ("Running", "spec: is wrong")
