"""Nobody is evicted for a job whose pods could not then be created."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gangline.lifecycle import start_gate
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.placeholders import makes_placeholder
from gangline.lifecycle.slots import SlotRef
from gangline.model import resource_quotas
from gangline.model.actions import Create, DryRun
from gangline.model.association import JOB_LABEL
from gangline.model.names import digest
from gangline.model.objects import Object, read, without_nulls
from gangline.model.pods import Pod, PodSpec
from gangline.model.resources import LIMIT_RANGE, POD, RESOURCE_QUOTA
from gangline.scheduling import Ask, Victim


def dry_runs(gang: Gang, ask: Ask) -> list[DryRun]:
    """A pod of each set that the job asks for."""
    runs = []
    for spec in (gang.pod_sets[each.name].spec for each in ask.least):
        template = without_nulls(spec.template)
        if pod := spec.dry_run(template["spec"]):
            name = f"dry-run-{digest(gang.job.root, spec.key)}"
            metadata = replace(spec.pods, owner=None).metadata(name, template.get("metadata", {}))
            runs.append(DryRun(POD, {"metadata": metadata, "spec": pod}, gang.job.meta.generation, spec.path))
    return runs


def dry_runs_to_repeat(gang: Gang) -> Iterator[DryRun]:
    """What was refused, or ended the last start, is tried until it is accepted or the job is edited."""
    world, generation = gang.job.world, gang.job.meta.generation
    yield from (run for run, _ in world.refused_dry_runs if run.generation == generation)
    for each in () if gang.record.grant else world.rejections:
        # A pod's own dry run shows all that can be wrong with it but a name that is taken.
        if isinstance(create := each.action, Create) and not makes_placeholder(create):
            if create.resource != POD or each.code == 409:
                name = create.manifest["metadata"]["name"]
                yield DryRun(create.resource, create.manifest, generation, name)


def why_not_preempt(gang: Gang, ask: Ask, victims: Sequence[Victim]) -> str:
    """Why evicting these victims would be in vain, as a clause. Empty if it would not."""
    world, meta = gang.job.world, gang.job.meta
    for run, message in world.refused_dry_runs:
        if run.generation == meta.generation:
            return f"the API server refuses a {run.resource.kind} ({run.about}): {message[:1000]}"
    # Victims that have since gone say nothing of those that would be chosen now.
    standing = victims and all(each.job in world.scheduler.grants for each in victims)
    if standing and start_gate.forbids_preempting(gang.job):
        return f"its {start_gate.START_GATE} does not let it yet"
    if not standing or not world.every(RESOURCE_QUOTA, meta.namespace, Object):
        return ""
    taken = {each.job: each.serials for each in victims}

    def is_leaving(pod: Pod) -> bool:
        serials, ref = taken.get(pod.metadata.labels.get(JOB_LABEL, "")), SlotRef.of(pod.metadata)
        is_victim = ref and serials is not None and (not serials or ref.serial in serials)
        return not pod.ended and (pod.metadata.terminating or bool(is_victim))

    return quota_shortage(gang, ask, filter(is_leaving, world.every(POD, meta.namespace, Pod)))


def quota_shortage(gang: Gang, ask: Ask, leaving: Iterable[Pod]) -> str:
    """What the namespace's ResourceQuotas would lack for the ask, once these pods have gone."""
    changes = [(pod.spec, -1) for pod in leaving]
    for each in ask.least:
        pod_set = gang.pod_sets[each.name]
        name = pod_set.priority_class.metadata.name if pod_set.priority_class else ""
        spec = replace(read(pod_set.spec.template["spec"], PodSpec), priority_class_name=name)
        changes.append((spec, 0 if pod_set.spec.exists else each.count))
    world, namespace = gang.job.world, gang.job.meta.namespace
    quotas, limit_ranges = (world.every(each, namespace, Object) for each in (RESOURCE_QUOTA, LIMIT_RANGE))
    return resource_quotas.shortage(quotas, limit_ranges, changes)
