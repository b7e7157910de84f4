"""Drives `kubedag dev`: keeps the engine in step with the folder, and serves the API until it is told to stop."""

import asyncio
import fcntl
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kubedag.airflow.options import CompileOptions
from kubedag.core.states import ENDED
from kubedag.dev.folder import Folder
from kubedag.dev.host import DevHost
from kubedag.dev.registry import announced
from kubedag.dev.state import DevState
from kubedag.engine.ports.observer import Observer, RunView
from kubedag.local.session import DEFAULT_NAMESPACE, LocalSession, local_session, local_settings
from kubedag.local.state_folder import make_private
from kubedag.messages import CliError, counted
from kubedag.web.changes import Changes
from kubedag.web.listening import listen_on_loopback, until_signalled
from kubedag.web.peers import can_tell_users_apart
from kubedag.web.server import serve

DEFAULT_PORT = 8080
_LOOK_EVERY = 0.3


class DevServer(Observer):
    def __init__(self, folder: Path, home: Path, options: CompileOptions) -> None:
        self._path, self._home = folder, home
        self._folder = Folder(folder, home, options)
        self._changes = Changes()
        self._loading = asyncio.Lock()
        self._findings: list[str] = []
        self._states: dict[int, str] = {}

    def run_changed(self, run: RunView) -> None:
        if run.was_closed:
            return
        if self._states.get(run.ref.id) != run.state and run.is_open:
            self._states[run.ref.id] = run.state
            _say(f"{run.ref.name}: {run.state}{f'. {run.message}' if run.state in ENDED and run.message else ''}")
        elif not run.is_open and self._states.pop(run.ref.id, None) != run.state:
            _say(f"{run.ref.name}: {run.state}")

    async def run(self, port: int | None, parallelism: int | None) -> None:
        with _own(self._home), listen_on_loopback(port, DEFAULT_PORT) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            async with local_session(
                self._home,
                project=self._path,
                observers=[self, self._changes],
                settings=replace(local_settings(parallelism, url), missing_pool_slots=0),  # see DevPools
                on_notice=_say,
            ) as session:
                await until_signalled(self._work(session, listener, url), session.engine.wait_failed())

    async def _work(self, session: LocalSession, listener: socket.socket, url: str) -> None:
        def build() -> object:
            from kubedag.web.app import build_app

            return build_app(session.engine, self._host, self._changes)

        # A new one each time: while we are stopped, another user could take the port and be sent the last.
        key = None if can_tell_users_apart() else secrets.token_urlsafe(32)
        self._host = DevHost(session, DevState(self._home / "desk.json"), self._reload, key)
        await self._reload()
        await session.engine.start()
        with announced(self._path, url, key):
            print(url, flush=True)
            if key:
                _say(f"To sign in, open {url}/#code={key} or run `kubedag ui`.")
            _say(f"Watching {self._path}. Press Ctrl-C to stop.")
            async with asyncio.TaskGroup() as group:
                group.create_task(serve(listener, build))
                while True:
                    await asyncio.sleep(_LOOK_EVERY)
                    await self._reload()

    async def _reload(self) -> None:
        async with self._loading:
            sources = await asyncio.to_thread(self._folder.load_if_changed, self._host.variables())
            if sources is None:
                return
            await self._host.apply(sources, self._folder.given)
            for namespace in {DEFAULT_NAMESPACE, *self._host.other_namespaces()}:
                self._changes.touch(namespace)
            told, self._findings = self._findings, [str(finding) for finding in sources.findings]
            for finding in self._findings:
                if finding not in told:
                    _say(finding)
            problems = f", with {counted(len(sources.errors), 'problem')}" if sources.errors else ""
            _say(f"Loaded {counted(len(sources.dags), 'Dag')}{problems}.")


@contextmanager
def _own(home: Path) -> Iterator[None]:
    make_private(home)
    # A folder that was there already may be open to others. SQLite gives its other files the database's mode.
    (home / "kubedag.db").touch(mode=0o600)
    for file in home.glob("kubedag.db*"):
        file.chmod(0o600)
    with (home / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CliError(f"another kubedag dev is using {home}") from None
        yield


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
