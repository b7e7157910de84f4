"""Records updates of assets as events, and notes them on the Dags that wait for them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from kubedag.core.assets import spanning
from kubedag.core.states import TaskState
from kubedag.engine.ports.runtime import Outcome, Verdict
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.times import iso_times, parse_times
from kubedag.protocol.outlets import ALIAS, EVENTS_KEY, MAX_EVENTS, MAX_EVENTS_BYTES
from kubedag.resources.values import Id, Json
from kubedag.store import tables
from kubedag.store.asset_events import NO_RUN
from kubedag.store.journal import Journal

Reported = dict[str, list[bytes]]  # by asset, each event's detail as JSON

_REPORT = TypeAdapter(dict[Id, Annotated[list[dict[str, Any]], Field(min_length=1)]])
_BARE = [b"{}"]


def take_report(outcome: Outcome) -> tuple[Outcome, Reported]:
    """Takes what a task says of its events out of its XComs. A report that cannot be kept fails the task."""
    xcoms = dict(outcome.xcoms)
    text = xcoms.pop(EVENTS_KEY)
    outcome = replace(outcome, xcoms=xcoms)
    try:
        return outcome, _parse(text)
    except ValueError as error:
        why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        message = f"the events of its outlets cannot be kept: {why}"
        return replace(outcome, verdict=Verdict.FAILED, reason="BadXCom", message=message, ended_cleanly=False), {}


def _parse(text: bytes) -> Reported:
    if len(text) > MAX_EVENTS_BYTES:
        raise ValueError(f"they come to over {MAX_EVENTS_BYTES >> 10:,} KiB. Put a reference to the data in `extra`")
    report = _REPORT.validate_json(text)
    if sum(map(len, report.values())) > MAX_EVENTS:
        raise ValueError(f"there are over {MAX_EVENTS:,}")
    return {
        asset: [json.dumps(each, separators=(",", ":"), allow_nan=False).encode() for each in events]
        for asset, events in report.items()
    }


@dataclass(eq=False, repr=False)
class Outlets:
    journal: Journal
    registry: Registry
    dirty: Dirty
    now: Callable[[], float]
    _last_id: int = 0

    def after_task(self, task: TaskInstance, reported: Reported | None = None) -> None:
        """With forEach, each instance updates the assets under Airflow's rules, and otherwise the task as a whole."""
        if not task.spec.outlets or task.state != TaskState.SUCCESS:
            return
        if task.instances if task.parent.pinned.spec.has_airflow_rules else task.map_index >= 0:
            return
        events = {asset: _BARE for asset in task.spec.outlets if not asset.startswith(ALIAS)}
        has_alias = any(asset.startswith(ALIAS) for asset in task.spec.outlets)
        events |= {asset: each for asset, each in (reported or {}).items() if has_alias or asset in events}
        run = task.parent
        source = {"run": run.id, "dag_id": run.pinned.spec.dag_id or run.dag, "key": None}
        source |= {"task_id": task.task_id, "map_index": task.map_index}
        for asset, details in events.items():
            self._record(run.namespace, asset, details, source, run.times)

    def from_outside(self, namespace: str, asset: str, detail: bytes, key: str | None) -> None:
        """The update has no dates, and so leaves those of other updates alone."""
        source = {"run": NO_RUN, "dag_id": "", "task_id": "", "map_index": -1, "key": key}
        self._record(namespace, asset, [detail], source, {})

    def next_id(self, at_least: int = 0) -> int:
        """Later than that of every event so far."""
        self._last_id = max(int(self.now() * 1_000_000), self._last_id + 1, at_least)
        return self._last_id

    def _record(self, namespace: str, asset: str, details: list[bytes], source: Json, times: Json) -> None:
        consumers = self.registry.consumers.get((namespace, asset), ())
        # The clock may have gone back over a restart, and no consumer may take a new event for one that it has had.
        unseen = max((dag.last_asset_event or 0 for dag in consumers), default=0) + 1
        for detail in details:
            own = {"id": self.next_id(unseen), "namespace": namespace, "asset": asset, "detail": detail}
            self.journal.put(tables.asset_events, source | own)
        for dag in (each for each in consumers if each.takes_asset_updates):
            causes = [parse_times(each) for each in (times, dag.updated_assets.get(asset)) if each]
            dag.updated_assets = dag.updated_assets | {asset: iso_times(spanning(causes)) if causes else {}}
            self.journal.save(dag)
            self.dirty.dag(dag)
