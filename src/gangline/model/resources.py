"""Where each type of object lives in the API."""

from urllib.parse import quote

from msgspec import Struct

from gangline.model.objects import Owner


class Resource(Struct, frozen=True, cache_hash=True):
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool = True

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        """The URL path of the collection, or of one object if `name` is given."""
        parts = [api_path(self.api_version)]
        if namespace and self.namespaced:
            parts += ["namespaces", quote(namespace, safe="")]
        parts += [self.plural, quote(name, safe=":"), subresource]
        return "/".join(filter(None, parts))

    def names(self, owner: Owner) -> bool:
        """Whether the owner is of this type, in any version."""
        return (owner.api_version.rpartition("/")[0], owner.kind) == (self.group, self.kind)

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


def api_path(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


CONFIG_MAP = Resource("", "v1", "ConfigMap", "configmaps")
EVENT = Resource("", "v1", "Event", "events")
LIMIT_RANGE = Resource("", "v1", "LimitRange", "limitranges")
NAMESPACE = Resource("", "v1", "Namespace", "namespaces", namespaced=False)
NODE = Resource("", "v1", "Node", "nodes", namespaced=False)
POD = Resource("", "v1", "Pod", "pods")
POD_TEMPLATE = Resource("", "v1", "PodTemplate", "podtemplates")
RESOURCE_QUOTA = Resource("", "v1", "ResourceQuota", "resourcequotas")
SECRET = Resource("", "v1", "Secret", "secrets")
SERVICE = Resource("", "v1", "Service", "services")
SERVICE_ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts")
VOLUME = Resource("", "v1", "PersistentVolume", "persistentvolumes", namespaced=False)
VOLUME_CLAIM = Resource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims")

ACCESS_REVIEW = Resource("authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews", False)
OWN_ACCESS_REVIEW = Resource(
    "authorization.k8s.io", "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False
)
CRD = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", False)
CRON_JOB = Resource("batch", "v1", "CronJob", "cronjobs")
DEPLOYMENT = Resource("apps", "v1", "Deployment", "deployments")
DISRUPTION_BUDGET = Resource("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets")
INGRESS = Resource("networking.k8s.io", "v1", "Ingress", "ingresses")
JOB = Resource("batch", "v1", "Job", "jobs")
LEASE = Resource("coordination.k8s.io", "v1", "Lease", "leases")
NETWORK_POLICY = Resource("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies")
PRIORITY_CLASS = Resource("scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", namespaced=False)
REPLICA_SET = Resource("apps", "v1", "ReplicaSet", "replicasets")
ROLE = Resource("rbac.authorization.k8s.io", "v1", "Role", "roles")
ROLE_BINDING = Resource("rbac.authorization.k8s.io", "v1", "RoleBinding", "rolebindings")
STATEFUL_SET = Resource("apps", "v1", "StatefulSet", "statefulsets")
STORAGE_CLASS = Resource("storage.k8s.io", "v1", "StorageClass", "storageclasses", namespaced=False)
RUNTIME_CLASS = Resource("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses", namespaced=False)
