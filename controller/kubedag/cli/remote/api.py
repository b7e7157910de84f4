"""The API as commands call it, and the options with which every such command finds it."""

import functools
import inspect
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, urlencode

import typer

from kubedag.messages import CliError

if TYPE_CHECKING:
    from kubedag.cli.remote.transport import Direct
    from kubedag.dev.registry import Running

_PATIENCE = 5
_PATIENCE_WHILE_FOLLOWING = 300  # long enough for the controller to be replaced


class Api:
    def __init__(self, transport: "Direct", namespace: str | None) -> None:
        self.transport = transport
        self.patience: float = _PATIENCE
        self._namespace = namespace

    @property
    def namespace(self) -> str:
        if self._namespace is None:
            known = self.get("/session")["namespaces"]
            self._namespace = known[0] if len(known) == 1 else "default"
        return self._namespace

    def path(self, *parts: str) -> str:
        """Below the namespace."""
        if any(part in ("", ".", "..") for part in parts):
            raise CliError("a name is empty, or only dots")
        return "/".join(["/namespaces", *(quote(os.fsencode(part), safe="") for part in (self.namespace, *parts))])

    def get(self, path: str, **query: object) -> Any:
        return json.loads(self.get_bytes(path, **query))

    def get_bytes(self, path: str, **query: object) -> bytes:
        from kubedag.cli.remote.transport import Refused, checked

        given = urlencode({name: value for name, value in query.items() if value is not None}, True, errors="replace")
        deadline = None
        while True:
            try:
                return checked(self.transport.send("GET", f"/api/v1{path}?{given}".rstrip("?")))
            except Refused as refusal:
                deadline = deadline or time.monotonic() + (self.patience if refusal.status or self.is_following else 0)
                if not refusal.is_passing or time.monotonic() >= deadline:
                    raise
                time.sleep(0.5)

    def pages(self, path: str, field: str, limit: int, page_size: int, **query: Any) -> list[dict[str, Any]]:
        """The first items of a listing that goes on at `next_before`."""
        found: list[dict[str, Any]] = []
        before = None
        while len(found) < limit:
            page = self.get(path, **query, limit=min(limit - len(found), page_size), before=before)
            found += page[field]
            if (before := page["next_before"]) is None:
                break
        return found

    def send(self, method: str, path: str, body: object = None) -> Any:
        from kubedag.cli.remote.transport import checked

        answer = checked(self.transport.send(method, f"/api/v1{path}", json.dumps(body or {}).encode()))
        return json.loads(answer) if answer else None

    @property
    def is_following(self) -> bool:
        return self.patience == _PATIENCE_WHILE_FOLLOWING

    def start_following(self) -> None:
        self.patience = _PATIENCE_WHILE_FOLLOWING

    def changes(self, dag: str) -> Iterator[None]:
        """Yields at once, then each time that something about the Dag may have changed."""
        self.start_following()
        revision = None
        while True:
            revision = self.get("/changes", namespace=self.namespace, dag=dag, since=revision, wait=5)["revision"]
            yield
            time.sleep(0.1)


def connect(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="By default the kubeconfig's.")
    ] = None,
    context: Annotated[str | None, typer.Option(metavar="NAME", help="A context of the kubeconfig.")] = None,
    kubeconfig: Annotated[Path | None, typer.Option(metavar="FILE", help="By default as for kubectl.")] = None,
    controller: Annotated[
        str,
        typer.Option(metavar="NAMESPACE/SERVICE", envvar="KUBEDAG_CONTROLLER", help="Where kubedag is installed."),
    ] = "kubedag/kubedag",
    dev: Annotated[bool, typer.Option("--dev", help="Talk to the running `kubedag dev`, wherever it is.")] = False,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="KUBEDAG_SERVER", help="Talk to this address, with $KUBEDAG_TOKEN."),
    ] = None,
) -> Api:
    from kubedag.cli.remote.transport import Direct, ThroughCluster
    from kubedag.dev.registry import running_at

    names_cluster = context or kubeconfig or Path(sys.argv[0]).name == "kubectl-dag"
    if server and not (context or kubeconfig or dev):
        if (local := running_at(server)) and local.key:
            return Api(Direct(local.url, local.key), namespace)
        return Api(Direct(server, os.environ.get("KUBEDAG_TOKEN", "").strip()), namespace)
    if (dev or not names_cluster) and (local := _find_dev(dev, namespace)):
        return Api(Direct(local.url, local.key), namespace)
    from kubedag.cli.remote.kubeconfig import load_context

    if not re.fullmatch(r"[-a-z0-9]+(/[-a-z0-9]+)?", controller):
        raise CliError("--controller takes NAMESPACE/SERVICE, such as kubedag/kubedag")
    found = load_context(kubeconfig, context)
    return Api(ThroughCluster(found, controller), namespace or found.namespace)


def remote(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `connect`, in place of its first parameter, which gets the Api."""
    return with_connection_options(functools.wraps(command)(lambda opener, **own: command(opener(), **own)))


def with_connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """The same, for a command that connects by itself: its first parameter gets a function that gives the Api."""
    shared = inspect.signature(connect).parameters

    @functools.wraps(command)
    def connected(**arguments: Any) -> None:
        command(functools.partial(connect, **{name: arguments.pop(name) for name in shared}), **arguments)

    _, *own = inspect.signature(command).parameters.values()
    connected.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    connected.__annotations__ = {each.name: each.annotation for each in (*own, *shared.values())}
    return connected


def complete_dag(ctx: typer.Context, incomplete: str) -> list[str]:
    with suppress(CliError, OSError):
        api = connect(
            **{name: value for name in inspect.signature(connect).parameters if (value := ctx.params.get(name))}
        )
        api.patience = 0
        dags = api.get(api.path("dags"), search=incomplete, recent=0, limit=500)["dags"]
        return [dag["name"] for dag in dags if dag["name"].startswith(incomplete)]
    return []


def _find_dev(is_asked: bool, namespace: str | None) -> "Running | None":
    """One that was started here or serves this folder comes before the cluster, unless it lacks the namespace."""
    from kubedag.cli.remote.transport import Direct
    from kubedag.dev.registry import running

    if not (servers := running()):
        if is_asked:
            raise CliError("no `kubedag dev` is running")
        return None
    here = Path.cwd()
    near = [each for each in servers if here == each.started_in or here.is_relative_to(each.folder)]
    has_cluster = False
    if not is_asked:
        from kubedag.cli.remote.kubeconfig import existing_files

        has_cluster = bool(existing_files(None))
    choices = near or ([] if has_cluster else servers)
    if len(choices) > 1:
        listed = ", ".join(f"{each.url} ({each.folder})" for each in choices)
        raise CliError(f"several `kubedag dev` are running. Pass --server with one of {listed}")
    if choices and has_cluster:
        if (
            namespace
            and namespace not in Api(Direct(choices[0].url, choices[0].key), None).get("/session")["namespaces"]
        ):
            return None
        print(f"Using kubedag dev at {choices[0].url}. For the cluster, pass --context.", file=sys.stderr)
    return choices[0] if choices else None
