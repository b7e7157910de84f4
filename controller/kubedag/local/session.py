"""Wires a store, the engine, the task API and the process runtime together, for `kubedag run` and `kubedag dev`."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kubedag.engine.engine import Engine
from kubedag.engine.ports.observer import Observer
from kubedag.engine.settings import Settings
from kubedag.local.environment import ENV_FILE, LocalEnvironment
from kubedag.local.runtime import LocalRuntime, OutputListener
from kubedag.local.workers import Workers
from kubedag.resources.check_tasks import actions
from kubedag.resources.values import Json
from kubedag.store.store import Store

# Tasks mostly wait, so this is more than the cores, and still few enough for a laptop's memory.
DEFAULT_PARALLELISM = max(16, 2 * (os.cpu_count() or 1))
DEFAULT_NAMESPACE = "default"
DATABASE_SIZE = 4 << 30
STORAGE_SIZE = 50 << 30


def namespace_of(manifest: Json) -> str:
    return str(manifest["metadata"].get("namespace") or DEFAULT_NAMESPACE)


def local_settings(parallelism: int | None = None, base_url: str = "") -> Settings:
    """A Pool that is not among the manifests may well exist on the cluster, so it holds nothing back."""
    return Settings(
        max_pods=parallelism or DEFAULT_PARALLELISM,
        base_url=base_url,
        missing_pool_slots=sys.maxsize,
        knows_users=False,
        database_size=DATABASE_SIZE,
        storage_size=STORAGE_SIZE,
        storage_limit=STORAGE_SIZE,
        inherited_env=os.environ,
    )


@dataclass(frozen=True, slots=True)
class LocalSession:
    store: Store
    engine: Engine
    folders: dict[tuple[str, str], Path]  # each Dag's folder by (namespace, name), for the caller to fill
    variables: dict[str, str]  # likewise: the Variables of files, for every namespace
    config_maps: dict[str, Json]  # likewise: whole manifests by name, for `code.configMap`
    environment: LocalEnvironment
    runtime: LocalRuntime


@asynccontextmanager
async def local_session(
    home: Path,
    *,
    project: Path,
    workers: Workers | None = None,
    observers: Sequence[Observer] = (),
    settings: Settings | None = None,
    database_url: str | None = None,
    on_output: OutputListener | None = None,
    on_notice: Callable[[str], None] | None = None,
) -> AsyncIterator[LocalSession]:
    """The engine is loaded but not started: apply the Dags, then call its `start`.

    `home` holds the database and the tasks' files. `.env` is read from `project`, then from the working directory.
    On leaving, every task's process has ended.
    """
    folders: dict[tuple[str, str], Path] = {}
    variables: dict[str, str] = {}
    environment = LocalEnvironment([project.absolute() / ENV_FILE, Path.cwd() / ENV_FILE], variables)
    async with AsyncExitStack() as stack:
        workers = workers or stack.enter_context(Workers())
        runtime = LocalRuntime(home, folders, environment, workers, on_output, on_notice)
        store = Store.open(database_url or f"sqlite:///{home.absolute() / 'kubedag.db'}")
        stack.callback(store.close)
        engine = Engine(store, runtime, settings or local_settings(), observers=list(observers))
        environment.named_as_secret = partial(_named_as_secret, engine)
        await engine.load()
        server = await engine.serve_tasks("127.0.0.1", 0)
        stack.callback(server.close)
        stack.push_async_callback(engine.close)
        runtime.api_address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield LocalSession(store, engine, folders, variables, runtime.config_maps, environment, runtime)


def _named_as_secret(engine: Engine, namespace: str) -> set[str]:
    versions = [engine.get_dag(*key).current for key in engine.dag_names() if key[0] == namespace]
    return {key for each in versions if each for action, _ in actions(each.spec) for key in action.secret_variables}
