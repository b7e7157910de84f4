"""What the API's actions take."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kubedag.resources.entries import Edits, Entry, RelativeEdit
from kubedag.resources.values import CONN_TYPE_PATTERN, Id, Json, Moment

Index = Annotated[int, Field(ge=-1, lt=2**31)]
Key = Annotated[str, Field(min_length=1, max_length=1000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class SignIn(Body):
    secret: str = Field(max_length=16_384)
    """A Kubernetes token, or the code that `kubedag ui` gave."""


class Trigger(Body):
    conf: Json = Field(default_factory=dict)
    logical_date: Moment | None = None
    no_cache: bool = False
    """Runs the tasks that have `cache` too, and replaces their cached results."""
    key: Key | None = None
    """As the header Idempotency-Key."""


class Signal(Body):
    name: str
    data: Any = None
    """The result of the task that waits."""
    reject: bool = False
    """Fails that task."""


class AssetUpdate(Body):
    asset: Id
    data: Any = None
    """What the runs that it starts can read about it."""
    key: Key | None = None
    """The same key updates the asset only once."""


class Pause(Body):
    is_paused: bool


class Clear(Body):
    run: str | None = None
    """Or a range of logical dates."""
    start_date: Moment | None = None
    end_date: Moment | None = None
    """A date with no time includes that whole day."""
    tasks: list[str] | None = None
    """Tasks and groups. By default all."""
    map_index: Index | None = None
    """One instance of a task, or one item of a group."""
    downstream: bool = False
    upstream: bool = False
    only_failed: bool = False
    """What is failed or upstream_failed, and what the stop of a failed run skipped."""
    latest: bool = False
    """Moves the runs to the Dag's latest version."""
    no_cache: bool = False
    """Runs the cleared tasks that have `cache` too, and replaces their cached results."""
    force: bool = False
    """Overrides the refusals WorkspaceGone and TeardownPending."""
    dry_run: bool = False


class Mark(Body):
    state: Literal["success", "failed", "skipped"]
    task: str | None = None
    """A task or a group. By default the run itself."""
    map_index: Index | None = None
    """One instance of a task, or one item of a group."""
    only_failed: bool = False
    """Only the instances whose state is failed."""
    force: bool = False
    """Overrides the refusals UpstreamNotEnded, WorkspaceGone and TeardownPending. A run skips its teardowns."""
    dry_run: bool = False


class Cancel(Body):
    model_config = ConfigDict(extra="ignore")  # clients have been free to send any body

    force: bool = False
    """Skips its teardowns, or stops them."""


class StartBackfill(Body):
    start_date: Moment
    end_date: Moment
    max_active_runs: int = Field(10, ge=1, le=1000)
    redo: Literal["none", "failed", "all"] = "none"
    reverse: bool = False
    conf: Json = Field(default_factory=dict)
    dry_run: bool = False


class SetPool(Body):
    slots: int = Field(ge=0, le=1_000_000)
    description: str | None = Field(None, max_length=5000)
    """Left out, the description stays. An empty one removes it."""
    is_new: bool = False
    """Refuses to replace a Pool of that name."""


class ConnectionFields(Body):
    conn_type: str | None = Field(None, pattern=CONN_TYPE_PATTERN)
    host: str | None = None
    port: int | None = Field(None, ge=0, le=65535)
    schema_: str | None = Field(None, alias="schema")
    login: str | None = None
    password: str | None = None
    extra: Json | None = None
    """Its keys join the stored ones. Null removes a key."""


class SetEntry(Body):
    value: str | None = None
    """For a Connection, Airflow's URI or JSON. Left out, the value stays."""
    description: str | None = Field(None, max_length=5000)
    """Left out, the description stays."""
    fields: ConnectionFields | None = None
    """In place of a value: changes these fields of a Connection, and keeps the others."""
    is_new: bool = False
    """Refuses to replace an entry of that key."""

    def edit(self) -> Entry:
        if not (self.fields or self.is_new):
            return Entry(self.value, self.description)
        given = self.fields.model_dump(by_alias=True) if self.fields else {}
        fields = {name: value for name, value in given.items() if value is not None}
        return RelativeEdit(self.value, self.description, fields, self.is_new)


class EditedKeys(Body):
    keys: list[str] = Field(max_length=10_000)


class EditEntries(Body):
    entries: dict[str, SetEntry | None] = Field(max_length=10_000)
    """By key. Null deletes."""

    def edits(self) -> Edits:
        return {key: each.edit() if each else None for key, each in self.entries.items()}
