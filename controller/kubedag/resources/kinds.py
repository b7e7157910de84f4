"""What a task does: one model for each kind of task."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from kubedag.protocol.kinds import KINDS
from kubedag.resources.values import Dialect, Duration, Id, Json, Model, Moment, OneOf


class Empty(Model):
    pass


class Python(OneOf):  # type: ignore[no-redef]  # the pydantic plugin adds a **kwargs of its own
    one_of = ("source", "callable")

    source: str | None = None
    """Python code that defines `main`. It gets the context keys that it names, or all with **context."""
    callable: str | None = Field(None, pattern=r"^[^:\s]+:[^:\s]+$")
    """package.module:function, from the image or the Dag's code."""
    kwargs: Json = {}
    """Further arguments for the function. Strings are templates, and a lone expression keeps its type."""


class Container(Model):
    command: list[str] | None = None
    """Replaces the image's entrypoint. Each item is a template."""
    args: list[str] | None = None
    """Replaces the image's arguments. Each item is a template."""
    command_from: str | None = None
    """One expression that gives a list, such as {{ item }}. Its items follow those of `command`."""
    args_from: str | None = None
    """The same for `args`."""


class Operator(Model):
    class_: str = Field(alias="class", min_length=1)
    """The import path of an Airflow operator or sensor."""
    args: Json = {}
    """Its arguments. Airflow renders the templates in them."""


class AirflowDeadline(OneOf):
    one_of = ("since", "at")

    since: Literal["queued", "logicalDate", "intervalEnd"] | None = None
    """What it counts from. With intervalEnd it is an SLA, which only scheduled runs have."""
    at: Moment | None = None
    """A fixed moment to count from."""
    after: Duration = 0
    """How long after that the run must have succeeded."""
    tasks: list[Id] = []
    """For an SLA, the tasks that must have succeeded or been skipped. By default all."""

    @property
    def is_sla(self) -> bool:
        return self.since == "intervalEnd"


class Airflow(Model):
    file: str
    """The DAG file, relative to the Dag's code."""
    dag_id: Id
    """The DAG's id in that file."""
    task_id: Id | None = None
    """The operator to run. Absent for a callback of the DAG itself."""
    dialect: Dialect = 3
    """The major version of Airflow that the file was written for."""
    callback: Literal["failure", "success", "retry", "late"] | None = None
    """Runs the callbacks for this event in place of the operator."""
    deadline: AirflowDeadline | None = None
    """In an onLate hook, when it runs. It takes the place of the Dag's `deadline`."""
    options: Json = {}
    """Whatever else the compiler hands to the task runner."""

    @model_validator(mode="after")
    def _is_late_by_its_deadline(self) -> Self:
        if (self.callback == "late") != (self.deadline is not None):
            raise ValueError("`callback: late` and `deadline` need each other")
        return self


class Wait(OneOf):
    one_of = ("for_", "until", "dag", "signal")

    for_: Duration | None = Field(None, alias="for")
    """Waits this long."""
    until: str | None = None
    """Waits until a date-time, or until a time of day (06:30) on the day the run's interval ends. A template."""
    dag: Id | None = None
    """Waits for the run of this Dag that has the same logical date to succeed."""
    signal: str | None = Field(None, min_length=1, max_length=1000)
    """Waits until this signal is sent to the run. Its data is the task's result. A template."""
    task: Id | None = None
    """With `dag`: waits for this task of that run only."""
    offset: Duration = 0
    """With `dag`: looks at the run whose logical date is this much earlier."""

    @model_validator(mode="after")
    def _has_a_dag_to_look_at(self) -> Self:
        if self.dag is None and (self.task or self.offset):
            raise ValueError("task and offset need dag")
        return self


class Trigger(Model):
    dag: Id
    """The Dag to start, in this namespace. A template."""
    conf: Json = {}
    """The new run's conf. Strings are templates, and a lone expression keeps its type."""
    logical_date: str | None = None
    """The new run's logical date. By default this run's, or now under `rules: airflow`. A template."""
    wait: bool = False
    """Waits for the new run, and fails if it fails."""


class Notify(Model):
    connection: Id
    """The Connection that says where to send: an Apprise URL, or Airflow's SMTP, Slack or PagerDuty form."""
    title: str | None = None
    """A template. By default it names the Dag, the task and what happened."""
    body: str | None = None
    """A template. By default it has the date, the reason and the end of the log."""
    to: list[str] = []
    """For email: the recipients."""


class Resource(Model):
    manifest: Json
    """The object to create. Strings are templates, each of which gives one value."""
    success_when: str | None = Field(None, min_length=1, max_length=2000)
    """A CEL expression over the object, such as status.phase == 'Done'. Job, Pod and SparkApplication have one."""
    fail_when: str | None = Field(None, min_length=1, max_length=2000)
    """The same, for its failure. It is looked at first."""
    keep: bool | None = None
    """Whether the object outlasts its DagRun. By default true, but false for those three kinds."""


MANIFEST_KINDS = tuple(name for name, kind in KINDS.items() if kind.is_in_manifests)


def as_list(value: Any) -> Any:
    """Lets one mapping stand for a list of one."""
    return [value] if isinstance(value, dict) else value
