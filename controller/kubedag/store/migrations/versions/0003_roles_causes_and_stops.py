"""A task's role and who gave it its state, a run's stop, parent and workspace, and the time that either lay idle."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_STOPS = "'Cancelled', 'RunTimeout', 'CodeUnavailable', 'Stuck', 'Unreadable', 'Unstorable'"
# Marking a run gave the tasks that it skipped the run's own message.
_STOPPED = f"(reason IN ({_STOPS}) OR (reason = 'Marked' AND state = 'skipped' AND message != 'marked as skipped'))"
_ENDED = "state IN ('success', 'failed', 'skipped', 'upstream_failed')"


def upgrade() -> None:
    for column in (
        sa.Column("source", sa.Text()),
        sa.Column("parent_run", sa.BigInteger()),
        sa.Column("stop", sa.Text()),
        sa.Column("resumed_at", sa.Double()),
        sa.Column("idle", sa.Double(), nullable=False, server_default=sa.text("0")),
        sa.Column("workspace_until", sa.Double()),
        sa.Column("workspace_lost_at", sa.Double()),
    ):
        op.add_column("runs", column)
    op.create_index("runs_by_workspace", "runs", ["workspace_until"])
    op.add_column("tasks", sa.Column("role", sa.Text(), nullable=False, server_default="task"))
    op.add_column("tasks", sa.Column("cause", sa.Text(), nullable=False, server_default="own"))
    op.add_column("tasks", sa.Column("idle", sa.Double(), nullable=False, server_default=sa.text("0")))

    _update("runs SET source = substr(dag, 8) WHERE dag LIKE :pattern", "source:%")
    _update("tasks SET role = 'hook' WHERE task_id LIKE :pattern", "%:%")
    _update("tasks SET role = 'code' WHERE task_id LIKE :pattern", ":code:%")
    _update("tasks SET role = 'sync' WHERE run IN (SELECT id FROM runs WHERE dag LIKE :pattern)", "source:%")
    never_ran = "state = 'upstream_failed' OR reason = 'NoItems' OR (reason = '' AND started_at IS NULL)"
    op.execute(f"UPDATE tasks SET cause = 'rule' WHERE state IN ('skipped', 'upstream_failed') AND ({never_ran})")
    op.execute(f"UPDATE tasks SET cause = 'mark' WHERE {_ENDED} AND reason = 'Marked'")
    op.execute(f"UPDATE tasks SET cause = 'stop' WHERE {_ENDED} AND {_STOPPED}")
    _date_asset_updates()


def _date_asset_updates() -> None:
    """An update had only its time. It now has the dates of the run that made it, for which that time stands in."""
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT namespace, name, updated_assets FROM dags WHERE updated_assets != '{}'"))
    fields = ("logical_date", "data_interval_start", "data_interval_end", "run_after")
    for namespace, name, stored in rows.all():
        try:
            times = {asset: datetime.fromtimestamp(at, UTC).isoformat() for asset, at in json.loads(stored).items()}
        except (ValueError, TypeError, AttributeError):  # one damaged row must not stop the upgrade
            continue
        updates = {asset: dict.fromkeys(fields, at) for asset, at in times.items()}
        statement = sa.text("UPDATE dags SET updated_assets = :updates WHERE namespace = :namespace AND name = :name")
        connection.execute(statement, {"updates": json.dumps(updates), "namespace": namespace, "name": name})


def _update(statement: str, pattern: str) -> None:
    op.execute(sa.text(f"UPDATE {statement}").bindparams(pattern=pattern))
