"""Options that several commands share, named as kubectl names them."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option
from typer.core import TyperCommand

from gangline.cli._signals import until_stopped

if TYPE_CHECKING:
    from gangline.client.applied import Applied
    from gangline.client.selecting import Selection
    from gangline.kube import Api

T = TypeVar("T")
WORDS = "gangline.words"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"


Name = Annotated[str, Argument(metavar="NAME", help="A job, as [NAMESPACE/][KIND/]NAME.")]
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
Patience = Annotated[
    float | None, Option(min=0, metavar="SECONDS", help="Let no job delay one that has waited so long.")
]
Output = Annotated[Format, Option("--output", "-o", case_sensitive=False, help="The form of the output.")]


@dataclass
class Place:
    """Where a command looks for its jobs."""

    namespace: Namespace = None
    all_namespaces: Annotated[
        bool, Option("--all-namespaces", "-A", help="Look in all that you may see.")
    ] = False
    kubeconfig: Kubeconfig = None
    context: Context = None

    def run(self, work: Callable[["Api", str], Awaitable[T]]) -> T:
        """`work` is given the namespace, which is empty for all."""
        from gangline.kube import connect

        async def connected() -> T:
            async with connect(self.kubeconfig, self.context) as api:
                return await work(api, "" if self.all_namespaces else self.namespace or api.namespace)

        return until_stopped(connected())

    def about(self, name: str, work: Callable[["Api", "Applied"], Awaitable[T]], to_read: bool = True) -> T:
        from gangline.client.locating import locate

        async def located(api: "Api", namespace: str) -> T:
            return await work(api, await locate(api, namespace, name, to_read))

        return self.run(located)


@dataclass
class Filters:
    selector: Annotated[
        str, Option("--selector", "-l", metavar="KEY=VALUE", help="Only jobs with these labels.")
    ] = ""
    mine: Annotated[bool, Option("--mine", help="Only those that you submitted.")] = False
    user: Annotated[str, Option(metavar="NAME", help="Only those that this user submitted.")] = ""
    queue: Annotated[str, Option(metavar="NAME", help="Only those in this queue.")] = ""
    state: Annotated[
        list[str] | None, Option(metavar="STATE,...", help="Only those that are waiting, running, failed...")
    ] = None

    def of(self, patterns: list[str] | None) -> "Selection":
        from gangline.client.selecting import Selection

        return Selection(
            tuple(patterns or ()), self.selector, self.mine, self.user, self.queue, tuple(self.state or ())
        )


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass, each of whose fields is an option."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [one for each in own for one in members.get(each.name, {"": each}).values()]

    @wraps(command)
    def gathering(**given: Any) -> None:
        made = {
            name: group(**{key: given.pop(key) for key in members[name]}) for name, group in groups.items()
        }
        command(**given, **made)

    gathering.__annotations__ = {each.name: each.annotation for each in flat}
    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in flat]
    gathering.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return gathering


class WithWords(TyperCommand):
    """Keeps what follows `--` apart from the other arguments, in `context.meta[WORDS]`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta[WORDS] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)
