"""Gathers what a run's answer says of where it came from, and of the runs that it triggered."""

from typing import Any

from sqlalchemy import Connection, Row

from kubedag.engine.state.records import FOR_HOOKS
from kubedag.resources.commits import commit_at
from kubedag.resources.dag import DagSpec
from kubedag.resources.values import Json
from kubedag.store import reads_origins
from kubedag.store.asset_events import Window

LISTED = 20


def origins_of(sql: Connection, run: Row[Any], spec: DagSpec) -> Json:
    return {
        "dag_commit": run.dag_commit or None,
        "code_commit": _commit_of_code(run.code or {}, spec),
        "parent": reads_origins.parent_of(sql, run.id),
        "children": reads_origins.children_of(sql, run.id, LISTED),
        "assets": _starting_assets(sql, run),
    }


def _commit_of_code(pin: Json, spec: DagSpec) -> Json | None:
    """A pin that is stale or only for hooks will be replaced, and may be of another repository than the spec's."""
    if not pin.get("commit") or pin.get("stale") or FOR_HOOKS in pin:
        return None
    return commit_at(pin["commit"], spec.code.git.url if spec.code and spec.code.git else None)


def _starting_assets(sql: Connection, run: Row[Any]) -> Json | None:
    if not (names := run.extra.get("triggering_assets")):
        return None
    after, until = run.extra.get("asset_events", (0, 0))  # one from before events were kept has none
    return {"names": names} | reads_origins.updates_in(sql, Window(run.namespace, names, after, until), LISTED)
