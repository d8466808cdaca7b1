"""One of an array's tasks, as a manifest."""

from collections.abc import Iterator

from gangline.kinds.array.api import INDEX_VARIABLE, task_name
from gangline.kinds.trainer.api import TRAIN_JOB
from gangline.lifecycle.job import Job
from gangline.model.actions import Create
from gangline.model.keys import SUSPEND
from gangline.model.names import inherited
from gangline.model.objects import Manifest, read
from gangline.model.resources import JOB, Resource
from gangline.model.templates import check_template, editable, set_variables
from gangline.queues.api import QUEUE_LABEL
from gangline.queues.policy import USER


def task(array: Job, resource: Resource, template: Manifest, index: int) -> Create:
    """Gangline's own creates pass every admission policy, so what those demand is seen to here."""
    made = editable(template, inherited(array.meta.labels))
    metadata, spec = made["metadata"], read(made.get("spec", {}), Manifest, "spec.template.spec")
    own = {key: value for key, value in metadata["annotations"].items() if key != USER}
    of_array = {key: value for key, value in inherited(array.meta.annotations).items() if key != SUSPEND}
    metadata["annotations"] = own | of_array
    if resource == TRAIN_JOB:  # Its runtime has the pods' templates, and its patches may not add variables.
        trainer = spec["trainer"] = read(spec.get("trainer", {}), Manifest, "spec.template.spec.trainer")
        given = read(trainer.get("env", []), list[Manifest], "spec.template.spec.trainer.env")
        trainer["env"] = [{"name": INDEX_VARIABLE, "value": str(index)}, *given]
    else:
        for path, pod in _pod_templates(spec, "spec.template.spec"):
            check_template(pod, path)
            pod.get("metadata", {}).get("annotations", {}).pop(USER, None)
            for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
                set_variables(container, {INDEX_VARIABLE: str(index)})
                container["env"].insert(0, container["env"].pop())  # So that the others can refer to it.
    if resource == JOB:
        spec["suspend"] = True
        metadata["labels"].setdefault(QUEUE_LABEL, "")
    return array.create(resource, task_name(array.name, index), {"metadata": metadata, "spec": spec})


def _pod_templates(value: object, path: str) -> Iterator[tuple[str, Manifest]]:
    match value:
        case {"spec": {"containers": _}} if isinstance(value, dict):
            yield path, value
        case dict():
            for key, item in value.items():
                yield from _pod_templates(item, f"{path}.{key}")
        case list():
            for number, item in enumerate(value):
                yield from _pod_templates(item, f"{path}[{number}]")
