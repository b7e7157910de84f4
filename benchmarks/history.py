"""Makes Dags, and writes a past for them straight into a database."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Boolean, Connection, Integer, Table, insert, select, update

from kubedag.store import tables


def manifest(name: str, width: int, **spec: object) -> dict:
    """Layers of ten tasks, each after two of the layer before."""
    tasks = [
        {
            "id": f"task_{n}",
            "bash": "true",
            "upstream": [f"task_{n - 10}", f"task_{n // 10 * 10 - 1 - n % 9}"] * (n >= 10),
        }
        for n in range(width)
    ]
    for task in tasks:
        task["upstream"] = sorted(set(task["upstream"]))
    metadata = {"name": name}
    return {"apiVersion": "kubedag.dev/v1alpha1", "kind": "Dag", "metadata": metadata, "spec": {"tasks": tasks, **spec}}


def write_history(connection: Connection, runs_each: int) -> int:
    """Gives every Dag in the database that many runs, in turn as a scheduler would. Returns the count of task rows."""
    dags = connection.execute(select(tables.dags)).all()
    run_id, rows = connection.scalar(select(tables.identity.c.last_run_id)), 0
    run_blank, task_blank = _blank(tables.runs), _blank(tables.tasks)
    for day in range(runs_each):
        date = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day)
        dates = dict.fromkeys(("logical_date", "data_interval_start", "data_interval_end", "run_after"), date)
        times = {"started_at": date.timestamp(), "ended_at": date.timestamp() + 90.5}
        runs, tasks = [], []
        for dag in dags:
            run_id += 1
            width = dag.summary["tasks"]
            state = "failed" if run_id % 17 == 0 else "success"
            names = {"id": run_id, "namespace": dag.namespace, "dag": dag.name, "name": f"{dag.name}-{date:%Y%m%d}"}
            kind = {"run_id": f"manual__{date.isoformat()}", "run_type": "manual", "version": dag.version}
            rest = {"state": state, "counts": {state: width, "total": width}, "conf": {}, "extra": {}}
            runs.append(run_blank | names | kind | rest | dates | times | {"created_at": date.timestamp()})
            task = task_blank | times | {"run": run_id, "map_index": -1, "state": state}
            tasks += [task | {"task_id": f"task_{n}"} for n in range(width)]
        connection.execute(insert(tables.runs), runs)
        connection.execute(insert(tables.tasks), tasks)
        rows += len(tasks)
    connection.execute(update(tables.identity).values(last_run_id=run_id))
    return rows


def _blank(table: Table) -> dict:
    required = (column for column in table.c if not (column.nullable or column.server_default))
    return {
        column.name: False if isinstance(column.type, Boolean) else 0 if isinstance(column.type, Integer) else ""
        for column in required
    }
