"""Sessions from OIDC, links between runs, the commit and the next deadline of a run, and the keys of asset events."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "run_links",
        sa.Column("parent", sa.BigInteger(), primary_key=True),
        sa.Column("child", sa.BigInteger(), primary_key=True),
        sa.Column("parent_dag", sa.Text(), nullable=False),
        sa.Column("parent_name", sa.Text(), nullable=False),
        sa.Column("child_dag", sa.Text(), nullable=False),
        sa.Column("child_name", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text()),
        sa.Column("map_index", sa.Integer(), nullable=False),
    )
    op.create_index("run_links_by_child", "run_links", ["child"])
    op.execute(
        "INSERT INTO run_links (parent, child, parent_dag, parent_name, child_dag, child_name, map_index)"
        " SELECT p.id, c.id, p.dag, p.name, c.dag, c.name, -1 FROM runs c JOIN runs p ON p.id = c.parent_run"
    )
    op.add_column("runs", sa.Column("dag_commit", sa.Text()))
    op.add_column("asset_events", sa.Column("key", sa.Text()))
    op.create_index("asset_events_by_key", "asset_events", ["namespace", "key"])
    op.add_column("runs", sa.Column("late_at", sa.Double()))
    op.create_index("runs_by_lateness", "runs", ["late_at"])
