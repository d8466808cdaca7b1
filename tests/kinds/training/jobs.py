"""Small training jobs."""

from tests.builders import manifest, template

LABEL = "training.kubeflow.org/"
FRAMEWORKS = {
    "PyTorchJob": ("pytorchReplicaSpecs", "pytorch"),
    "TFJob": ("tfReplicaSpecs", "tensorflow"),
    "XGBoostJob": ("xgbReplicaSpecs", "xgboost"),
    "JAXJob": ("jaxReplicaSpecs", "jax"),
    "PaddleJob": ("paddleReplicaSpecs", "paddle"),
}


def training(kind, name="j", restart=None, run=(), spec=(), pod=(), metadata=(), **replicas):
    """`replicas` gives each type's count, `run` the runPolicy and `pod` the options of `template`."""
    field, container = FRAMEWORKS[kind]
    types = {
        each: {
            "replicas": count,
            "template": template(**{"name": container, **dict(pod)}),
            **({"restartPolicy": restart} if restart else {}),
        }
        for each, count in replicas.items()
    }
    fields = {field: types, "runPolicy": dict(run), **dict(spec)}
    return manifest("kubeflow.org/v1", kind, name, fields, **dict(metadata))


def pytorch(name="j", workers=2, **options):
    return training("PyTorchJob", name, Master=1, Worker=workers, **options)


def elastic(name="j", least=2, workers=4, policy=(), **options):
    bounds = {"minReplicas": least, "maxReplicas": 8, **dict(policy)}
    return training("PyTorchJob", name, Worker=workers, spec={"elasticPolicy": bounds}, **options)


def variables(pod, container=0):
    given = pod["spec"]["containers"][container].get("env", ())
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in given}
