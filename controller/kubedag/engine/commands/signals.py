"""Takes the answers to `wait: {signal}` and to questions. One is kept until its run goes, or its task is cleared."""

import asyncio
import json
from dataclasses import dataclass, field

from kubedag.core.signals import asker_of, may_become, why_not_a_name
from kubedag.core.states import ENDED, FINISHED, TaskState
from kubedag.engine.commands.answers import OPTIONS, answer_to, rejects
from kubedag.engine.errors import Conflict, NotFound
from kubedag.engine.runs.creation import as_stored
from kubedag.engine.state.check_time import CheckTime
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.transitions import TaskTransitions
from kubedag.engine.state.wakeups import Topic, Wakeups
from kubedag.resources.hints import closest, did_you_mean
from kubedag.store import signals, tables
from kubedag.store.journal import Journal

MAX_DATA = 64 << 10
MAX_SIGNALS = 10_000  # of one run


@dataclass(frozen=True, slots=True)
class Receipt:
    is_new: bool
    is_early: bool  # no task had come to wait for it yet
    is_rejection: bool
    options: list[str] = field(default_factory=list)  # those of a question that it chose, if it is new


@dataclass(eq=False, repr=False)
class Signals:
    journal: Journal
    reader: Reader
    registry: Registry
    wakeups: Wakeups
    transitions: TaskTransitions
    check_time: CheckTime
    knows_users: bool
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def waiting(self, namespace: str) -> list[TaskInstance]:
        runs = (run for run in self.registry.runs.values() if run.namespace == namespace)
        asking = (run for run in runs if run.pinned.spec.signals or run.pinned.spec.askers)
        return [task for run in asking for task in run.instances() if task.signal and task.state == TaskState.DEFERRED]

    def takes_answer_from(self, task: TaskInstance, sender: str) -> bool:
        users = task.question.form.users if task.question and self.knows_users else ()
        return not users or sender in users

    async def send(self, run_id: int, name: str, sender: str, data: object, is_rejection: bool) -> Receipt:
        """The first answer stands, and may be repeated."""
        answer = {"is_rejection": is_rejection, "data": _encoded(data)}
        if why := why_not_a_name(name):
            raise Conflict("InvalidSpec", why)
        async with self._turn:  # two that answer at once must not both find no answer
            first = await self.reader.ask(signals.find, run_id, name)
            if first and not self._asker(run_id, name):  # one that came before a question was meant for a wait
                if (first.is_rejection, first.data) != (is_rejection, answer["data"]):
                    how = "rejected" if first.is_rejection else "answered"
                    fix = "To ask again, clear the task once it has ended"
                    raise Conflict("AlreadyAnswered", f'{first.sender} has already {how} "{name}". {fix}')
                return Receipt(False, self._is_early(self.registry.runs.get(run_id), name), is_rejection)
            if not first and await self.reader.ask(signals.count, run_id) >= MAX_SIGNALS:
                raise Conflict("TooManySignals", f"a run keeps at most {MAX_SIGNALS:,} signals")
            if asker := self._asker(run_id, name):
                run, receipt = asker.parent, self._answer(asker, sender, data, is_rejection)
            else:
                run = self._run_that_takes(run_id, name)
                receipt = Receipt(True, self._is_early(run, name), is_rejection)
            if not first:
                self.journal.put(tables.signals, {"run": run_id, "name": name, "sender": sender} | answer)
                self.wakeups.wake(Topic(run.namespace, run=run.name), name)
        await self.journal.committed()
        return receipt

    def _asker(self, run_id: int, name: str) -> TaskInstance | None:
        tasks = run.instances() if (run := self.registry.runs.get(run_id)) else ()
        return next((it for it in tasks if it.signal == name and it.question and it.state == TaskState.DEFERRED), None)

    def _answer(self, task: TaskInstance, sender: str, data: object, is_rejection: bool) -> Receipt:
        assert task.question
        form, namespace = task.question.form, task.parent.namespace
        if not self.takes_answer_from(task, sender):
            raise Conflict("NotAssigned", f'"{task.signal}" is assigned to {", ".join(form.users):.300}, not {sender}')
        if form.rules:
            self.check_time.refuse_if_spent(namespace, "TooManySignals")
        with self.check_time.charging(namespace):
            answer = answer_to(form, data, is_rejection)
        self.transitions.end_question(task, json.dumps(answer | {"sender": sender, "at": self.transitions.now()}))
        return Receipt(True, False, rejects(form, answer), answer[OPTIONS])

    def _run_that_takes(self, run_id: int, name: str) -> Run:
        run = self.registry.runs.get(run_id)
        if run is None or run.state in ENDED or run.stop:
            raise Conflict("AlreadyEnded", "the run has ended or is stopping, so it takes no signal")
        if any(task.signal == name and task.state == TaskState.DEFERRED for task in run.instances()):
            return run  # even if a newer version has renamed the signal since
        takers = [task_id for task_id, written in run.pinned.spec.signals.items() if may_become(written, name)]
        if not takers and asker_of(name) in run.pinned.spec.askers:
            asking = sorted(it.signal for it in run.instances() if it.signal and it.state == TaskState.DEFERRED)
            if items := [each for each in asking if each.startswith(f"{name}[")]:
                fix = f"Name one of these: {', '.join(items):.300}"
                raise Conflict("NotAwaited", f"task {name} asks for each of its items. {fix}")
            known = f". These wait: {', '.join(asking):.300}" if asking else ""
            raise Conflict("NotAwaited", f"task {name} has not asked anything yet, or waits no longer{known}")
        if not takers:
            names = sorted(
                {task.signal for task in run.instances() if task.signal} | {*run.pinned.spec.signals.values()}
            )
            known = f"It has: {', '.join(names):.300}" if names else ""
            raise NotFound(f'run {run.name} has no wait for "{name}"{did_you_mean(closest(name, names), known)}')
        # A run that has not started has no tasks yet.
        tasks = [each for task_id in takers if (it := run.tasks.get(task_id)) for each in it.instances or [it]]
        if tasks and all(task.state in FINISHED or task.signal not in (None, name) for task in tasks):
            raise Conflict(
                "NotAwaited",
                f'no task of run {run.name} can take "{name}": its waits have ended, or are for other names',
            )
        return run

    @staticmethod
    def _is_early(run: Run | None, name: str) -> bool:
        return run is not None and all(task.signal != name for task in run.instances())


def _encoded(data: object) -> bytes:
    text = as_stored(data, "the data")
    if len(text) > MAX_DATA:
        raise Conflict("InvalidSpec", f"the data is over {MAX_DATA >> 10} KiB. Pass a reference to it")
    return text
