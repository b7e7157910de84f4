"""`kubedag ui`: opens the pages, signed in."""

from typing import Annotated

import typer

from kubedag.cli.remote.api import Api, remote


@remote
def ui(
    api: Api,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8090, or any free port if that is taken.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the browser, or only print the link.")] = True,
) -> None:
    """Open the web pages, signed in as you."""
    import webbrowser

    if api.get("/session")["mode"] == "dev":
        print(api.transport.url)
        if browser:
            webbrowser.open(api.transport.url)
        return
    import asyncio

    from kubedag.cli.remote.ui_proxy import serve_ui_proxy

    asyncio.run(serve_ui_proxy(api, port, browser))
