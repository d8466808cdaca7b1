"""The command that serves the dashboard."""

from typing import Annotated

import typer

from gangline.cli._options import AllNamespaces, Context, Kubeconfig, Within
from gangline.cli._signals import until_stopped

app = typer.Typer()


@app.command()
def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes any free one.")] = 8270,
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Serve a live, read-only page of queues, jobs and nodes to this machine."""
    from gangline.kube import connect
    from gangline.web import serve

    def announce(url: str) -> None:
        print(f"The dashboard is at {url} (Ctrl-C stops it)", flush=True)

    async def run() -> None:
        async with connect(kubeconfig, context) as api:
            await serve(api, None if all_namespaces else namespace, port, announce)

    until_stopped(run())
