"""The JobSet of a TrainJob: its runtime's template, with the job's patches, trainer and initializers."""

from typing import Any

from gangline.kinds.trainer import policies
from gangline.kinds.trainer.api import NODE, Runtime, RuntimePatch, Source, Spec, Trainer
from gangline.kinds.trainer.draft import Draft, Unsupported, container_of, resize
from gangline.lifecycle.job import Job
from gangline.model.errors import Invalid, require, suggestion, under
from gangline.model.objects import Manifest, at, read, to_manifest, without_nulls
from gangline.model.pods import Resources
from gangline.model.quantities import amounts
from gangline.model.templates import Variable, append

_MERGE_KEYS = {
    **dict.fromkeys(("replicatedJobs", "containers", "initContainers", "env", "volumes"), "name"),
    **dict.fromkeys(("imagePullSecrets", "schedulingGates"), "name"),
    "volumeMounts": "mountPath",
}
"""As in a strategic merge. Any other list is replaced whole."""
_INITIALIZERS = "dataset-initializer", "model-initializer"
_MOST_PATCHES = 32


def merged(job: Job, spec: Spec, runtime: Runtime) -> tuple[Manifest, str]:
    """The JobSet, and its hostfile if it is to have one. Raises `Invalid`."""
    draft = Draft(runtime, f"{spec.runtime_ref.kind} {spec.runtime_ref.name}")
    require(
        len(spec.runtime_patches) <= _MOST_PATCHES, "spec.runtimePatches", f"has more than {_MOST_PATCHES}"
    )
    for index, patch in enumerate(spec.runtime_patches):
        _apply(draft, patch, f"spec.runtimePatches[{index}].trainingRuntimeSpec.template.spec")
    for each in draft.entries:
        resize(each, each["template"]["spec"].get("parallelism", 1))
    policy, trainer = runtime.ml_policy, spec.trainer
    _check(trainer)
    nodes = trainer.num_nodes or (policy and policy.num_nodes) or 1
    if entry := draft.of_step("trainer"):
        resize(entry, nodes)
        node = draft.main(entry, NODE)
        given = {"image": trainer.image or None, "command": trainer.command, "args": trainer.args}
        node |= without_nulls(given)
        _add_env_and_resources(node, trainer)
        if node.get("command", [])[:2] == ["tune", "run"] or (policy and policy.flux is not None):
            what = "Flux" if policy and policy.flux is not None else "TorchTune"
            raise Unsupported("spec.runtimeRef", f"{draft.title} uses {what}, which is not supported")
    elif trainer != Trainer():
        raise Invalid("spec.trainer", f"{draft.title} has no entry that is labelled as the trainer")
    for step, source in zip(_INITIALIZERS, (spec.initializer.dataset, spec.initializer.model), strict=True):
        if source:
            _initialize(draft, step, source)
    if policy and policy.mpi and (workers := draft.named(NODE)) and workers is not entry:
        # Its ranks run there, so that is where the job's image and resources are needed.
        _add_env_and_resources(draft.main(workers, NODE), trainer)
        draft.main(workers, NODE).update({"image": trainer.image} if trainer.image else {})
    hosts = policies.apply(draft, job.name, policy, trainer, nodes) if policy else ""
    rules = at(draft.manifest, ("spec", "failurePolicy", "rules")) or ()
    for index, rule in enumerate(rules):  # Upstream's CRD demands what its webhook would fill in.
        rule.setdefault("name", f"failurePolicyRule{index}")
    for name, key, usual in (
        ("successPolicy", "operator", "All"),
        ("startupPolicy", "startupPolicyOrder", "AnyOrder"),
    ):
        draft.manifest["spec"].get(name, {}).setdefault(key, usual)
    return draft.manifest, hosts


def _patched(base: Any, patch: Any, field: str = "") -> Any:
    if isinstance(base, dict) and isinstance(patch, dict):
        return {**base, **{key: _patched(base.get(key), value, key) for key, value in patch.items()}}
    if not (key := _MERGE_KEYS.get(field)) or not isinstance(base, list) or not isinstance(patch, list):
        return patch
    items = {str(at(each, [key])): each for each in base}
    for each in patch:
        name = str(at(each, [key]))
        # A variable or a volume has one source, which the patch's replaces.
        items[name] = each if field in ("env", "volumes") else _patched(items.get(name), each)
    return list(items.values())


def _apply(draft: Draft, patch: RuntimePatch, path: str) -> None:
    template = patch.training_runtime_spec.template
    for index, given in enumerate(template.spec.replicated_jobs):
        at_entry, pod = f"{path}.replicatedJobs[{index}]", given.template.spec.template.spec
        if not (entry := draft.named(given.name)):
            meant = suggestion(given.name, (each["name"] for each in draft.entries))
            raise Invalid(f"{at_entry}.name", f"{draft.title} has no entry {given.name[:63]}{meant}")
        for field, containers in (("containers", pod.containers), ("initContainers", pod.init_containers)):
            for number, each in enumerate(containers):
                at_container = f"{at_entry}.template.spec.template.spec.{field}[{number}]"
                problem = f"entry {given.name} has no container {each.name[:63]}"
                require(container_of(entry, each.name, (field,)), f"{at_container}.name", problem)
                own = "spec.trainer" if each.name == NODE else "spec.initializer"
                is_reserved = each.env and each.name in (NODE, *_INITIALIZERS)
                require(not is_reserved, f"{at_container}.env", f"give its variables in {own}")
                read(each.env or (), tuple[Variable, ...], f"{at_container}.env")
    draft.manifest = _patched(draft.manifest, without_nulls(to_manifest(template)))


def _check(trainer: Trainer) -> None:
    for field, count in (("numNodes", trainer.num_nodes), ("numProcPerNode", trainer.num_proc_per_node)):
        require(count is None or count > 0, f"spec.trainer.{field}", "must be at least 1")
    read(trainer.env, tuple[Variable, ...], "spec.trainer.env")
    resources = read(trainer.resources_per_node, Resources, "spec.trainer.resourcesPerNode")
    for part in ("requests", "limits"):
        with under(f"spec.trainer.resourcesPerNode.{part}"):
            amounts(getattr(resources, part))


def _add_env_and_resources(container: Manifest, trainer: Trainer) -> None:
    given = {"env": trainer.env, "resources": trainer.resources_per_node}
    container |= _patched(container, without_nulls({key: value or None for key, value in given.items()}))


def _initialize(draft: Draft, step: str, source: Source) -> None:
    path, entry = f"spec.initializer.{step.partition('-')[0]}", draft.of_step(step)
    if not entry:
        raise Invalid(path, f"{draft.title} has no entry that is labelled as the {step}")
    container = draft.main(entry, step)
    uri = [{"name": "STORAGE_URI", "value": source.storage_uri}] if source.storage_uri else []
    read(source.env, tuple[Variable, ...], f"{path}.env")
    container["env"] = _patched(container.get("env", []), without_nulls([*uri, *source.env]), "env")
    if source.secret_ref:
        append(container, "envFrom", [{"secretRef": {"name": source.secret_ref.name}}])
