"""The options that choose kinds, on which the controller and its install must agree."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from gangline.lifecycle.kind import Kind

Kinds = Annotated[
    str, Option("--kinds", metavar="KIND,...", help="Serve only these, as in RayCluster,RayJob.")
]
AllowKind = Annotated[
    list[str] | None,
    Option("--allow-kind", metavar="APIVERSION/KIND[/PLURAL]", help="Let AppWrappers hold this too."),
]
ForbidKind = Annotated[
    list[str] | None, Option("--forbid-kind", metavar="KIND", help="Do not let AppWrappers hold this.")
]


def chosen_kinds(kinds: str, allow: list[str] | None, forbid: list[str] | None) -> tuple["Kind", ...]:
    from gangline.kinds import served_kinds
    from gangline.kinds.appwrapper import wrappable

    return served_kinds(wrappable(allow or (), forbid or ()), kinds.replace(",", " ").split())
