"""Ray Serve in each head pod, as far as a controller sees it. It forgets its config when Ray restarts."""

import asyncio
import json
import time

from gangline.kinds.ray.serving.api import GATEWAY, HTTP_ROUTE
from gangline.model.resources import POD, SERVICE
from tests.virtual.dashboard import UNREACHABLE
from tests.virtual.objects import holds, is_terminating, key_of, labels_of, owner_of, uid_of

BROKEN = "broken:app"


class Serve:
    def __init__(self, server, takes=5):
        self._server, self.takes = server, takes
        self.is_old = False
        """Whether it does not say which config it runs."""
        self.is_installed = True
        self.sent = []
        """Each config that was accepted, with its cluster's name."""
        self._configs = {}

    def respond(self, head, method, path, body):
        if head["status"]["phase"] != "Running":
            return UNREACHABLE, "connection refused"
        if path.startswith("/-/healthz"):
            closed = f"dial tcp {head['status']['podIP']}:8000: connect: connection refused"
            return (200, "success") if self.config_of(head) else (UNREACHABLE, closed)
        if not self.is_installed:
            return 501, "Serve dependencies are not installed."
        return self._deploy(head, body) if method == "PUT" else (200, json.dumps(self._details(head)))

    def config_of(self, head):
        return self._configs.get(_life(head), [None])[0]

    def runs(self, head):
        """The config, once every application of it does."""
        statuses = [each["status"] for each in self._details(head)["applications"].values()]
        return self.config_of(head) if set(statuses) == {"RUNNING"} else None

    def forget(self, head):
        del self._configs[_life(head)]

    def heads_behind(self, namespace, name):
        """Those of the clusters whose pods the Service sends requests to."""
        service, pods = self._server.find(SERVICE, namespace, name), self._server.all(POD, namespace)
        selector = service["spec"]["selector"].items() if service else {"none": ""}.items()
        ready = (each for each in pods if holds(each, "Ready") and not is_terminating(each))
        clusters = {owner_of(each) for each in ready if selector <= labels_of(each).items()}
        heads = (each for each in pods if labels_of(each).get("ray.io/node-type") == "head")
        return [each for each in heads if owner_of(each) in clusters and not is_terminating(each)]

    def _deploy(self, head, body):
        config = json.loads(body) if isinstance(body, bytes | str) else body
        if not all("import_path" in each for each in config["applications"]):
            return 400, "1 validation error for ServeDeploySchema: import_path is required"
        if config != self.config_of(head):
            self._configs[_life(head)] = config, time.time()
        self.sent.append((labels_of(head)["ray.io/cluster"], config))
        return 200, ""

    def _details(self, head):
        config, since = self._configs.get(_life(head), ({"applications": []}, 0))
        applications = {}
        for each in config["applications"]:
            status, message = "RUNNING", ""
            if time.time() < since + self.takes:
                status = "DEPLOYING"
            elif each["import_path"] == BROKEN:
                status, message = "DEPLOY_FAILED", "ModuleNotFoundError: No module named 'broken'"
            deployments = {
                "Model": {"status": "HEALTHY" if status == "RUNNING" else "UPDATING", "message": ""}
            }
            applications[each.get("name", "")] = {
                "status": status,
                "message": message,
                "deployments": deployments,
            }
        said = {} if self.is_old else {"applied_config_id": config.get("config_id")}
        return {"applications": applications, "controller_health_metrics": {"uptime_s": time.time()}, **said}


def _life(head):
    return uid_of(head), head["status"]["containerStatuses"][0]["restartCount"]


def accept_gateways(server):
    """As a Gateway controller would, for each version of each object."""

    def accept(resource, stored):
        if (found := server.find(resource, *key_of(stored))) and found["spec"] == stored["spec"]:
            names = ("Accepted", "Programmed" if resource == GATEWAY else "ResolvedRefs")
            seen = {"status": "True", "observedGeneration": stored["metadata"]["generation"]}
            status = {"conditions": [{"type": each, **seen} for each in names]}
            server.set_status(
                resource, *key_of(stored), status if resource == GATEWAY else {"parents": [status]}
            )

    def changed(resource, old, new):
        if resource in (GATEWAY, HTTP_ROUTE) and new and not (old and old["spec"] == new["spec"]):
            asyncio.get_running_loop().call_later(1, accept, resource, new)

    server.listeners.append(changed)
