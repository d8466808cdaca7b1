"""A runtime's JobSet while a TrainJob is being merged into it."""

from gangline.kinds.trainer.api import STEP_LABEL, Runtime
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, at, to_manifest
from gangline.model.templates import check_template


class Unsupported(Invalid):
    """A runtime that will never run here, so that its job has failed."""


class Draft:
    """`manifest` is changed in place. `title` names the runtime in messages."""

    def __init__(self, runtime: Runtime, title: str) -> None:
        self.title = title
        self.manifest: Manifest = {"metadata": {}, "spec": {}, **to_manifest(runtime.template)}
        for index, entry in enumerate(self.entries):
            pod = at(entry, ("template", "spec", "template")) or {}
            try:
                check_template(pod, f"spec.template.spec.replicatedJobs[{index}].template.spec.template")
            except Invalid as error:
                raise self.fault(str(error)) from None

    @property
    def entries(self) -> list[Manifest]:
        return list(self.manifest["spec"].get("replicatedJobs", ()))

    def named(self, name: str) -> Manifest | None:
        return next((each for each in self.entries if each["name"] == name), None)

    def of_step(self, step: str) -> Manifest | None:
        steps = ("template", "metadata", "labels", STEP_LABEL)
        found = next((each for each in self.entries if at(each, steps) == step), None)
        if found and found.get("replicas", 1) != 1:
            raise self.fault(f"its entry {found['name']}, which is the {step}, must have 1 replica")
        return found

    def main(self, entry: Manifest, name: str) -> Manifest:
        """The entry's container of that name, which it must have."""
        if not (found := container_of(entry, name)):
            raise self.fault(f"its entry {entry['name']} has no container named {name}")
        return found

    def fault(self, problem: str) -> Invalid:
        return Invalid("spec.runtimeRef", f"{self.title} is wrong: {problem}")


def pod_of(entry: Manifest) -> Manifest:
    pod: Manifest = entry["template"]["spec"]["template"]["spec"]
    return pod


def container_of(entry: Manifest, name: str, fields: tuple[str, ...] = ("containers",)) -> Manifest | None:
    containers = (each for field in fields for each in pod_of(entry).get(field, ()))
    return next((each for each in containers if each.get("name") == name), None)


def resize(entry: Manifest, pods: object) -> None:
    entry["template"]["spec"] |= {"parallelism": pods, "completions": pods}
