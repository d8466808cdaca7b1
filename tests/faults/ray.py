"""Ray in each head pod, as far as a controller sees it. It forgets its job when the pod goes."""

from gangline.model.resources import POD
from tests.faults.oracle import job_of
from tests.virtual import kubelet
from tests.virtual.dashboard import UNREACHABLE, job_details
from tests.virtual.objects import labels_of, uid_of
from tests.virtual.serve import Serve


class Ray:
    def __init__(self, server):
        self._server = server
        self.serve = Serve(server, takes=1)
        self._jobs = {}
        """What each head says of its job, by the pod's UID."""

    def respond(self, head, method, path, body):
        if labels_of(head).get("ray.io/serve"):
            return self.serve.respond(head, method, path, body)
        if head["status"]["phase"] != "Running":
            return UNREACHABLE, "connection refused"
        if path.endswith("/stop"):
            self._jobs[uid_of(head)] = job_details("STOPPED")
        elif method == "POST" and self.has_job(head):
            return 500, "the job already exists"
        elif method == "POST":
            self._jobs[uid_of(head)] = job_details("RUNNING")
        return (200, self._jobs[uid_of(head)]) if self.has_job(head) else (404, "no such job")

    def has_job(self, head):
        if uid_of(head) not in self._jobs and self._submitters(head):
            self._jobs[uid_of(head)] = job_details("RUNNING")
        return uid_of(head) in self._jobs

    def end_job(self, head, status):
        if self.has_job(head):
            self._jobs[uid_of(head)] = job_details(status)
            for pod in self._submitters(head):
                kubelet.end(self._server, pod, 0)

    def _submitters(self, head):
        pods = (
            each
            for each in self._server.all(POD)
            if job_of(each) == job_of(head) and "job-name" in labels_of(each)
        )
        return [each for each in pods if each["status"]["phase"] == "Running"]
