"""The other controllers of the kinds that Gangline serves, known by their Deployments."""

import re

from gangline.model.objects import Stored, Wire

KUBERAY = "KubeRay"
JOB_SET_CONTROLLER = "JobSet's controller"
TRAINER = "Kubeflow Trainer"
MPI_OPERATOR = "Kubeflow's MPI operator"
_MARKS = {
    KUBERAY: r"kuberay[/-]operator",
    JOB_SET_CONTROLLER: r"jobset/jobset\b|jobset-(controller|operator)",
    TRAINER: r"trainer-controller",
    MPI_OPERATOR: r"\bmpi-operator",
    "Kueue": r"kueue/kueue|kueue-controller",
    "Kubeflow's training operator": r"training-operator",
    "MCAD": r"mcad-controller",
    "the AppWrapper controller": r"/appwrapper\b|appwrapper-controller|codeflare-operator",
}


class _Container(Wire, frozen=True):
    image: str = ""


class _PodSpec(Wire, frozen=True):
    containers: tuple[_Container, ...] = ()
    service_account_name: str = "default"


class _Template(Wire, frozen=True):
    spec: _PodSpec = _PodSpec()


class _Spec(Wire, frozen=True):
    replicas: int = 1
    template: _Template = _Template()


class Deployment(Stored, frozen=True):
    spec: _Spec = _Spec()

    @property
    def rival(self) -> str:
        """The controller that it looks like, unless it is scaled to zero."""
        return next((name for name, pattern in _MARKS.items() if self.runs_as(pattern)), "")

    def runs_as(self, pattern: str) -> bool:
        """Whether it has replicas, and its name or one of its images has this pattern."""
        marks = " ".join([self.metadata.name, *(each.image for each in self.spec.template.spec.containers)])
        return bool(self.spec.replicas and re.search(pattern, marks))

    @property
    def user(self) -> str:
        account = self.spec.template.spec.service_account_name
        return f"system:serviceaccount:{self.metadata.namespace}:{account}"
