"""Signals, and the tasks that wait for them."""

from datetime import datetime
from typing import Self

from kubedag.engine.state.records import TaskInstance
from kubedag.resources.values import Json
from kubedag.web.models.base import Answer


class Question(Answer):
    """What a human-in-the-loop operator asks. The signal's data is {"chosen_options": [...], "params_input": {...}}."""

    subject: str
    body: str
    problem: str
    """Why the task has refused the last answer."""
    options: list[str]
    multiple: bool
    defaults: list[str] | None
    rules: dict[str, Json]
    """A JSON Schema for each param."""
    values: Json
    """The params' defaults."""
    users: list[str]
    """If there are any, only they may answer."""
    until: datetime | None


class WaitingTask(Answer):
    dag: str
    run: str
    run_number: int
    """The run's `id`."""
    logical_date: datetime
    task_id: str
    map_index: int
    signal: str
    description: str | None
    question: Question | None
    since: datetime | None
    may_answer: bool = False

    @classmethod
    def of(cls, task: TaskInstance) -> Self:
        run, asked = task.parent, task.question
        question = asked and asked.form.model_dump(exclude={"resumption"}) | {"until": asked.until}
        return cls.model_validate(
            {"dag": run.dag, "run": run.name, "run_number": run.id, "logical_date": run.logical_date}
            | {"task_id": task.task_id, "map_index": task.map_index, "signal": task.signal}
            | {"description": task.spec.description, "question": question, "since": task.started_at}
        )


class WaitingTasks(Answer):
    tasks: list[WaitingTask]
    """The 500 that have waited longest."""
    total: int


class Signalled(Answer):
    run: str
    signal: str
    is_early: bool
    """No task has come to wait for it yet, so it is kept."""
