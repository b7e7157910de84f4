"""Starts a Dag's run once its assets have been updated."""

from dataclasses import dataclass, replace
from datetime import datetime

from kubedag.core.assets import spanning
from kubedag.core.names import digest
from kubedag.core.states import RunType
from kubedag.core.timetable import RunTimes
from kubedag.engine.runs.creation import RunFactory
from kubedag.engine.runs.outlets import Outlets
from kubedag.engine.scheduling.admission import Admission
from kubedag.engine.state.background import Background
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Dag
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.times import parse_times
from kubedag.engine.state.transitions import RunTransitions
from kubedag.engine.state.versions import Version
from kubedag.engine.state.views import Publisher
from kubedag.resources.values import Json
from kubedag.store import asset_events

Interval = tuple[datetime, datetime]


@dataclass(eq=False, repr=False)
class Assets:
    reader: Reader
    publisher: Publisher
    transitions: RunTransitions
    dirty: Dirty
    timers: Timers
    background: Background
    factory: RunFactory
    admission: Admission
    outlets: Outlets

    def start_if_due(self, dag: Dag, version: Version) -> None:
        if dag.is_reading_events or not self._is_due(dag, version):
            return
        if version.spec.follows_airflow_2:
            dag.is_reading_events = True
            self.background.spawn(self._start_with_history(dag, version), dag)
        else:
            self._start(dag, version, None)

    def _is_due(self, dag: Dag, version: Version) -> bool:
        return version.spec.is_started_by(_updated(dag, version)) and not dag.is_paused and self.admission.admits(dag)

    async def _start_with_history(self, dag: Dag, version: Version) -> None:
        """Airflow 2 also counts the events that came during a pause, or before the Dag did."""
        window = asset_events.Window(dag.namespace, version.spec.assets, dag.last_asset_event)
        try:
            interval = await self.reader.ask(asset_events.interval_of_sources, window)
        finally:
            dag.is_reading_events = False
        if dag.runnable is version and self._is_due(dag, version):
            self._start(dag, version, interval)
            self.publisher.save_dag(dag)
        self.dirty.dag(dag)

    def _start(self, dag: Dag, version: Version, earlier: Interval | None) -> None:
        spec, now, updated = version.spec, self.timers.moment(), _updated(dag, version)
        causes = [parse_times(times) for asset in updated if (times := dag.updated_assets[asset])]
        if spec.follows_airflow_2 and earlier:
            causes.append(RunTimes(now, *earlier, now))
        times = replace(spanning(causes or [RunTimes(now, now, now, now)]), run_after=now)
        after, until = dag.assets_read_until, self.outlets.next_id(dag.last_asset_event or 0)
        extra: Json = {"triggering_assets": updated}
        run_id = None
        if spec.follows_airflow_2:
            times, run_id = replace(times, logical_date=now), f"dataset_triggered__{now.isoformat()}"
        elif spec.has_airflow_rules:
            times, extra["is_undated"] = RunTimes(now, now, now, now), True
            run_id = f"asset_triggered__{now.isoformat()}_{digest(dag.name, until, size=8)}"
        extra["asset_events"] = [after, until]
        dag.updated_assets, dag.last_asset_event = {}, until
        run = self.factory.create(dag, version, RunType.ASSET_TRIGGERED, times, run_id=run_id, extra=extra)
        self.transitions.start(run)


def _updated(dag: Dag, version: Version) -> list[str]:
    return [asset for asset in version.spec.assets if asset in dag.updated_assets]
