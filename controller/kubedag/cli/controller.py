"""`kubedag controller`: the operator's process, set up by the KUBEDAG_* variables that the chart passes."""

import logging
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from kubedag.portability import need_posix

if TYPE_CHECKING:
    from kubedag.kube.backups import Backups
    from kubedag.kube.config import Config
    from kubedag.kube.operator.operator import Operator

log = logging.getLogger(__name__)

API_PORT = 8080
# The command line's way in, since users' tokens must not cross the cluster in the clear. It has the kubelet's number,
# which the firewalls of EKS and private GKE leave open to the control plane.
TLS_API_PORT = 10250


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


def controller(
    release_pods: Annotated[
        bool, typer.Option("--release-pods", help="Only take our finalizer off all task pods, as after an uninstall.")
    ] = False,
    log_level: Annotated[Level, typer.Option(envvar="KUBEDAG_LOG_LEVEL", help="The least to log.")] = Level.INFO,
) -> None:
    """Run the operator. The Helm chart starts this for you."""
    need_posix("`kubedag controller`")
    import uvloop

    from kubedag.kube.client import ApiError, NoCredentials
    from kubedag.kube.config import Config, ConfigError
    from kubedag.kube.lease import LeaseLost
    from kubedag.kube.logs import log_as_json
    from kubedag.memory.allocator import return_freed_memory
    from kubedag.store.database import StoreError

    return_freed_memory()
    log_as_json(log_level)
    try:
        uvloop.run(_run(Config.from_env(), release_pods))
    except Exception as error:
        is_bad_input = isinstance(error, ConfigError | NoCredentials)
        is_expected = is_bad_input or isinstance(error, ApiError | LeaseLost | StoreError)
        log.error("cannot go on", extra={"error": str(error) or repr(error)}, exc_info=not is_expected)
        raise typer.Exit(2 if is_bad_input else 1) from None


async def _run(config: "Config", only_release: bool) -> None:
    from kubedag.kube.client import Client
    from kubedag.kube.controller import Controller
    from kubedag.kube.pods.cleanup import release_pods

    async with await Client.connect() as client:
        await (release_pods(client, config) if only_release else Controller(config, client, _serve_api).run())


async def _serve_api(operator: "Operator", backups: "Backups | None") -> None:
    import asyncio
    import socket
    import threading
    from functools import cache

    from kubedag.kube.access.host import ClusterHost
    from kubedag.kube.tls import server_context
    from kubedag.web.changes import Changes
    from kubedag.web.server import serve

    engine, changes, host = operator.tools.engine, Changes(), ClusterHost(operator, backups)

    building = threading.Lock()

    @cache
    def app() -> object:
        from kubedag.web.app import build_app

        return build_app(engine, host, changes, operator.tools.config.oidc)

    def build() -> object:
        with building:
            return app()

    engine.add_observer(changes)
    is_dual = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if is_dual else socket.AF_INET
    async with asyncio.TaskGroup() as group:
        for port, tls in (API_PORT, None), (TLS_API_PORT, server_context(operator.tools.config.tls_folder)):
            listener = socket.create_server(("", port), family=family, dualstack_ipv6=is_dual)
            group.create_task(serve(listener, build, is_lazy=True, tls=tls))
