"""Wrappers, and the things that go in them."""

from tests.builders import manifest, template

MCAD, OLDER, NEWER = (
    "mcad.ibm.com/v1beta1",
    "workload.codeflare.dev/v1beta1",
    "workload.codeflare.dev/v1beta2",
)
EITHER = "Complete,Failed"


def tracked(item, names=EITHER, **fields):
    return {"generictemplate": item, "completionstatus": names, **fields}


def older(name, *items, version=OLDER, spec=(), **metadata):
    """An item is a manifest, or an entry that holds one."""
    entries = [each if "generictemplate" in each else {"generictemplate": each} for each in items]
    fields = {"resources": {"GenericItems": entries}, **dict(spec)}
    return manifest(version, "AppWrapper", name, fields, **metadata)


def newer(name, *items, spec=(), settings=(), **metadata):
    entries = [each if "template" in each else {"template": each} for each in items]
    annotations = {f"workload.codeflare.dev.appwrapper/{key}": value for key, value in dict(settings).items()}
    fields = {"components": entries, **dict(spec)}
    return manifest(NEWER, "AppWrapper", name, fields, annotations=annotations, **metadata)


def pod(name="pod", queue=None, **shape):
    body = template(restartPolicy="Never", **shape)
    return manifest("v1", "Pod", name, body["spec"], annotations=body["metadata"]["annotations"], queue=queue)


def job(name="job", pods=1, spec=(), queue=None, priority=None, **shape):
    fields = {
        "parallelism": pods,
        "completions": pods,
        "backoffLimit": 0,
        "template": template(restartPolicy="Never", **shape),
    }
    return manifest("batch/v1", "Job", name, fields | dict(spec), queue=queue, priority=priority)


def deployment(name="web", replicas=1, kind="Deployment", queue=None, **shape):
    body = template(**shape)
    body["metadata"]["labels"] = {"app": name}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": body}
    return manifest("apps/v1", kind, name, spec, queue=queue)


def service(name="svc"):
    return manifest("v1", "Service", name, {"clusterIP": "None", "ports": [{"port": 80}]})


def config_map(name="settings"):
    return manifest("v1", "ConfigMap", name, data={"key": "value"})


def pytorch_job(name="train", workers=1, **shape):
    def replicas(count):
        return {"replicas": count, "restartPolicy": "Never", "template": template(name="pytorch", **shape)}

    specs = {"Master": replicas(1), "Worker": replicas(workers)}
    return manifest("kubeflow.org/v1", "PyTorchJob", name, {"pytorchReplicaSpecs": specs})


def job_set(name="set", replicas=1, queue=None, **of_job):
    jobs = [{"name": "workers", "replicas": replicas, "template": {"spec": job(**of_job)["spec"]}}]
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", name, {"replicatedJobs": jobs}, queue=queue)


def small_crd(group, version, kind, scope="Namespaced"):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{kind.lower()}s.{group}", spec)


def state(word):
    return lambda status: status["state"] == word


def phase(word):
    return lambda status: status["phase"] == word
