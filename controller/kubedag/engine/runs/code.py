"""Pins a run to its code before any of its tasks starts. Archives are kept in SQL, where no edit can reach them.

A run that is late before it has started gets code for its hooks alone, and takes its own when it starts.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakValueDictionary

import orjson

from kubedag.core.states import FINISHED, Cause, Role, RunState, TaskState
from kubedag.engine.attempts.errors import failure_from
from kubedag.engine.ports.runtime import Refused, Runtime
from kubedag.engine.runs.halting import Halting
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.orders import Stop
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import FOR_HOOKS, Dag, Run, TaskInstance
from kubedag.engine.state.transitions import RunTransitions, TaskTransitions
from kubedag.memory.budget import Budget
from kubedag.protocol.limits import MAX_ARCHIVE_BYTES
from kubedag.resources.values import Json
from kubedag.store import tables, xcoms
from kubedag.store.journal import Journal

# An archive in use is written again this often, which keeps retention away from it.
REFRESH_SECONDS = 3600
_AWAITED = "awaited"
_READS_AT_ONCE = 8  # for one Dag. The size of its code is not known before the first answer


@dataclass(eq=False, repr=False)
class CodePins:
    journal: Journal
    reader: Reader
    budget: Budget
    runtime: Runtime
    runs: RunTransitions
    tasks: TaskTransitions
    dirty: Dirty
    background: Background
    halting: Halting
    _saved_at: dict[tuple[str, str], float] = field(default_factory=dict)
    _turns: "WeakValueDictionary[Dag, asyncio.Semaphore]" = field(default_factory=WeakValueDictionary)

    def pin(self, run: Run) -> bool:
        """Whether the run has its code. If not, it is marked dirty when there is news."""
        if run.has_own_code and not (run.code or {}).get("stale"):
            return True
        if run.pending is None and (run.fetch is None or run.fetch.state in FINISHED):
            fetch, run.fetch = run.fetch, None
            run.wait_on(self.background.spawn(self._adopt(fetch) if fetch else self._read(run), run))
        return False

    @staticmethod
    def holds_back(task: TaskInstance) -> bool:
        code = task.parent.code
        return task.is_late_hook and task.spec.traits.uses_code and (code is None or code.get(FOR_HOOKS) == _AWAITED)

    def pin_for_hooks(self, run: Run) -> None:
        """Of a run that is not in progress, and so would not ask for its code."""
        if run.state != RunState.RUNNING and not run.stop and any(map(self.holds_back, run.held)):
            if run.code is None:
                run.code = {FOR_HOOKS: _AWAITED}
                self.journal.save(run)
            self.pin(run)

    def give_up(self, run: Run) -> None:
        run.wait_on(None)
        fetch, run.fetch = run.fetch, None
        if fetch and fetch.state not in FINISHED:
            self.halting.halt(fetch, "Cancelled")
            self.tasks.finish(fetch, TaskState.SKIPPED, "Cancelled", cause=Cause.STOP)

    def refresh(self, run: Run) -> None:
        """The run is to take its code anew. Until it has, the old archive stays in use."""
        self.give_up(run)
        run.code = None if run.code is None else run.code | {"stale": True}

    def keep(self, namespace: str, archive: bytes) -> str:
        if len(archive) > MAX_ARCHIVE_BYTES:
            message = f"the code is over {MAX_ARCHIVE_BYTES >> 20} MiB. Put large files in the image"
            raise Refused("CodeTooLarge", message)
        digest, now = hashlib.sha256(archive).hexdigest(), self.tasks.now()
        if self._saved_at.get((namespace, digest), 0) < now - REFRESH_SECONDS:
            self._saved_at = {key: at for key, at in self._saved_at.items() if at >= now - REFRESH_SECONDS}
            self._saved_at[namespace, digest] = now
            row = {"namespace": namespace, "digest": digest, "used_at": now, "data": archive}
            self.journal.put(tables.archives, row)
        return digest

    def forget(self, namespace: str) -> None:
        """Its archives have gone to an earlier tenant."""
        self._saved_at = {key: at for key, at in self._saved_at.items() if key[0] != namespace}

    async def _read(self, run: Run) -> None:
        code = run.pinned.spec.code
        # Also the brake on a catchup of runs that need no pod: none goes on before the store has it.
        await self.journal.committed()
        try:
            read = partial(self.runtime.read_code, run.ref, code)
            found = await (self._read_in_budget(run, read) if code and code.config_map else read())
            pin = {"archive": self.keep(run.namespace, found)} if isinstance(found, bytes) else {"path": found}
        except Exception as error:
            self._fail(run, failure_from(error).message)
            return
        if found is None and code and code.git:
            run.pending, run.fetch = None, self.tasks.add_helper(run, ":code", run.pinned.code_fetch, Role.CODE)
        else:
            self._go_on(run, pin if found else {})

    async def _read_in_budget(self, run: Run, read: Callable[[], Awaitable[bytes | str | None]]) -> bytes | str | None:
        turn = self._turns.setdefault(run.parent, asyncio.Semaphore(_READS_AT_ONCE))
        found, hold = await self.budget.run(run.namespace, run, read, turn)
        if hold.size:
            self.journal.after_commit(hold.release)
            self.journal.hurry()
        return found

    async def _adopt(self, fetch: TaskInstance) -> None:
        run = fetch.parent
        if fetch.state != TaskState.SUCCESS:
            self._fail(run, f"fetching the code failed: {fetch.message}")
            return
        pin = orjson.loads(await self.reader.ask(xcoms.pull, run.id, fetch.task_id, xcoms.RESULT))
        if isinstance(pin, dict) and isinstance(pin.get("archive"), str):
            self._go_on(run, {"archive": pin["archive"], "commit": str(pin.get("commit"))})
        else:
            self._fail(run, "fetching the code gave no archive")

    def _fail(self, run: Run, why: str) -> None:
        if _is_for_hooks(run):  # they may need no file, and the run tries again when it starts
            self._go_on(run, {})
        else:
            self.runs.request_stop(run, Stop("CodeUnavailable", why))

    def _go_on(self, run: Run, pin: Json) -> None:
        run.code, run.pending = pin | ({FOR_HOOKS: "had"} if _is_for_hooks(run) else {}), None
        self.journal.save(run)
        self.dirty.run(run)
        self.dirty.held_tasks(run)


def _is_for_hooks(run: Run) -> bool:
    """Of the reading that is under way."""
    return run.code is not None and run.code.get(FOR_HOOKS) == _AWAITED
