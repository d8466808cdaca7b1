"""The options that describe a job. They are the builders' arguments."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gangline.model.errors import GanglineError, Invalid

if TYPE_CHECKING:
    from gangline.launch.builder import Builder

_Text = str | None
_Texts = list[str] | None


@dataclass
class PodOptions:
    name: Annotated[_Text, Option(help="By default the script's, and five random characters.")] = None
    image: Annotated[_Text, Option(help="By default PyTorch's, or Ray's.")] = None
    gpus: Annotated[int | None, Option(metavar="N", help="For each worker.")] = None
    cpus: Annotated[_Text, Option(metavar="N", help="By default 1, or 2 for each GPU.")] = None
    memory: Annotated[_Text, Option(metavar="SIZE", help="By default 4Gi, or 8Gi for each GPU.")] = None
    shared_memory: Annotated[_Text, Option(metavar="SIZE", help="The size of /dev/shm.")] = None
    time_limit: Annotated[
        _Text,
        Option("--time", "--time-limit", metavar="DURATION", help="For each attempt, as 4h or 1-12:00:00."),
    ] = None
    queue: Annotated[_Text, Option(metavar="NAME", help="A LocalQueue.")] = None
    priority: Annotated[_Text, Option(metavar="CLASS", help="A WorkloadPriorityClass.")] = None
    node_labels: Annotated[_Text, Option(metavar="RULE", help="As gpu_type=A100, or a whole label rule.")] = (
        None
    )
    labels: Annotated[_Texts, Option("--label", "-l", metavar="KEY=VALUE", help="A label for the job.")] = (
        None
    )
    env: Annotated[_Texts, Option("--env", "-e", metavar="NAME=VALUE", help="A variable.")] = None
    secrets: Annotated[
        _Texts, Option("--secret", metavar="NAME", help="A Secret whose keys become variables.")
    ] = None
    volumes: Annotated[
        _Texts,
        Option(
            "--volume",
            metavar="CLAIM:/PATH",
            help="Mount a claim. For run, CLAIM=DIR backs one with a folder.",
        ),
    ] = None
    working_dir: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that travels. By default the current one.")
    ] = None
    no_working_dir: Annotated[bool, Option("--no-working-dir", help="Send no folder.")] = False
    exclude: Annotated[_Texts, Option(metavar="PATTERN", help="Leave files behind, as .gitignore does.")] = (
        None
    )
    stage: Annotated[_Text, Option(metavar="CLAIM", help="Where a folder of over 700 KiB is kept.")] = None
    pip: Annotated[
        _Texts, Option(metavar="PACKAGE", help="Install this first, or what a .txt file lists.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Those that were given, as a builder takes them."""
        from gangline.launch.project import Project

        given = _given(self)
        for name, flag in (("labels", "--label"), ("env", "--env")):
            if name in given:
                given[name] = dict(pair(flag, each) for each in given[name])
        if self.volumes:
            given["volumes"] = dict(map(_mount, self.volumes))
            if len(given["volumes"]) < len(set(self.volumes)):
                raise GanglineError("--volume: a claim can be mounted in only one place.")
        if self.node_labels:
            given["node_labels"] = _rule(self.node_labels)
        if self.pip:
            given["pip"] = [line for each in self.pip for line in _requirements(each)]
        if given.pop("no_working_dir", False):
            given["working_dir"] = None
        elif "working_dir" not in Project.here().defaults:
            given.setdefault("working_dir", ".")
        return given


@dataclass
class ProgramOptions:
    workers: Annotated[int | None, Option(metavar="N", help="Pods. Several make a PyTorchJob.")] = None
    min_workers: Annotated[int | None, Option(metavar="N", help="Start with so few, and grow.")] = None
    ray: Annotated[bool, Option("--ray", help="Run it on the head of a Ray cluster with those workers.")] = (
        False
    )
    max_workers: Annotated[
        int | None, Option(metavar="N", help="Let Ray's autoscaler add up to so many.")
    ] = None
    head_cpus: Annotated[_Text, Option(metavar="N", help="For Ray's head. By default 1.")] = None
    head_memory: Annotated[_Text, Option(metavar="SIZE", help="For Ray's head. By default 4Gi.")] = None
    array: Annotated[
        _Text, Option(metavar="INDEXES", help="A task for each, as 0-19%3: three at a time.")
    ] = None
    after: Annotated[
        _Texts, Option(metavar="NAME[:HOW]", help="Wait until this job has succeeded, failed or ended.")
    ] = None
    retries: Annotated[int | None, Option(metavar="N", help="How often to start again after a failure.")] = (
        None
    )
    grace: Annotated[_Text, Option(metavar="DURATION", help="Time to save in, when it is preempted.")] = None
    log_dir: Annotated[
        _Text, Option(metavar="CLAIM:/PATH", help="Keep every attempt's and rank's output.")
    ] = None


def builder_of(words: list[str], pod: PodOptions, program: ProgramOptions) -> "Builder":
    import shlex

    from gangline.launch.builders import Command, RayJob, stem_of
    from gangline.model.names import random_name

    if not words:
        raise GanglineError("Give a command after --, as in `-- python train.py`.")
    arguments = {**pod.arguments(), **_given(program)}
    on_ray = arguments.pop("ray", False)
    unusable = {"min_workers"} if on_ray else {"max_workers", "head_cpus", "head_memory"}
    if name := min(unusable & arguments.keys(), default=None):
        raise GanglineError(f"{_flag(name)} {'does not go with' if on_ray else 'needs'} --ray.")
    try:
        if on_ray:
            return RayJob(shlex.join(words), **{"name": random_name(f"{stem_of(words)}-"), **arguments})
        return Command(words, **arguments)
    except Invalid as error:  # It names the builder's argument, and the user has typed an option.
        raise Invalid(_flag(error.path), error.problem) if error.path in arguments else error from None


def refuse_with_files(*groups: PodOptions | ProgramOptions) -> None:
    if name := next((name for each in groups for name in _given(each)), None):
        raise GanglineError(
            f"{_flag(name)} describes a command, which comes after --. A manifest says that itself."
        )


def _given(group: PodOptions | ProgramOptions) -> dict[str, Any]:
    return {
        name: value for name, value in asdict(group).items() if value is not False and value not in (None, [])
    }


def _flag(name: str) -> str:
    singular = {"labels": "label", "secrets": "secret", "volumes": "volume", "time_limit": "time"}
    return "--" + singular.get(name, name).replace("_", "-")


def pair(flag: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise GanglineError(f"{flag} {text}: write KEY=VALUE")
    return key, value


def _mount(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([^:=]*)[:=](/.*)", text)):
        raise GanglineError(f"--volume {text}: write CLAIM:/PATH, as in results:/results")
    return found[1], found[2]


def _rule(text: str) -> object:
    from gangline.labels import NodeLabels

    try:
        if "=" not in text:
            return NodeLabels.parse(text)
        # Split at commas, but not at those inside in(a,b).
        return NodeLabels(
            dict(pair("--node-labels", each.strip()) for each in re.split(r",(?![^()]*\))", text))
        )
    except ValueError as error:
        raise GanglineError(f"--node-labels: {error}") from None


def _requirements(text: str) -> list[str]:
    from gangline.launch.values import requirements_in

    return requirements_in(Path(text)) if text.lower().endswith(".txt") else [text]
