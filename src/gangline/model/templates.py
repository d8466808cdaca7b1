"""Adding to users' pod templates, which otherwise stay as they were written."""

from collections.abc import Iterable, Mapping
from typing import Any

from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Wire, read, without_nulls
from gangline.model.pod_specs import TemplateMeta
from gangline.model.pods import Container, Named
from gangline.model.quantities import amounts
from gangline.model.selectors import Labels

HEADLESS = {"clusterIP": "None", "publishNotReadyAddresses": True}
"""For a Service whose name resolves as soon as its pods have addresses."""

Variables = Mapping[str, str | Manifest]
"""Each variable's value, or its `value` or `valueFrom` field."""


class Variable(Wire, frozen=True):
    name: str
    value: str = ""


class _Mount(Wire, frozen=True):
    mount_path: str


class _Container(Container, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    volume_mounts: tuple[_Mount, ...] = ()


class _Spec(Wire, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    volumes: tuple[Named, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()


class _Template(Wire, frozen=True):
    metadata: TemplateMeta = TemplateMeta()
    spec: _Spec = _Spec()


def check_template(template: Manifest, path: str) -> None:
    """Raise `Invalid` unless the parts that kinds read and add to have their proper types."""
    spec = read(template, _Template, path).spec
    if not spec.containers:
        raise Invalid(f"{path}.spec.containers", "a pod needs at least one container")
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            for part in ("requests", "limits"):
                try:
                    amounts(getattr(container.resources, part))
                except Invalid as error:
                    raise error.under(f"{path}.spec.{field}[{index}].resources.{part}") from None


def editable(template: Manifest, labels: Labels = {}, annotations: Labels = {}) -> Manifest:
    """A copy of a checked template, with these labels and annotations over its own."""
    return labelled(without_nulls(template), labels, annotations)


def labelled(template: Manifest, labels: Labels = {}, annotations: Labels = {}) -> Manifest:
    """As `editable`, for a template without nulls. The spec is shared, and must not be changed."""
    given = template.get("metadata", {})
    metadata = {
        "labels": {**given.get("labels", {}), **labels},
        "annotations": {**given.get("annotations", {}), **annotations},
    }
    return {**template, "metadata": metadata}


def without_account(spec: Manifest, name: str) -> Manifest:
    """For a dry run, which would be refused for a ServiceAccount that its job has yet to make."""
    fields = ("serviceAccountName", "serviceAccount")
    return {key: value for key, value in spec.items() if not (key in fields and value == name)}


def variables_of(container: Manifest) -> dict[str, Manifest]:
    return {each["name"]: each for each in container.get("env") or ()}


def set_variables(container: Manifest, variables: Variables) -> None:
    """These come last, and replace the user's of the same name."""
    theirs = [each for each in container.get("env", ()) if each["name"] not in variables]
    container["env"] = theirs + _entries(variables)


def default_variables(container: Manifest, variables: Variables) -> None:
    given = variables_of(container)
    set_variables(container, {name: value for name, value in variables.items() if name not in given})


def from_field(path: str) -> Manifest:
    return {"valueFrom": {"fieldRef": {"fieldPath": path}}}


def verbatim(text: str) -> str:
    """Text for a command or a variable, in which the kubelet is to expand no `$(NAME)`."""
    return text.replace("$", "$$")


def append(owner: Manifest, field: str, entries: Iterable[Manifest]) -> None:
    owner[field] = [*owner.get(field, ()), *entries]


def mount_scratch(spec: Manifest, container: Manifest, name: str, path: str, options: Manifest = {}) -> str:
    """Mount an emptyDir, unless something is mounted there already. Returns the name of the volume there."""
    for mount in container.get("volumeMounts", ()):
        if mount["mountPath"].rstrip("/") == path:
            return str(mount.get("name"))
    append(container, "volumeMounts", [{"name": name, "mountPath": path}])
    if not any(each.get("name") == name for each in spec.get("volumes", ())):
        append(spec, "volumes", [{"name": name, "emptyDir": without_nulls(options)}])
    return name


def sized(cpu: str, memory: str) -> Manifest:
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"cpu": cpu, "memory": memory}}


def merged_over(base: Any, over: Any) -> Any:
    """Lists merge by name, and an entry without one is the first."""
    if isinstance(base, dict) and isinstance(over, Mapping):
        return {**base, **{key: merged_over(base.get(key), value) for key, value in over.items()}}
    if (
        isinstance(base, list)
        and isinstance(over, list)
        and all(isinstance(each, dict) for each in (*base, *over))
    ):
        merged = list(base)
        for entry in over:
            name = entry.get("name", base[0].get("name"))
            index = next(
                (index for index, each in enumerate(merged) if name and each.get("name") == name), len(merged)
            )
            merged[index : index + 1] = [merged_over(merged[index], entry) if index < len(merged) else entry]
        return merged
    return over


def _entries(variables: Variables) -> list[Manifest]:
    return [
        {"name": name, "value": value} if isinstance(value, str) else {**value, "name": name}
        for name, value in variables.items()
    ]
