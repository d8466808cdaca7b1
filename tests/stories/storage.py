"""Claims and volumes, as a provisioner and Kubernetes' binder would leave them."""

from tests.builders import manifest

ZONE = "topology.kubernetes.io/zone"
RWO, RWX, RWOP = "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"


def mounting(*claims):
    return {"volumes": [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]}


def spread(key=ZONE, skew=1, job="j", **fields):
    selector = {"matchLabels": {"training.kubeflow.org/job-name": job}}
    rule = {
        "topologyKey": key,
        "maxSkew": skew,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": selector,
    }
    return rule | fields


def claim(name, mode=RWX, storage_class="", **spec):
    fields = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}, **spec}
    return manifest("v1", "PersistentVolumeClaim", name, fields | {"storageClassName": storage_class})


def volume(name, mode=RWX, zones=(), **spec):
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [each]}]} for each in zones]
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if zones else {}
    fields = {"accessModes": [mode], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/unused"}}
    return manifest("v1", "PersistentVolume", name, fields | affinity | spec)


def storage_class(name, zones=(), mode="WaitForFirstConsumer"):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}] if zones else None
    fields = {"provisioner": "example.com/disks", "volumeBindingMode": mode, "allowedTopologies": allowed}
    return manifest("storage.k8s.io/v1", "StorageClass", name, **fields)


async def bound(space, name, mode=RWX, zones=()):
    its = f"{space.name}-{name}"
    made = await space.apply(claim(name, mode, volumeName=its))
    owner = {key: made["metadata"][key] for key in ("namespace", "name", "uid")}
    await space.apply(volume(its, mode, zones, claimRef=owner))
    await space.patch(made, {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}})
    await space.patch(made, {"status": {"phase": "Bound"}}, subresource="status")


async def zones(space, *names, count=1, **sizes):
    """The zone of each new node."""
    return {n: each for each in names for n in await space.nodes(count, each, labels={ZONE: each}, **sizes)}


def is_pinned(pod):
    return "metadata.name" in str(pod["spec"].get("affinity"))
