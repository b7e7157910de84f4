"""Makes Dags, and writes a past for them straight into a database."""

import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from sqlalchemy import Boolean, Connection, Integer, Table, bindparam, insert, select, update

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


def write_links(connection: Connection, triggers: dict[str, list[str]], assets: dict[str, list[str]]) -> None:
    """Joins the runs of each day. `triggers` has each Dag's children, and `assets` the Dags that its asset starts."""
    runs = defaultdict(dict)
    for run in connection.execute(select(*tables.runs.c["id", "namespace", "dag", "name", "logical_date"])):
        runs[run.logical_date][run.dag] = run
    links, events, starts = [], [], []
    for date, of_day in runs.items():
        for dag, children in triggers.items():
            for index, child in enumerate(children):
                link = {"task_id": "task_0", "map_index": index}
                for end, run in ("parent", of_day[dag]), ("child", of_day[child]):
                    link |= {end: run.id, f"{end}_dag": run.dag, f"{end}_name": run.name}
                links.append(link)
        moment = int(date.timestamp() * 1e6)
        for dag, started in assets.items():
            source = {"run": of_day[dag].id, "namespace": of_day[dag].namespace, "dag_id": dag, "task_id": "task_0"}
            events.append(source | {"id": moment, "asset": f"of-{dag}", "map_index": -1, "detail": b"{}"})
            extra = {"triggering_assets": [f"of-{dag}"], "asset_events": [moment - 1, moment]}
            starts += [{"run": of_day[each].id, "extra": extra} for each in started]
    connection.execute(insert(tables.run_links), links)
    connection.execute(insert(tables.asset_events), events)
    connection.execute(update(tables.runs).filter_by(id=bindparam("run")), starts)


def write_actions(connection: Connection) -> None:
    """One for each run, by turns of the two kinds that a namespace keeps 50,000 of."""
    runs = connection.execute(select(*tables.runs.c["id", "namespace", "dag", "name"])).all()
    first = int(time.time() * 1e6) - len(runs)
    rows = [
        {"namespace": run.namespace, "id": first + n, "actor": "ann", "action": ("trigger", "clear")[n % 2]}
        | {"dag": run.dag, "run": run.id, "details": {"run": run.name}}
        for n, run in enumerate(runs)
    ]
    connection.execute(insert(tables.actions), rows)


def _blank(table: Table) -> dict:
    required = (column for column in table.c if not (column.nullable or column.server_default))
    return {
        column.name: False if isinstance(column.type, Boolean) else 0 if isinstance(column.type, Integer) else ""
        for column in required
    }
