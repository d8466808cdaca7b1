"""The command that serves the dashboard."""

from typing import Annotated

import typer

from gangline.cli._options import AllNamespaces, Context, Kubeconfig, Within
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

app = typer.Typer()


@app.command()
def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes any free one.")] = 8270,
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    user_header: Annotated[
        str, typer.Option(metavar="NAME", help="Serve whom a login proxy names in this header.")
    ] = "",
    groups_header: Annotated[
        str, typer.Option(metavar="NAME", help="Where that proxy lists their groups.")
    ] = "",
    user_prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="What the API server puts before users' names.")
    ] = "",
    groups_prefix: Annotated[str, typer.Option(metavar="TEXT", help="And before groups' names.")] = "",
    public_url: Annotated[str, typer.Option(metavar="URL", help="Where browsers reach that proxy.")] = "",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Serve a live, read-only page of queues, jobs and nodes to this machine."""
    from gangline.kube import connect
    from gangline.web import Login, Options, serve

    if not user_header and (groups_header or user_prefix or groups_prefix or public_url):
        raise GanglineError("Give --user-header too, or everyone would see what you may.")
    if public_url and not _is_url(public_url):
        raise GanglineError("--public-url takes a URL, as in https://gangline.example.com")
    login = Login(user_header, groups_header, user_prefix, groups_prefix) if user_header else None
    options = Options(None if all_namespaces else namespace, login, public_url)

    def announce(url: str) -> None:
        print(f"The dashboard is at {url} (Ctrl-C stops it)", flush=True)

    async def run() -> None:
        async with connect(kubeconfig, context) as api:
            await serve(api, options, port, announce)

    until_stopped(run())


def _is_url(text: str) -> bool:
    from yarl import URL

    try:
        return URL(text).origin().scheme in ("http", "https")
    except ValueError:
        return False
