"""The schema. Times are Unix seconds, and logical dates exact UTC date-times."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, false, text

from kubedag.store.types import Document, Instant, Words

metadata = MetaData()

# One row. `epoch` rises with each new leader, and fences the writes of the one before.
identity = Table(
    "identity",
    metadata,
    Column("id", Words, primary_key=True),
    Column("epoch", BigInteger, nullable=False),
    Column("last_run_id", BigInteger, nullable=False),
)

# Which life of a namespace the rows under its name belong to. See store.tenants.
tenants = Table(
    "tenants",
    metadata,
    Column("name", Words, primary_key=True),
    Column("uid", Words),
    Column("cluster", Words, nullable=False),
    Column("earlier", Words),
    Column("is_held", Boolean, nullable=False),
    Column("is_marked", Boolean, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("namespace", Words, primary_key=True),
    Column("dag", Words, primary_key=True),
    Column("hash", Words, primary_key=True),
    Column("spec", Document, nullable=False),
    Column("created_at", Double, nullable=False),
)

dags = Table(
    "dags",
    metadata,
    Column("namespace", Words, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("dag_id", Words, nullable=False),
    Column("version", Words),  # the latest valid one
    Column("is_present", Boolean, nullable=False),  # history outlives the resource
    Column("is_paused", Boolean, nullable=False),
    Column("problem_reason", Words),  # why it starts no runs
    Column("problem", Words),
    Column("summary", Document, nullable=False),  # description, tags, owner, schedule, timezone, tasks (a count)
    Column("created_at", Double, nullable=False),
    Column("cursor", Document),  # the times of the last scheduled run
    Column("next_run_at", Double),
    Column("next_logical_date", Instant),
    Column("backfilled_until", Instant),
    Column("updated_assets", Document, nullable=False),  # since its last asset-triggered run: their runs' times
    Column("forget_at", Double),  # when a deleted Dag's history goes
    Column("last_asset_event", BigInteger),  # its runs have had the events up to this id
    Column("auto_pause", Words),  # see core.states.AutoPause
    Column("last_success_at", Double),
)

runs = Table(
    "runs",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("namespace", Words, nullable=False),
    Column("dag", Words, nullable=False),
    Column("name", Words, nullable=False),  # of its DagRun. A user may use a name again after deleting its DagRun
    Column("uid", Words),  # of the DagRun, if a user made it
    Column("run_id", Words, nullable=False),  # as Airflow would name it
    Column("run_type", Words, nullable=False),
    Column("backfill", Words),  # the Backfill's UID
    Column("version", Words, nullable=False),
    Column("code", Document),  # {"archive": digest, "commit"} or {"path"}
    Column("archive", Words),  # that digest, which keeps the archive from being pruned
    Column("conf", Document, nullable=False),
    Column("extra", Document, nullable=False),  # more context for its tasks
    Column("logical_date", Instant, nullable=False),
    Column("data_interval_start", Instant, nullable=False),
    Column("data_interval_end", Instant, nullable=False),
    Column("run_after", Instant, nullable=False),
    Column("state", Words, nullable=False),
    Column("reason", Words, nullable=False),
    Column("message", Words, nullable=False),
    Column("counts", Document, nullable=False),  # tasks by finished state, and "total". Exact once the run has ended
    Column("is_open", Boolean, nullable=False),  # until its hooks have run and its pods have gone
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("has_dag_run", Boolean, nullable=False, server_default=false()),  # then one that is missing was deleted
    Column("source", Words),  # the DagSource that it reads, if it is no run of a user's Dag
    Column("parent_run", BigInteger),  # the run whose task triggered it
    Column("stop", Document),  # how it will end, from when it is told to stop until its teardowns have run
    Column("resumed_at", Double),  # when it last went on after a repair
    Column("idle", Double, nullable=False, server_default=text("0")),  # seconds since its start that it lay ended
    Column("workspace_until", Double),  # when the workspace that it has left goes
    Column("workspace_lost_at", Double),  # what its tasks wrote there before this is gone
    Column("dag_commit", Document),  # see resources.commits
    Index("runs_by_dag", "namespace", "dag", "id"),
    Index("runs_by_date", "namespace", "dag", "logical_date"),
    Index("runs_by_namespace", "namespace", "id"),
    Index("runs_by_name", "namespace", "name"),
    Column("late_at", Double),  # when the next of its Airflow deadlines comes
    Index("runs_by_lateness", "late_at"),
    Index("runs_by_openness", "is_open"),
    Index("runs_by_workspace", "workspace_until"),
)

# A task of `parent` triggered `child`. The row stays while either of them names the other.
run_links = Table(
    "run_links",
    metadata,
    Column("parent", BigInteger, primary_key=True),
    Column("child", BigInteger, primary_key=True),
    Column("parent_dag", Words, nullable=False),
    Column("parent_name", Words, nullable=False),
    Column("child_dag", Words, nullable=False),
    Column("child_name", Words, nullable=False),
    Column("task_id", Words),  # not known of those from before schema 0011
    Column("map_index", Integer, nullable=False),
    Index("run_links_by_child", "child"),
)

# A task has a row with map_index -1. With forEach that row sums up the rows 0 to width - 1.
# Hooks and the fetching of code are tasks too, each with its role.
tasks = Table(
    "tasks",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("task_id", Words, primary_key=True),
    Column("map_index", Integer, primary_key=True),
    Column("state", Words, nullable=False),
    Column("reason", Words, nullable=False),
    Column("message", Words, nullable=False),
    Column("attempt", Integer, nullable=False),  # the latest attempt's number: it never resets
    Column("tries", Integer, nullable=False),  # Airflow's try_number: pokes and free repeats do not count
    Column("failures", Integer, nullable=False),  # since it was last cleared
    Column("false_starts", Integer, nullable=False),
    Column("width", Integer),
    Column("detail", Document),  # context.item, the tasks that it `skips`, its `child` run, or a hook's action
    Column("ready_at", Double),
    Column("not_before", Double),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("role", Words, nullable=False, server_default="task"),
    Column("cause", Words, nullable=False, server_default="own"),  # who gave it its state
    Column("idle", Double, nullable=False, server_default=text("0")),  # with forEach: seconds in which no instance ran
    Column("is_cached", Boolean, nullable=False, server_default=false()),  # its result came from the cache
    Column("cache_note", Words),  # whose result that was, or why it had to run
    sqlite_with_rowid=False,
)

attempts = Table(
    "attempts",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("task_id", Words, primary_key=True),
    Column("map_index", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Words, nullable=False),  # and of its pod, unless that is shared
    Column("pod", Words),  # a shared one
    Column("try_number", Integer, nullable=False),
    Column("handle", Words),
    Column("stop_reason", Words),
    Column("verdict", Words),
    Column("reason", Words, nullable=False),
    Column("message", Words, nullable=False),
    Column("exit_code", Integer),
    Column("rendered", Words),  # the start of the command, after templates
    Column("is_log_saved", Boolean, nullable=False),
    Column("ready_at", Double, nullable=False),  # from here it waited for a slot
    Column("queued_at", Double, nullable=False),  # from here for its pod
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("cpu_seconds", Double),
    Column("peak_memory", BigInteger),  # in bytes
    sqlite_with_rowid=False,
)

xcoms = Table(
    "xcoms",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("task_id", Words, primary_key=True),
    Column("key", Words, primary_key=True),
    Column("map_index", Integer, primary_key=True),
    Column("value", LargeBinary, nullable=False),  # UTF-8 JSON
)

# They go with the run that made them. One from outside has the run 0, and no Dag or task.
asset_events = Table(
    "asset_events",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("id", BigInteger, primary_key=True),  # its time in microseconds
    Column("namespace", Words, nullable=False),
    Column("asset", Words, nullable=False),
    Column("dag_id", Words, nullable=False),
    Column("task_id", Words, nullable=False),
    Column("map_index", Integer, nullable=False),
    Column("detail", LargeBinary, nullable=False),  # UTF-8 JSON: see protocol.outlets
    Column("key", Words),  # a digest of the asset and its sender's key
    Index("asset_events_by_asset", "namespace", "asset", "id"),
    Index("asset_events_by_key", "namespace", "key"),
)

# What an instance keeps for its later tries. Unlike its XComs, this outlasts a retry and a clear.
task_stores = Table(
    "task_stores",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("task_id", Words, primary_key=True),
    Column("map_index", Integer, primary_key=True),
    Column("value", Words, nullable=False),
)

# See engine.commands.signals.
signals = Table(
    "signals",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("sender", Words, nullable=False),
    Column("is_rejection", Boolean, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# See store.actions.
actions = Table(
    "actions",
    metadata,
    Column("namespace", Words, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("actor", Words, nullable=False),
    Column("action", Words, nullable=False),
    Column("dag", Words),
    Column("run", BigInteger),
    Column("details", Document, nullable=False),
    Index("actions_by_dag", "namespace", "dag", "id"),
    Index("actions_by_run", "namespace", "run", "id"),
)

# See store.sessions.
sessions = Table(
    "sessions",
    metadata,
    Column("id", Words, primary_key=True),  # a hash of its cookie
    Column("owner", Words, nullable=False),  # a hash of the user's name
    Column("expires_at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

# See engine.attempts.cache.results.
cached_results = Table(
    "cached_results",
    metadata,
    Column("namespace", Words, primary_key=True),
    Column("id", Words, primary_key=True),
    Column("key", Words, nullable=False),
    Column("dag", Words, nullable=False),
    Column("task_id", Words, nullable=False),
    Column("map_index", Integer, nullable=False),
    Column("run_name", Words, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("used_at", Double, nullable=False),
    Column("size", Integer, nullable=False),  # about that of the row
    Column("outputs", Words, nullable=False),  # their digest, if it has any
    Column("trace", Words, nullable=False),
    Column("facts", Document, nullable=False),  # to tell what has changed
    Column("result", LargeBinary, nullable=False),  # its XComs, as a result file
    Index("cached_results_by_key", "namespace", "key"),
    Index("cached_results_by_task", "namespace", "dag", "task_id", "map_index", "used_at"),
)

# A chunk with a `gap` has lost its data, and also speaks for what lies between it and the chunk before.
log_chunks = Table(
    "log_chunks",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("attempt", Words, primary_key=True),  # its name
    Column("start", BigInteger, primary_key=True),
    Column("size", Integer, nullable=False),
    Column("cursor", Words, nullable=False),
    Column("url", Words),
    Column("data", LargeBinary),  # gzip, here or at the URL
    Column("gap", Words),  # the reason
)

# Objects whose rows have gone, until the object store has deleted them.
discarded_objects = Table("discarded_objects", metadata, Column("url", Words, primary_key=True))

variables = Table(
    "variables",
    metadata,
    Column("namespace", Words, primary_key=True),
    Column("key", Words, primary_key=True),
    Column("value", Document, nullable=False),  # a string
    Column("description", Words),
    Column("updated_at", Double, nullable=False),
)

archives = Table(
    "archives",
    metadata,
    Column("namespace", Words, primary_key=True),
    Column("digest", Words, primary_key=True),
    Column("used_at", Double, nullable=False),
    Column("data", LargeBinary, nullable=False),  # tar.gz
)

backfills = Table(
    "backfills",
    metadata,
    Column("uid", Words, primary_key=True),
    Column("namespace", Words, nullable=False),
    Column("name", Words, nullable=False),
    Column("dag", Words, nullable=False),
    Column("cursor", Instant),
    Column("succeeded", Integer, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("kept", Integer, nullable=False),  # runs that existed and were left alone
    Column("is_finished", Boolean, nullable=False),
)

# One stored copy of a folder. See protocol.blobs for what it holds, and store.places for where.
blobs = Table(
    "blobs",
    metadata,
    Column("key", Words, primary_key=True),
    Column("namespace", Words, nullable=False),
    Column("digest", Words),  # once it is whole. Of several copies the newest counts
    Column("place", Words, nullable=False),
    Column("size", BigInteger, nullable=False),  # with its index
    Column("index_size", Integer, nullable=False),
    Column("files", Integer, nullable=False),
    Column("attempt", Words, nullable=False),  # the one that uploaded it
    Column("created_at", Double, nullable=False),
    Column("used_at", Double, nullable=False),
    Column("discarded_at", Double),  # the row stays until its data is deleted
    Index("blobs_by_digest", "namespace", "digest"),
    Index("blobs_by_discarding", "discarded_at"),
)

# The data of blobs, where there is neither a volume nor an object store.
blob_chunks = Table(
    "blob_chunks",
    metadata,
    Column("key", Words, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# What keeps a blob, beside `outputs`.
blob_holds = Table(
    "blob_holds",
    metadata,
    Column("namespace", Words, primary_key=True),
    Column("owner", Words, primary_key=True),
    Column("digest", Words, nullable=False),
    Column("run", BigInteger),  # it goes with this run
    Column("until", Double),
    Index("blob_holds_by_digest", "namespace", "digest"),
    Index("blob_holds_by_run", "run"),
)

# The row outlasts a blob that gave way, and so tells expired outputs from none.
outputs = Table(
    "outputs",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("task_id", Words, primary_key=True),
    Column("map_index", Integer, primary_key=True),
    Column("digest", Words, nullable=False),
    Index("outputs_by_digest", "digest"),
)
