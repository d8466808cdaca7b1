"""Devices as NVIDIA's driver publishes them, and claims on them."""

from tests.builders import manifest

DRA = "resource.k8s.io/v1"
DRIVER = "gpu.nvidia.com"
MODEL = f"device.attributes['{DRIVER}'].productName"


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name=DRIVER, kind="gpu"):
    rule = f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == '{kind}'"
    return manifest(DRA, "DeviceClass", name, {"selectors": selectors(rule)})


def device(name, model="A100", memory="80Gi", kind="gpu"):
    attributes = {"type": kind, "productName": model, "uuid": name}
    typed = {key: {"string": value} for key, value in attributes.items()} | {
        "driverVersion": {"version": "570.1.0"}
    }
    return {"name": name, "attributes": typed, "capacity": {"memory": {"value": memory}}}


def device_slice(node, *models, generation=1, **like):
    devices = [device(f"gpu-{number}", model, **like) for number, model in enumerate(models)]
    pool = {"name": node, "generation": generation, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}
    return manifest(DRA, "ResourceSlice", f"{node}-{generation}", spec)


def claim_spec(count=1, where=(), of=DRIVER):
    amount = {"allocationMode": "All"} if count is None else {"allocationMode": "ExactCount", "count": count}
    exactly = {"deviceClassName": of, **amount, **({"selectors": selectors(*where)} if where else {})}
    return {"devices": {"requests": [{"name": "gpus", "exactly": exactly}]}}


def claim_template(name="gpus", **options):
    return manifest(DRA, "ResourceClaimTemplate", name, {"spec": claim_spec(**options)})


def claiming(template="gpus", claim=None):
    """Options for `template`."""
    source = {"resourceClaimName": claim} if claim else {"resourceClaimTemplateName": template}
    resources = {"limits": {"cpu": "1"}, "claims": [{"name": "gpus"}]}
    return {"resourceClaims": [{"name": "gpus", **source}], "container": {"resources": resources}}
