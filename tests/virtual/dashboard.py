"""Ray's dashboard, behind the API server's proxy to a pod."""

import json
import time

from gangline.kube import ApiError

UNREACHABLE = 0


class Dashboard:
    """Nothing listens until a test sets an answer, as on the sandbox's simulated nodes."""

    def __init__(self):
        self._answers = {}
        self.respond = lambda pod, method, path, body: self._answers.get(
            method, (UNREACHABLE, "connection refused")
        )
        """Returns a code and a text. A test may replace it, to answer for each pod."""

    def answer(self, code, text="", method="GET"):
        """From now on, to every request of that method."""
        self._answers[method] = code, text

    def report(self, status, message=""):
        """Say that Ray's job has this status."""
        self.answer(200, job_details(status, message))

    def clear(self):
        self._answers.clear()

    def ask(self, pod, method, path, body):
        code, text = self.respond(pod, method, path, body)
        if code == UNREACHABLE:
            raise ApiError(503, f"error trying to reach service: {text}", "ServiceUnavailable")
        return code, text.encode()


def job_details(status, message=""):
    return json.dumps({"status": status, "message": message, "end_time": time.time() * 1000})
