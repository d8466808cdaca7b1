"""Names and labels that lead nowhere, so that jobs wait although the cluster has room."""

from collections import defaultdict
from collections.abc import Iterator

from gangline.client.findings import Finding
from gangline.client.rows import stored_rows
from gangline.controller import Survey
from gangline.model.errors import some_of
from gangline.scheduling import Cause


def empty_flavors(survey: Survey) -> Iterator[Finding]:
    """Only a note, since an autoscaler may have taken all of a pool's nodes away."""
    scheduler = survey.feed.scheduler
    in_use = {name for queue in scheduler.queues.values() for each in queue.groups for name in each.flavors}
    for name in sorted(in_use & scheduler.flavors.keys()):
        wanted = scheduler.flavors[name].labels.items()
        if wanted and not any(wanted <= node.labels.items() for node in scheduler.nodes.values()):
            problem = f"ResourceFlavor {name} has quota, and no node has its labels"
            remedy = "Correct its nodeLabels, unless such nodes are made on demand."
            yield Finding(f"{problem}: {', '.join(map('='.join, wanted))}.", remedy, serious=False)


def misconfigured_jobs(survey: Survey) -> Iterator[Finding]:
    by_message = defaultdict(list)
    for row in stored_rows(survey.workloads):
        if row.reason == Cause.MISCONFIGURED:
            by_message[row.message].append(f"{row.namespace}/{row.name}")
    for message, names in sorted(by_message.items()):
        yield Finding(f"Waiting in vain: {some_of(sorted(names), 3)}.", message, serious=False)
