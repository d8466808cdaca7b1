"""A job's pods as users count them, and the container that matters in each."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from gangline.kinds.pods.roles import ENROLLED
from gangline.kinds.ray.layout import HEAD, SUBMITTER
from gangline.lifecycle.pod_sets import LOGS_ANNOTATION
from gangline.lifecycle.slots import SlotRef
from gangline.model.pod_failures import rank_of
from gangline.model.pods import Pod

INSTALLER = "install-packages"
PACKAGES = "/tmp/packages"
"""Where that init container leaves what a job's `pip` names."""
USE_PACKAGES = f'export PATH="{PACKAGES}/bin:$PATH" PYTHONPATH="{PACKAGES}/site${{PYTHONPATH:+:$PYTHONPATH}}"'
"""For a shell, since only in the container can the image's own paths be known."""

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class Rank(Struct, frozen=True):
    pod: Pod
    container: str
    number: int
    """A training job's own. In other jobs the pods are counted, from Ray's head."""
    attempt: int
    """The try for which the pod was made."""
    speaks: bool = False
    """Whether its output is the job's own."""

    def command(self, words: Sequence[str]) -> Sequence[str]:
        """As it must be run there, to find the job's packages."""
        return (
            with_packages(words) if any(e.name == INSTALLER for e in self.pod.spec.init_containers) else words
        )


def with_packages(command: Sequence[str]) -> list[str]:
    return ["sh", "-c", f'{USE_PACKAGES}; exec "$@"', "sh", *command]


def ranks_of(pods: Iterable[Pod]) -> list[Rank]:
    """Those that have been let in, by number and then by try."""
    placed = [(pod, ref) for pod in pods if (ref := SlotRef.of(pod.metadata))]
    placed.sort(key=lambda pair: (pair[1].pod_set != HEAD, pair[1].pod_set == SUBMITTER, pair[1].serial))
    named = {pod.metadata.annotations.get(LOGS_ANNOTATION) for pod, _ in placed}
    ranks, counted = [], Counter[int]()
    for pod, ref in placed:
        attempt, own, given = ref.attempt + ref.restarts, _speaker(pod), rank_of(pod)
        like_the_first = (each.name for each in pod.spec.containers if each.name in named)
        container = (
            own
            or pod.metadata.annotations.get(_DEFAULT_CONTAINER)
            or next(like_the_first, pod.spec.containers[0].name)
        )
        ranks.append(Rank(pod, container, counted[attempt] if given is None else given, attempt, bool(own)))
        counted[attempt] += 1
    return sorted(ranks, key=lambda each: (each.number, each.attempt))


def speakers(ranks: Sequence[Rank], or_first: bool = False) -> list[Rank]:
    """Those whose output is the job's own. If there are none, `or_first` gives rank 0, such as Ray's head."""
    return [each for each in ranks if each.speaks] or list(ranks[:or_first])


def listing(ranks: Sequence[Rank]) -> str:
    return ", ".join(f"{each.number} ({each.pod.name})" for each in ranks[:8]) + ", …" * (len(ranks) > 8)


def _speaker(pod: Pod) -> str:
    """A plain pod that runs to an end is marked by nobody, and speaks for itself."""
    plain = ENROLLED in pod.metadata.labels and pod.spec.restart_policy != "Always"
    return pod.metadata.annotations.get(LOGS_ANNOTATION, pod.spec.containers[0].name if plain else "")
