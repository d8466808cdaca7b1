"""What a service promises besides: requests go only where its config has run, and its spec is what serves."""

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.serving.api import HTTP_ROUTE
from gangline.model.resources import POD, SERVICE
from tests.faults.oracle import is_head, require
from tests.virtual.objects import holds, is_terminating, labels_of, name_of, namespace_of, owner_of, uid_of


class ServingOracle:
    def __init__(self, server, story):
        self._server, self._story, self._serve = server, story, story.ray.serve

    def changed(self, plural, old, new):
        if plural in (SERVICE.plural, HTTP_ROUTE.plural) and new:
            for name in _targets(new) - (_targets(old) if old else set()):
                sent = any(cluster == name for cluster, _ in self._serve.sent)
                require(sent, f"too early: requests go to {name}, which has had no config")
        elif plural == RAY_CLUSTER.plural and not new and owner_of(old) in self._server.uids:
            self._check_retirement(old)

    def _check_retirement(self, cluster):
        service = next((e for e in self._services() if uid_of(e) == owner_of(cluster)), None)
        if service and not holds(service, "Suspending", "Suspended") and self._pods_of(cluster):
            fronts = (
                e
                for kind in (SERVICE, HTTP_ROUTE)
                for e in self._server.all(kind)
                if owner_of(e) == uid_of(service)
            )
            used = any(name_of(cluster) in _targets(each) for each in fronts)
            require(not used, f"dropped: {name_of(cluster)} is deleted while requests go to it")

    def _services(self):
        jobs = (each for each in self._story.jobs.values() if each.resource.kind == "RayService")
        return [self._server.get(*each.address) for each in jobs]

    def _pods_of(self, cluster):
        pods = self._server.all(POD, namespace_of(cluster))
        return [
            e for e in pods if owner_of(e) == uid_of(cluster) and holds(e, "Ready") and not is_terminating(e)
        ]

    def at_rest(self):
        for service in self._services():
            job, status = self._story.jobs[name_of(service)], service["status"]
            own = {name_of(e): e for e in self._server.all(RAY_CLUSTER) if owner_of(e) == job.uid}
            sides = (status.get(f"{each}ServiceStatus", {}) for each in ("active", "pending"))
            active, pending = (each.get("rayClusterName") for each in sides)
            require(
                own.keys() == {active, pending} - {None}, f"leak: {job.name} has the clusters {list(own)}"
            )
            require(bool(own) != job.suspended, f"partial: {job.name} has {len(own)} clusters")
            said = {each["type"]: each for each in status["conditions"]}
            if job.suspended or not all(self._is_whole(each) for each in own.values()):
                continue
            require(not pending, f"partial: the upgrade of {job.name} has room and stands still: {said}")
            [head] = filter(is_head, self._pods_of(own[active]))
            config = self._serve.runs(head) or {"applications": [{}]}
            runs = (
                head["spec"]["containers"][0]["image"],
                config["applications"][0].get("args"),
                config.get("target_capacity"),
            )
            require(runs == (job.image, {"version": job.version}, None), f"partial: {job.name} runs {runs}")
            fronts = [
                e for kind in (SERVICE, HTTP_ROUTE) for e in self._server.all(kind) if owner_of(e) == job.uid
            ]
            reached = {name for each in fronts for name in _targets(each)}
            serves = (
                reached == {active} and labels_of(head)["ray.io/serve"] == "true" and holds(service, "Ready")
            )
            require(serves, f"partial: {job.name} runs, and requests go to {reached}: {said}")

    def _is_whole(self, cluster):
        return cluster.get("status", {}).get("state") == "ready"


def _targets(front):
    """The clusters to which a RayService's Service or route sends requests."""
    if labels_of(front).get("ray.io/originated-from-crd") != "RayService":
        return set()
    if "selector" in front["spec"]:
        return {front["spec"]["selector"]["ray.io/cluster"]}
    backends = front["spec"]["rules"][0]["backendRefs"]
    return {each["name"].removesuffix("-serve-svc") for each in backends if each["weight"]}
