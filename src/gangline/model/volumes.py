"""Claims, volumes and storage classes, as far as they say where a pod can run."""

from gangline.model.objects import Stored, Wire
from gangline.model.pod_specs import ClaimSpec, NodeSelector
from gangline.model.selectors import Operator, Requirement, Selector

_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


class _ClaimStatus(Wire, frozen=True):
    phase: str = "Pending"


class Claim(Stored, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: _ClaimStatus = _ClaimStatus()

    @property
    def selected_node(self) -> str:
        """Where kube-scheduler has asked for its volume to be provisioned."""
        return self.metadata.annotations.get("volume.kubernetes.io/selected-node", "")


class _VolumeAffinity(Wire, frozen=True):
    required: NodeSelector | None = None


class _VolumeSpec(Wire, frozen=True):
    node_affinity: _VolumeAffinity = _VolumeAffinity()
    nfs: Wire | None = None


class PersistentVolume(Stored, frozen=True):
    spec: _VolumeSpec = _VolumeSpec()

    @property
    def nodes(self) -> tuple[Selector, ...]:
        """One of these must hold. An older volume has only labels, which list its zones."""
        labels, required = self.metadata.labels, self.spec.node_affinity.required
        if required:
            return required.selectors
        zones = (key for key in _ZONE_LABELS if key in labels)
        return (tuple(Requirement(key, Operator.IN, tuple(labels[key].split("__"))) for key in zones),)


class _TopologyRequirement(Wire, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class _TopologyTerm(Wire, frozen=True):
    match_label_expressions: tuple[_TopologyRequirement, ...] = ()

    @property
    def selector(self) -> Selector:
        return tuple(Requirement(e.key, Operator.IN, e.values) for e in self.match_label_expressions)


class StorageClass(Stored, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_TopologyTerm, ...] = ()

    @property
    def is_default(self) -> bool:
        return self.metadata.annotations.get(_DEFAULT_CLASS) == "true"

    @property
    def waits_for_a_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def provisions(self) -> bool:
        """If not, a claim gets one of the volumes that there are."""
        return self.provisioner != "kubernetes.io/no-provisioner"

    @property
    def nodes(self) -> tuple[Selector, ...]:
        """One of these must hold."""
        return tuple(each.selector for each in self.allowed_topologies) or ((),)
