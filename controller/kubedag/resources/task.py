"""A task of a Dag, the hooks that follow it, and how `defaults` reach it."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from kubedag.protocol.kinds import KINDS, Kind
from kubedag.resources.kinds import (
    MANIFEST_KINDS,
    Airflow,
    Container,
    Empty,
    Notify,
    Operator,
    Python,
    Resource,
    Trigger,
    Wait,
    as_list,
)
from kubedag.resources.merge import merge
from kubedag.resources.requirements import Requirements
from kubedag.resources.templated import Found, templates_in, templates_in_pod
from kubedag.resources.values import Duration, Id, Json, Model, Moment, Name, OneOf

MAX_TASKS = 10_000
MAX_WIDTH = 20_000
WEEK = 7 * 86400

TriggerRule = Literal[
    "all_success",
    "all_failed",
    "all_done",
    "all_done_min_one_success",
    "all_done_setup_success",
    "all_skipped",
    "one_success",
    "one_failed",
    "one_done",
    "none_failed",
    "none_failed_min_one_success",
    "none_skipped",
    "always",
]
# The ids of hooks have a colon, so that no task's can be the same.
TaskId = Annotated[str, Field(min_length=1, max_length=250, pattern=r"^[^\x00-\x1f:/]+$")]


class EnvVar(Model):
    name: str = Field(min_length=1)
    """The variable's name."""
    value: str | None = None
    """Its value. A template."""
    value_from: Json | None = None
    """Where Kubernetes takes the value from, as in a container's env."""

    @model_validator(mode="after")
    def _has_one_value(self) -> Self:
        if self.value and self.value_from is not None:
            raise ValueError("give either value or valueFrom")
        return self


class Resources(Model):
    requests: Json = {}
    """What the task needs, such as {cpu: 500m, memory: 1Gi}."""
    limits: Json = {}
    """What it may use at most."""


class Sensor(Model):
    interval: Duration = 60
    """The pause between pokes, 60s by default. The task holds no pod and no slot meanwhile."""
    timeout: Duration = WEEK
    """How long to keep poking, 7d by default."""
    soft_fail: bool = False
    """Skips the task at the timeout, where it would fail."""


class Cache(Model):
    key: str | None = Field(None, min_length=1)
    """Stands for what the task reads and kubedag cannot see, such as a table. A change makes it run. A template."""
    max_age: Duration | None = None
    """The age past which a result is not reused. By default there is none."""


class Items(OneOf):
    one_of = ("task", "product", "zip", "concat")

    task: TaskId | None = None
    """The upstream task whose XCom holds the items."""
    key: Id = "return_value"
    """That XCom's key."""
    product: list["ForEach"] | None = None
    """One item for each combination of these sources."""
    zip: list["ForEach"] | None = None
    """One item for each position of these sources. They must be equally long, except under `rules: airflow`."""
    longest: bool = False
    """With `zip`: the sources may differ in length, and the shorter ones are filled with null."""
    concat: list["ForEach"] | None = None
    """The items of these sources, one source after the other."""


def _shape(value: object) -> str:
    return "<dict>" if isinstance(value, Model) else "<float>" if type(value) is int else f"<{type(value).__name__}>"


def _by_shape(expected: str) -> Discriminator:
    """Picks a union's member by the value's type, so that a mistake gets one error and not one a member."""
    return Discriminator(_shape, custom_error_type="shape", custom_error_message=f"must be {expected}")


ForEach = Annotated[
    Annotated[list[Any], Field(max_length=MAX_WIDTH), Tag("<list>")]
    | Annotated[Items, Tag("<dict>")]
    | Annotated[str, Tag("<str>")],
    _by_shape("a list, a template or a mapping such as {task: extract}"),
]
Caching = Annotated[
    Annotated[bool, Tag("<bool>")] | Annotated[Cache, Tag("<dict>")],
    _by_shape("true, false or a mapping such as {maxAge: 1d}"),
]
Backoff = Annotated[
    Annotated[bool, Tag("<bool>")] | Annotated[float, Field(ge=1, le=100), Tag("<float>")],
    _by_shape("true, false or a number from 1 to 100"),
]


def _names_no_files(value: object) -> object:
    if isinstance(value, list | dict):
        raise ValueError("must be true or false. Set it to true, and write the files under $KUBEDAG_OUTPUTS")
    return value


class Action(Model):
    """Something to run in a pod. A hook is one, and a task is one with a place in the graph."""

    bash: str | None = None
    """A shell script, and a template. Its last line of output is the result; exit 99 skips the task."""
    python: Python | None = None
    """A Python function. What it returns is the result."""
    container: Container | None = None
    """Runs `image` as it is."""
    operator: Operator | None = None
    """Any Airflow operator or sensor."""
    airflow: Airflow | None = None
    """One task of an Airflow DAG file, as `kubedag compile` writes it."""
    notify: Notify | None = None
    """Sends an email, a Slack message, a PagerDuty alert or a webhook."""
    timeout: Duration | None = None
    """Stops an attempt that has run this long, and fails it."""
    connections: list[Id] = []
    """The Connections that the task gets."""
    secret_variables: list[Id] = []
    """The secret Variables that the task gets."""
    image: str | None = Field(None, min_length=1)
    """The image to run in. By default kubedag's own, which has bash and Python. A template."""
    requirements: Requirements = []
    """Python packages to add to the image, each as a line of a requirements.txt, such as duckdb>=1.2."""
    constraints: Requirements = []
    """Limits on the versions of whatever `requirements` bring, each as a line of a constraints file."""
    package_index: Id | None = None
    """The Connection with the address and the password of the index that has those packages."""
    env: list[EnvVar] = []
    """Environment variables, as in a container."""
    env_from: list[Json] = []
    """ConfigMaps and Secrets to take environment variables from, as in a container."""
    resources: Resources | None = None
    """CPU and memory, as in a container. Amounts are templates."""
    pod_template: Json | None = None
    """Pod metadata and spec, merged over the task's pod. The task's container is `main`. Strings are templates."""

    @cached_property
    def kinds(self) -> list[str]:
        return [kind for kind in KINDS if vars(self).get(kind) is not None]

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @cached_property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @cached_property
    def pod_templates(self) -> Found:
        """The templates in `resources` and `podTemplate`, each with its place."""
        amounts = dict(self.resources) if self.resources else None
        return templates_in(amounts, ("resources",)) + templates_in_pod(self.pod_template)

    @property
    def has_packages(self) -> bool:
        return bool(self.requirements) and self.traits.takes_packages


MAX_HOOKS = 8
Hooks = Annotated[list[Action], BeforeValidator(as_list), Field(max_length=MAX_HOOKS)]


class TaskFields(Action):
    """Every field of a task but its id: the shape of `defaults`."""

    empty: Empty | None = None
    """Does nothing, and gets no pod."""
    wait: Wait | None = None
    """Waits for a time or for another Dag, with no pod."""
    trigger: Trigger | None = None
    """Starts another Dag, with no pod."""
    resource: Resource | None = None
    """Creates a Kubernetes object, such as a Job, and waits for it."""
    description: str | None = None
    """What the task is for."""
    upstream: list[TaskId] = []
    """The tasks and groups that come before this one."""
    trigger_rule: TriggerRule | None = None
    """What the upstream tasks must have done for this one to run. By default all_success, but see `role`."""
    allow_failure: bool = False
    """Its failure does not fail the run, or hold back the tasks after it."""
    retries: int = Field(0, ge=0, le=10_000)
    """How often to try again after a failure."""
    retry_on: dict[str, Annotated[int, Field(ge=0, le=10_000)]] = {}
    """Retries for each reason, such as {Evicted: 5, OOMKilled: 2}. Those reasons do not use `retries`."""
    retry_delay: Duration = 300
    """The pause before a retry, 5m by default."""
    retry_backoff: Backoff = False
    """Doubles the pause with each retry, or multiplies it by this number."""
    max_retry_delay: Duration = 86400
    """The longest pause that back-off reaches, 1d by default."""
    depends_on_past: bool = False
    """Waits until this task has succeeded or been skipped in the previous scheduled run."""
    wait_for_downstream: bool = False
    """As dependsOnPast, and waits for the tasks that directly follow it in that run too."""
    start_date: Moment | None = None
    """The task is skipped in runs whose logical date is before this."""
    end_date: Moment | None = None
    """The task is skipped in runs whose logical date is after this."""
    pool: Name | None = None
    """The Pool whose slots the task takes."""
    pool_slots: int = Field(1, ge=1, le=1_000_000)
    """How many of them it takes."""
    priority: int = Field(0, ge=-(2**31), lt=2**31)
    """Among tasks that wait for a slot, the highest goes first."""
    params: Json = {}
    """Values for templates and functions, over the Dag's params."""
    branch: bool = False
    """The result names the downstream task or tasks to follow. The others are skipped."""
    short_circuit: bool = False
    """A false result skips everything downstream."""
    sensor: Sensor | None = None
    """Repeats the task until its script exits 0 or its function returns something true."""
    for_each: ForEach | None = None
    """Runs the task or group once for each `item` of a list, of an upstream XCom ({task, key}) or of a template."""
    outlets: list[Id] = []
    """The assets that the task updates when it succeeds."""
    group: str | None = None
    """The box that the task is drawn in."""
    role: Literal["setup", "teardown"] | None = None
    """A teardown runs once its setup has succeeded, whatever becomes of the work between them or of the run."""
    fails_run: bool = False
    """For a teardown under `rules: airflow`: it counts among the last tasks, whose states decide the run's."""
    xcom: bool | None = None
    """Whether to collect XComs. By default true, but false for `container`."""
    outputs: Annotated[bool, BeforeValidator(_names_no_files)] = False
    """Saves what the task writes under $KUBEDAG_OUTPUTS, once it has succeeded."""
    inputs: list[TaskId] = Field([], max_length=1000)
    """The earlier tasks whose outputs it gets, each under $KUBEDAG_INPUTS/TASK."""
    pod: Literal["own", "shared"] = "own"
    """With `shared`, a run's tasks whose pods would be the same take turns in a few long-lived pods."""
    cache: Caching = False
    """Reuses an earlier result while all that the task is given and reads is the same: true, or {key, maxAge}."""
    on_failure: Hooks = []
    """What to run when the task has failed for good."""
    on_retry: Hooks = []
    """What to run when an attempt has failed and the task will try again."""
    on_success: Hooks = []
    """What to run when the task has succeeded."""

    @property
    def rule(self) -> TriggerRule:
        return self.trigger_rule or ("all_done_setup_success" if self.role == "teardown" else "all_success")

    @cached_property
    def waits_for_past(self) -> bool:
        return self.depends_on_past or self.wait_for_downstream

    @property
    def saves_outputs(self) -> bool:
        return self.outputs and self.traits.has_pod

    @property
    def cache_settings(self) -> Cache | None:
        return self.cache if isinstance(self.cache, Cache) else None

    def with_defaults(self, defaults: "TaskFields") -> Self:
        """Mappings and `env` merge with the defaults. Any other field that the task sets replaces its default."""
        if not defaults.model_fields_set:
            return self
        inherited = defaults.model_fields_set - (set(MANIFEST_KINDS) if self.kinds else set())
        if self.role == "teardown":  # a rule that is meant for the work would keep the teardown from running
            inherited.discard("trigger_rule")
        if not inherited:
            return self
        fields = {name: getattr(defaults, name) for name in inherited}
        fields |= {name: getattr(self, name) for name in self.model_fields_set}
        for name in inherited & self.model_fields_set & {"params", "pod_template"}:
            fields[name] = merge(getattr(defaults, name), getattr(self, name))
        if "env" in inherited:
            fields["env"] = list({variable.name: variable for variable in defaults.env + self.env}.values())
        return cast(Self, self.model_construct(**fields))


class Task(TaskFields):
    id: TaskId
    """The task's name, unique in its Dag or its group."""
    tasks: list["Task"] | None = Field(None, min_length=1, max_length=MAX_TASKS)
    """In place of a kind: makes it a group of these tasks. With forEach, each item goes through them by itself."""
    uses: Name | None = None
    """In place of a kind: makes it a group of the tasks of this TaskGroup, in the same namespace."""
    with_: Json = Field({}, alias="with")
    """The values of that TaskGroup's params. Templates, where a lone expression keeps its type."""
    defaults: TaskFields | None = None
    """For a group: any task field, for those of its tasks that do not set it."""
    prefix_ids: bool = True
    """For a group: its tasks have the ids GROUP.TASK. With false they keep their own."""
