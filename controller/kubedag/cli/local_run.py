"""Drives `kubedag run`: starts the runs, waits until nothing more can happen, and reports."""

import asyncio
import signal
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from kubedag.cli.common import print_json
from kubedag.cli.progress import Progress
from kubedag.core.states import RunState
from kubedag.engine.engine import Engine
from kubedag.engine.errors import Conflict
from kubedag.engine.ports.observer import Observer, RunView
from kubedag.local.deadlock import DeadlockDetector
from kubedag.local.session import DEFAULT_NAMESPACE, LocalSession, local_session, local_settings
from kubedag.messages import RUN_FAILED, CliError
from kubedag.project.loading import Project
from kubedag.resources.values import Json, parse_moment
from kubedag.store import reads_tasks
from kubedag.templates.renderer import is_template

_TICK = 0.25


class LocalRun(Observer):
    def __init__(
        self, sources: Project, project: Path, variables: Mapping[str, str], parallelism: int | None, as_json: bool
    ) -> None:
        self._sources = sources
        self._project = project
        self._variables = variables
        self._settings = local_settings(parallelism)
        self._as_json = as_json
        self._progress = Progress(sys.stderr if as_json else sys.stdout, names_dags=len(sources.all_dags) > 1)
        self._specs = {(dag.namespace or DEFAULT_NAMESPACE, dag.name): dag.spec for dag in sources.all_dags}
        self._deadlock = DeadlockDetector(self._specs, self._progress.say)
        self._runs: dict[int, RunView] = {}
        self._run_closed = asyncio.Event()

    def run_changed(self, run: RunView) -> None:
        self._runs[run.ref.id] = run
        if not run.is_open:
            self._run_closed.set()

    async def run(self, conf: Json, logical_date: str | None) -> int:
        """The exit code."""
        interruption: asyncio.Queue[int] = asyncio.Queue()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, interruption.put_nowait, number)
        with tempfile.TemporaryDirectory(prefix="kubedag-", ignore_cleanup_errors=True) as home:
            async with local_session(
                Path(home),
                project=self._project,
                observers=[self, self._progress, self._deadlock],
                settings=self._settings,
                on_output=self._progress.output,
                on_notice=self._progress.say,
            ) as session:
                work = asyncio.create_task(self._work(session, conf, logical_date))
                interrupted = asyncio.create_task(interruption.get())
                broken = asyncio.create_task(session.engine.wait_failed())
                done, pending = await asyncio.wait([work, interrupted, broken], return_when=asyncio.FIRST_COMPLETED)
                for task in pending:
                    task.cancel()
                self._progress.close()
                if interrupted in done:
                    self._progress.say("Interrupted. Stopping the tasks.")
                    return 128 + interrupted.result()
                if broken in done:
                    broken.result()
                return work.result()

    async def _work(self, session: LocalSession, conf: Json, logical_date: str | None) -> int:
        self._apply(session)
        engine = session.engine
        await engine.start()
        # The same for all, so that one Dag can wait for another.
        now = datetime.now(UTC).replace(microsecond=0)
        for dag in self._sources.dags:
            date = now if logical_date is None else parse_moment(logical_date, dag.spec.timezone)
            try:
                await engine.trigger(dag.namespace or DEFAULT_NAMESPACE, dag.name, conf, date.isoformat())
            except Conflict as error:
                raise CliError(f"{dag.file}: {error}") from None
        await self._wait(engine)
        runs = [self._runs[run_id] for run_id in sorted(self._runs)]
        if self._as_json:
            for report in await session.store.read(
                lambda sql: [reads_tasks.result(sql, run.ref.id, run.ref.dag, run.state) for run in runs]
            ):
                print_json(report)
        return 0 if all(run.state is RunState.SUCCESS for run in runs) else RUN_FAILED

    def _apply(self, session: LocalSession) -> None:
        if any(is_template(str(dag.raw_spec)) for dag in self._sources.dags):
            session.engine.warm_templates()
        session.variables.update(self._variables)
        session.config_maps.update(self._sources.config_maps)
        for namespace in {namespace for namespace, _ in self._specs}:
            for name, slots in self._sources.pools.items():
                session.engine.apply_pool(namespace, name, slots)
        for dag in self._sources.all_dags:
            namespace = dag.namespace or DEFAULT_NAMESPACE
            session.folders[namespace, dag.name] = dag.folder
            # Paused, it gets no scheduled runs, but other Dags can still trigger it.
            session.engine.apply_dag(namespace, dag.name, dag.raw_spec, paused=True)

    async def _wait(self, engine: Engine) -> None:
        while True:
            self._run_closed.clear()
            await engine.settled()
            if not any(run.is_open for run in self._runs.values()):
                return
            self._progress.refresh()
            await self._deadlock.resolve(engine)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._run_closed.wait(), _TICK)
