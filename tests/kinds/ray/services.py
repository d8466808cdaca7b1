"""Manifests of RayServices and RayCronJobs, and of Gateway API's CRDs."""

import yaml

from tests.builders import cluster_spec, group, manifest, ray_job, template
from tests.kinds.appwrapper.wrapping import small_crd

STOP_FIRST = {"gangline.dev/upgrade": "stop-first"}


def gateway_crds():
    crds = [small_crd("gateway.networking.k8s.io", "v1", kind) for kind in ("Gateway", "HTTPRoute")]
    for each in crds:
        each["spec"]["versions"][0]["subresources"] = {"status": {}}
        each["metadata"]["annotations"]["api-approved.kubernetes.io"] = "unapproved, for a test"
    return crds


def serve_config(version=1, import_path="model:app", **more):
    application = {"name": "model", "import_path": import_path, "args": {"version": version}}
    return yaml.safe_dump({"applications": [application], **more})


def head(image):
    return template(container={"image": image})


def new_image(image):
    """The patch that takes a new cluster."""
    return {"spec": {"rayClusterConfig": {"headGroupSpec": {"template": head(image)}}}}


def incremental(surge=50, step=25, interval=10):
    options = {"maxSurgePercent": surge, "stepSizePercent": step, "intervalSeconds": interval}
    options["gatewayClassName"] = "any"
    return {"upgradeStrategy": {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": options}}


def ray_service(name="svc", *groups, autoscaled=False, spec=(), **metadata):
    cluster = cluster_spec(*groups or [group(gpus=1)], head=head("one"), enableInTreeAutoscaling=autoscaled)
    fields = {"serveConfigV2": serve_config(), "rayClusterConfig": cluster, **dict(spec)}
    return manifest("ray.io/v1", "RayService", name, fields, **metadata)


def ray_cron_job(name="nightly", schedule="*/10 * * * *", job=(), spec=(), **metadata):
    fields = {"schedule": schedule, "jobTemplate": ray_job("", spec=job)["spec"], **dict(spec)}
    return manifest("ray.io/v1", "RayCronJob", name, fields, **metadata)
