"""The Dag resource: tasks, and when to run them."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from kubedag.resources.groups import Outline
from kubedag.resources.task import MAX_TASKS, Hooks, Task, TaskFields
from kubedag.resources.task_group import TaskGroupSpec
from kubedag.resources.values import (
    MOVING_START_PATTERN,
    Dialect,
    Duration,
    Id,
    Json,
    Model,
    Moment,
    Name,
    OneOf,
    Quantity,
    Timezone,
)

PAUSED_ANNOTATION = "kubedag.dev/paused"


class Git(Model):
    url: str = Field(min_length=1, pattern=r"^[^-]")
    """The repository's address, with no password or token."""
    ref: str = Field("HEAD", min_length=1, pattern=r"^[^-]")
    """A branch, tag or commit. By default the repository's default branch."""
    path: str = ""
    """The folder to take. By default the whole repository."""
    secret: Name | None = None
    """A Secret with `username` and `password`, or with `ssh-privatekey` and `known_hosts`."""


class Code(OneOf):
    one_of = ("config_map", "git", "path")

    config_map: Name | None = None
    """A ConfigMap whose keys are files, or the first chunk of an archive that `kubedag compile` wrote."""
    git: Git | None = None
    """A folder of a Git repository. Each run resolves the ref once."""
    path: str | None = None
    """A folder that is already in the image."""


class Workspace(Model):
    paths: list[Annotated[str, Field(pattern=r"^/.+")]] = Field(["/workspace"], min_length=1, max_length=16)
    """Where tasks see the volume, each path as a folder of its own. $KUBEDAG_WORKSPACE is the first."""
    claim: Name | None = None
    """An existing PersistentVolumeClaim. Without it, each run gets a new one."""
    create_claim: bool = False
    """Makes `claim` if it does not exist. kubedag never deletes it."""
    containers: bool = True
    """Whether `container` tasks get it too."""
    size: Quantity = "1Gi"
    """The new claim's size, 1Gi by default."""
    storage_class: str | None = None
    """The new claim's storage class."""
    access_mode: Literal["ReadWriteOnce", "ReadWriteMany"] = "ReadWriteOnce"
    """The new claim's access mode. With ReadWriteOnce, the default, a run's tasks share a node."""
    keep: Duration = 3 * 86400
    """How long a failed run's claim stays, so that cleared tasks find their files. 3d by default."""


class History(Model):
    runs: int = Field(1000, ge=1, le=10_000_000)
    """How many finished runs the database keeps, the latest by logical date. 1000 by default."""
    max_age: Duration | None = None
    """Also drops runs that ended longer ago than this."""
    dag_runs: int = Field(10, ge=0, le=1000)
    """How many finished DagRun objects to keep, of those that the controller made. 10 by default."""


class DagSpec(Model):
    description: str | None = None
    """What the Dag is for."""
    tags: list[Id] = Field([], max_length=64)
    """Words to find the Dag by."""
    owner: Id | None = None
    """Who answers for it."""
    dag_id: Id | None = None
    """The id that tasks and other Dags know it by, where Kubernetes would refuse that as a name."""
    rules: Literal["kubedag", "airflow"] | None = None
    """Whose rules to follow where the two differ. By default airflow if it has an `airflow` task, else kubedag."""
    dialect: Dialect | None = None
    """Under `rules: airflow`, the major version to follow. By default that of its `airflow` tasks, or else 3."""
    schedule: str | None = Field(None, max_length=1000)
    """A cron (or several, joined by `;`), a preset such as @daily, or a duration (90m). Absent: manual runs only."""
    timetable: Literal["interval", "trigger"] = "interval"
    """interval, the default: a run starts when its interval ends. trigger: its logical date is the tick itself."""
    data_interval: Duration | None = None
    """With `trigger`: each run's data interval, and so its logical date, begins this long before its tick."""
    timezone: Timezone = "UTC"
    """The IANA time zone of the schedule and of dates in templates. UTC by default."""
    start_date: Moment | None = None
    """The earliest logical date. Absent: the first run is at the first tick after the Dag was created."""
    start_days_ago: int | None = Field(None, ge=0, le=36_500)
    """In place of startDate: midnight, this many days before the Dag was first applied."""
    moving_start: str | None = Field(None, pattern=MOVING_START_PATTERN)
    """Under `rules: airflow`, the earliest date of a manual run and of catchup: midnight-2d or now-1h."""
    refuses_early_triggers: bool = False
    """Under `rules: airflow`, a task that triggers this Dag for a date before its start fails, and makes no run."""
    end_date: Moment | None = None
    """The latest logical date."""
    catchup: bool = False
    """Runs every tick since startDate, not only the latest."""
    paused: bool = False
    """Starts no scheduled runs. Airflow's rules also hold others. The annotation kubedag.dev/paused overrides this."""
    assets: list[Id] = Field([], max_length=256)
    """Starts a run each time all of these have been updated by tasks in this namespace."""
    assets_rule: Literal["all", "any"] = "all"
    """With `any`, one updated asset is enough."""
    asset_sets: list[Annotated[list[Id], Field(min_length=1, max_length=256)]] = Field([], max_length=256)
    """In place of assetsRule: sets of those assets. A run starts once all of any one set have been updated."""
    asset_uris: dict[str, Id] = Field({}, max_length=256)
    """By an asset's name, its URI. An update from outside may give either, and a task's outlet only the name."""
    max_active_runs: int = Field(16, ge=1, le=100_000)
    """How many runs may be in progress at once. 16 by default."""
    max_active_tasks: int | None = Field(None, ge=1, le=1_000_000)
    """How many of the Dag's tasks may have a pod at once, over all its runs."""
    shared_pods: int = Field(8, ge=1, le=1000)
    """How many pods each run may have for its tasks with `pod: shared`. 8 by default."""
    run_timeout: Duration | None = None
    """Fails a run that has taken this long."""
    fail_fast: bool = False
    """Stops a run as soon as one of its tasks has failed for good."""
    max_consecutive_failed_runs: int | None = Field(None, ge=1, le=10_000)
    """Pauses the Dag once this many of its latest runs have all failed."""
    params: Json = {}
    """Values for templates and functions. A run's conf overrides them."""
    params_schema: Json | None = None
    """A JSON Schema of an object, for the params with a run's conf over them. A run that breaks it is refused."""
    code: Code | None = None
    """A folder that each task starts in and imports from."""
    workspace: Workspace | None = None
    """A volume that the tasks of one run share."""
    history: History = History.model_construct()
    """How much of the past to keep."""
    on_failure: Hooks = []
    """What to run when a run has failed."""
    on_success: Hooks = []
    """What to run when a run has succeeded."""
    deadline: Duration | None = None
    """A run is late if it has not ended this long after it was due. It goes on all the same."""
    on_late: Hooks = []
    """What to run, once, when a run is late."""
    defaults: TaskFields = TaskFields.model_construct()
    """Any task field, for the tasks that do not set it."""
    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS)
    """The tasks. Each has an id, and exactly one kind, `uses`, or `tasks` of its own."""
    task_groups: SkipJsonSchema[dict[str, TaskGroupSpec]] = {}
    """Those that it uses. No manifest has this field: see linking."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_schema(cls, raw: Any) -> Any:
        """A `default` in paramsSchema is the param's, unless `params` has one."""
        match raw:
            case {"paramsSchema": {"properties": {**rules}}} if isinstance(params := raw.get("params") or {}, dict):
                defaults = {key: it["default"] for key, it in rules.items() if isinstance(it, dict) and "default" in it}
                unset = {key: value for key, value in defaults.items() if params.get(key) is None}
                return raw | {"params": params | unset}
        return raw

    def why_params_are_refused(self, conf: Json) -> str | None:
        if self.params_schema is None:
            return None
        from kubedag.resources.params_schema import find_breaches

        return find_breaches(self.params_schema, self.params | conf)

    def is_started_by(self, updated: Collection[str]) -> bool:
        """`updated` are some of `assets`."""
        if self.asset_sets:
            return any(set(needed).issubset(updated) for needed in self.asset_sets)
        return bool(updated) and (self.assets_rule == "any" or len(updated) == len(self.assets))

    def describe_assets(self, updated: Collection[str] = ()) -> str:
        """Those that are still missing."""
        sets = [", ".join(name for name in names if name not in updated) for names in self.asset_sets or [self.assets]]
        return (
            f"{'all' if self.asset_sets else self.assets_rule} of these assets: {'; or else '.join(filter(None, sets))}"
        )

    @cached_property
    def asset_addresses(self) -> frozenset[tuple[str, str]]:
        """What an update from outside may call an asset, with the name that it has in `assets`."""
        found = {(name, name) for name in self.assets} | {(uri, name) for name, uri in self.asset_uris.items()}
        if self.has_airflow_rules:  # a compiled name has lost its last slash
            found |= {(f"{address}/", name) for address, name in found}
        return frozenset(found)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.tasks, self.defaults, self.task_groups)

    @property
    def resolved_tasks(self) -> list[Task]:
        """With no groups left, and with their defaults."""
        return self.outline.tasks

    @cached_property
    def signals(self) -> dict[str, str]:
        """By task, the name or the template of the signal that it waits for."""
        return {task.id: task.wait.signal for task in self.resolved_tasks if task.wait and task.wait.signal}

    @cached_property
    def askers(self) -> frozenset[str]:
        """The tasks that could ask a person. Only their operators know whether they will."""
        return frozenset(task.id for task in self.resolved_tasks if task.traits.runs_in_airflow)

    @cached_property
    def has_airflow_deadlines(self) -> bool:
        return any(hook.airflow and hook.airflow.deadline for hook in self.on_late)

    @cached_property
    def has_airflow_rules(self) -> bool:
        return self.rules == "airflow" if self.rules else any(task.airflow for task in self.resolved_tasks)

    @cached_property
    def follows_airflow_2(self) -> bool:
        """Or 1.10."""
        dialects = (task.airflow.dialect for task in self.resolved_tasks if task.airflow)
        return self.has_airflow_rules and (self.dialect or next(dialects, 3)) < 3

    @property
    def past_has_manual_runs(self) -> bool:
        """Whether one can be the previous run of dependsOnPast."""
        return self.has_airflow_rules and not self.catchup
