"""Which objects belong to a job."""

from collections.abc import Hashable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from gangline.model.objects import Manifest, Meta, Owner, to_manifest
from gangline.model.selectors import Labels

JOB_LABEL = "gangline.dev/job-uid"
"""On everything that Gangline makes: the UID of the outermost job, which holds the grant."""
PLACEHOLDER_LABEL = "gangline.dev/placeholder"
POD_GROUP_LABEL = "kueue.x-k8s.io/pod-group-name"


class Association(Struct, frozen=True):
    """One value that labels new objects, finds them in the cache, and selects them on the server.

    With an `owner`, only objects that it controls belong. Without one, labels alone decide: that is for
    pods that another controller makes.
    """

    namespace: str
    job: str
    labels: Labels = {}
    owner: Owner | None = None

    def narrowed(self, labels: Labels) -> "Association":
        return replace(self, labels={**self.labels, **labels})

    def holds(self, meta: Meta) -> bool:
        return (
            meta.namespace == self.namespace
            and meta.labels.get(JOB_LABEL) == self.job
            and self.labels.items() <= meta.labels.items()
            and (self.owner is None or meta.controlled_by(self.owner.uid))
        )

    @property
    def all_labels(self) -> dict[str, str]:
        return {**self.labels, JOB_LABEL: self.job}

    @property
    def selector(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.all_labels.items())

    def metadata(self, name: str, base: Manifest = {}) -> Manifest:
        """The metadata of a new member, which keeps the labels and annotations of `base`."""
        return {
            "name": name,
            "namespace": self.namespace,
            "labels": {**base.get("labels", {}), **self.all_labels},
            "annotations": dict(base.get("annotations", {})),
            "ownerReferences": [to_manifest(self.owner)] if self.owner else [],
        }


def pod_group_key(namespace: str, group: str) -> str:
    return f"{namespace}/{group}"


def index_keys(meta: Meta) -> Iterator[Hashable]:
    """Where the cache files an object: under its job's UID, its owner's, its group, or as a placeholder."""
    if PLACEHOLDER_LABEL in meta.labels:
        yield PLACEHOLDER_LABEL
    if POD_GROUP_LABEL in meta.labels:
        yield pod_group_key(meta.namespace, meta.labels[POD_GROUP_LABEL])
    if job := meta.labels.get(JOB_LABEL):
        yield job
    if (owner := meta.controller) and owner.uid != job:
        yield owner.uid
