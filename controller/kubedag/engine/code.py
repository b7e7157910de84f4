"""Pins a run to its code before any of its tasks starts. Archives are kept in SQL, where no edit can reach them."""

import hashlib
from typing import TYPE_CHECKING

import orjson

from kubedag.core.states import FINISHED, RunState, TaskState
from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import Refused
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.engine.tasks import failure_from
from kubedag.protocol.limits import MAX_ARCHIVE_BYTES
from kubedag.resources.values import Json
from kubedag.store import tables, xcoms

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine

# An archive in use is written again this often, which keeps retention away from it.
REFRESH_SECONDS = 3600


class CodePins(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._saved_at: dict[tuple[str, str], float] = {}

    def pin(self, run: Run) -> None:
        if not self._fetching(run):
            run.wait_on(self.services.spawn(self._read(run)))

    def fetched(self, task: TaskInstance) -> None:
        run = task.parent
        if task.state == TaskState.SUCCESS:
            run.wait_on(self.services.spawn(self._adopt(task)))
        elif task.state == TaskState.FAILED:
            self.engine.runs.stop(run, "CodeUnavailable", f"fetching the code failed: {task.message}", True)

    def give_up(self, run: Run) -> None:
        if task := self._fetching(run):
            self.engine.tasks.halt(task, "Cancelled")
            self.engine.tasks.finish(task, TaskState.SKIPPED, "Cancelled")

    def keep(self, namespace: str, archive: bytes) -> str:
        if len(archive) > MAX_ARCHIVE_BYTES:
            raise Refused(
                "CodeTooLarge", f"the code is over {MAX_ARCHIVE_BYTES >> 20} MiB. Put large files in the image"
            )
        digest, now = hashlib.sha256(archive).hexdigest(), self.now()
        if self._saved_at.get((namespace, digest), 0) < now - REFRESH_SECONDS:
            self._saved_at = {key: at for key, at in self._saved_at.items() if at >= now - REFRESH_SECONDS}
            self._saved_at[namespace, digest] = now
            self.journal.put(
                tables.archives, {"namespace": namespace, "digest": digest, "used_at": now, "data": archive}
            )
        return digest

    def config_maps_in_use(self, namespace: str) -> set[str]:
        """Those that a run in progress, or one that began now, may have to read."""
        versions = [run.pinned for run in self.engine.runs.open.values() if run.namespace == namespace]
        versions += [
            dag.current for dag in self.engine.catalog.dags.values() if dag.namespace == namespace and dag.current
        ]
        return {code.config_map for version in versions if (code := version.spec.code) and code.config_map}

    @staticmethod
    def for_job(run: Run) -> Json | None:
        return {key: value for key, value in (run.code or {}).items() if key in ("archive", "path")} or None

    @staticmethod
    def _fetching(run: Run) -> TaskInstance | None:
        return next((task for task in run.helpers.values() if task.kind == "git" and task.state not in FINISHED), None)

    async def _read(self, run: Run) -> None:
        code = run.pinned.spec.code
        # Also the brake on a catchup of runs that need no pod: none goes on before the store has it.
        await self.journal.committed()
        try:
            found = await self.services.runtime.read_code(run.ref, code)
            pin = {"archive": self.keep(run.namespace, found)} if isinstance(found, bytes) else {"path": found}
        except Exception as error:
            self.engine.runs.stop(run, "CodeUnavailable", failure_from(error).message, True)
            return
        if found is None and code and code.git:
            spec = run.pinned.spec.defaults.model_dump(include={"pod_template"}, exclude_unset=True)
            spec |= {"retries": 2, "retryDelay": 5, "timeout": 600}
            self.engine.hooks.add(run, ":code", spec, {"kind": "git", "spec": code.git.model_dump(exclude_none=True)})
        else:
            self._go_on(run, pin if found else {})

    async def _adopt(self, task: TaskInstance) -> None:
        result = await self.services.ask(lambda sql: xcoms.pull(sql, task.run, task.task_id, "return_value"))
        pin = orjson.loads(result)
        if isinstance(pin, dict) and isinstance(pin.get("archive"), str):
            self._go_on(task.parent, {"archive": pin["archive"], "commit": str(pin.get("commit"))})
        else:
            self.engine.runs.stop(task.parent, "CodeUnavailable", "fetching the code gave no archive", True)

    def _go_on(self, run: Run, pin: Json) -> None:
        if run.state == RunState.RUNNING:
            run.code = pin
            self.journal.save(run)
            self.engine.runs.resume(run)
