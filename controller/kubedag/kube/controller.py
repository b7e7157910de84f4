"""`kubedag controller`: stands by until it holds the lease, then runs the engine, the pods and the operator."""

import asyncio
import contextlib
import fcntl
import gc
import logging
import signal
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from kubedag.engine.engine import Engine
from kubedag.engine.settings import Settings
from kubedag.kube.backups import Backups, restore
from kubedag.kube.client import Client
from kubedag.kube.config import Config, ConfigError
from kubedag.kube.lease import Lease
from kubedag.kube.metrics import RunMetrics, StateMetrics, new_registry
from kubedag.kube.metrics_server import serve_metrics
from kubedag.kube.operator.events import Events
from kubedag.kube.operator.handovers import settle_tenants
from kubedag.kube.operator.operator import Operator
from kubedag.kube.operator.reconciler import Tools
from kubedag.kube.operator.status import StatusWriter
from kubedag.kube.operator.tenants import Tenants
from kubedag.kube.pods.runtime import PodRuntime
from kubedag.kube.probes import serve_probes
from kubedag.kube.service import Service
from kubedag.kube.tls import server_context
from kubedag.store.database import parse_url
from kubedag.store.store import Store

log = logging.getLogger(__name__)

TASK_PORT = 8081
METRICS_PORT = 8443
PROBE_PORT = 9090
_CLOSING_TIME = 10

ServeUsers = Callable[[Operator, Backups | None], Coroutine[Any, Any, None]]


class Controller:
    def __init__(
        self,
        config: Config,
        client: Client,
        serve_users: ServeUsers,
    ) -> None:
        self._serve_users = serve_users
        self._config = config
        self._client = client
        self._lease = Lease(client, config.namespace, config.service, config.pod_name)
        self._registry = new_registry()
        self._state = StateMetrics(client, self._lease)
        self._registry.register(self._state)
        self._stage: str | None = "opening the database"
        self._engine: Engine | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._ended = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        """Returns on SIGTERM or SIGINT, and raises when it cannot go on. Task pods are left running either way."""
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, self._end)
        # Unwound last in, first out: the lease goes only after everything that acts under it has stopped.
        stack = AsyncExitStack()
        await stack.enter_async_context(serve_probes(PROBE_PORT, self._readiness))
        tls, install = server_context(self._config.tls_folder), self._config.install
        await stack.enter_async_context(serve_metrics(METRICS_PORT, tls, self._registry, self._client, install))
        self._spawn(self._start(stack))
        try:
            await self._ended
        finally:
            self._stage = "stopping"
            log.info("stopping")
            for task in self._tasks:
                task.cancel()
            async with asyncio.timeout(_CLOSING_TIME):
                await asyncio.wait(self._tasks)
                await stack.aclose()

    async def _start(self, stack: AsyncExitStack) -> None:
        config = self._config
        is_alone = await stack.enter_async_context(_lock_sqlite(config.database_url))
        if config.restore_from:
            await self._restore(is_alone)
        # Before the lease: a replica that cannot use the database must not look ready, and replace one that can.
        store = await asyncio.to_thread(Store.open, config.database_url)
        stack.push_async_callback(asyncio.to_thread, store.close)
        self._stage = "reaching the Kubernetes API"
        service = await Service.find(self._client, config)
        stack.push_async_callback(service.step_down)
        if not is_alone:
            await service.step_down()
        gc.freeze()  # the imports' objects live for ever, and every full collection would walk them
        gc.set_threshold(10_000)  # what a call to the API allocates is mostly gone before a collection would find it

        self._stage = None
        log.info("standing by", extra={"pod": config.pod_name})
        await self._lease.acquire(is_alone)
        stack.push_async_callback(self._lease.release)
        self._spawn(self._lease.keep())

        self._stage = "taking over"
        self._engine = await self._lead(stack, store, service)
        self._stage = None
        log.info("leading", extra={"pod": config.pod_name, "store": self._engine.store_id})

    async def _restore(self, is_alone: bool) -> None:
        if not is_alone:
            raise ConfigError("backups.restoreFrom is for SQLite. Restore PostgreSQL with `kubedag db copy`")
        self._stage = "restoring the database"
        await restore(self._config.restore_from, Path(str(parse_url(self._config.database_url).database)))

    async def _lead(self, stack: AsyncExitStack, store: Store, service: Service) -> Engine:
        config, client, lease = self._config, self._client, self._lease
        runtime = PodRuntime(
            client,
            config,
            task_api=(service.host, TASK_PORT),
            owner_of=lambda run: operator.owner_of(run),
            may_create=lease.is_held,
        )
        stack.push_async_callback(runtime.close)
        settings = Settings(
            max_pods=config.max_pods,
            memory_limit=config.memory_limit,
            log_url=config.log_url,
            log_limit=config.log_limit,
            database_size=config.database_size,
            storage_url=config.storage_url,
            storage_size=config.storage_size,
            storage_limit=config.storage_limit,
            base_url=config.base_url,
            is_leading=lease.is_held,
        )
        engine = Engine(store, runtime, settings)
        stack.push_async_callback(engine.close)
        settled = await settle_tenants(config, client, store, time.time())
        tenants = Tenants(client, engine, settled)
        status, events = StatusWriter(client, lease), Events(client, config.pod_name)
        tools = Tools(config, client, engine, store, status, events, tenants)
        operator: Operator = Operator(tools)
        for observer in (*operator.reconcilers, RunMetrics(self._registry)):
            engine.add_observer(observer)

        self._spawn(operator.watcher.run())
        await asyncio.gather(engine.load(), runtime.start())
        self._spawn(engine.wait_failed())
        await operator.catch_up(self._spawn)
        await engine.start()
        self._state.operator = operator

        stack.callback((await engine.serve_tasks(None, TASK_PORT)).close)
        if backups := Backups.of(config, store, settled.cluster):
            self._registry.register(backups)
            self._spawn(backups.run())
        self._spawn(self._serve_users(operator, backups))
        self._spawn(service.follow(lease))
        return engine

    def _readiness(self) -> tuple[bool, str]:
        if self._stage:
            return False, self._stage
        if self._engine is None:
            return (True, "standing by") if self._lease.is_followed() else (False, "cannot read the lease")
        if not self._lease.is_held():
            return False, "cannot renew the lease"
        stats = self._engine.stats()
        if stats["store_full"]:  # it can still be read, and `why` must be able to say so
            return True, "leading, but the database's volume is full"
        return (True, "leading") if stats["store_ok"] else (False, "cannot write to the database")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """If it fails, the process ends."""

        def check(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._end(error)

        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(check)

    def _end(self, error: BaseException | None = None) -> None:
        if self._ended.done():
            return
        if error:
            self._ended.set_exception(error)
        else:
            self._ended.set_result(None)


@asynccontextmanager
async def _lock_sqlite(database_url: str) -> AsyncIterator[bool]:
    """The kernel drops the lock with its holder, so getting it proves that no earlier controller lives."""
    url = parse_url(database_url)
    if url.get_backend_name() != "sqlite":
        yield False
        return
    with open(f"{url.database}.lock", "w") as file:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.2)
        yield True
