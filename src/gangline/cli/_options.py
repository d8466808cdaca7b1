"""Options that several commands share, named as kubectl names them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"


Files = Annotated[
    list[Path], Argument(metavar="FILE...", help="Manifests, folders of them, or - for standard input.")
]
Name = Annotated[str, Argument(metavar="NAME", help="A job, as NAME or KIND/NAME.")]
Kubeconfig = Annotated[
    Path | None, Option(help="By default KUBECONFIG, else ~/.kube/config.", show_default=False)
]
Context = Annotated[str | None, Option(help="The kubeconfig's context to use.", show_default=False)]
Namespace = Annotated[
    str | None, Option("--namespace", "-n", help="By default the context's.", show_default=False)
]
Within = Annotated[str | None, Option("--namespace", "-n", help="By default all that you may see.")]
AllNamespaces = Annotated[bool, Option("--all-namespaces", "-A", help="The default, as far as you may.")]
RequireQueue = Annotated[bool, Option("--require-queue", help="Make a job that is in no queue wait.")]
Output = Annotated[Format, Option("--output", "-o", case_sensitive=False)]
