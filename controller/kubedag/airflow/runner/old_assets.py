"""Airflow 2's dataset events, which go by URI, and take a text for a dataset."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from airflow.sdk import Asset, AssetAlias
from airflow.sdk.execution_time.context import OutletEventAccessor, OutletEventAccessors

from kubedag.airflow.library.asset_names import asset_names
from kubedag.airflow.runner.old_instances import as_stored
from kubedag.airflow.runner.old_runs import OldRun
from kubedag.airflow.runner.own import supervisor
from kubedag.protocol.job import Json


class DatasetEvent:
    def __init__(self, event: Json) -> None:
        vars(self).update(event, timestamp=as_stored(event["timestamp"]))
        self.dataset = SimpleNamespace(uri=event["asset"]["uri"], extra=event["asset"]["extra"])
        self.uri, self.source_aliases = self.dataset.uri, [SimpleNamespace(**each) for each in event["source_aliases"]]
        self._event = event

    @cached_property
    def source_dag_run(self) -> Any:
        dag_id, run_id = self._event["source_dag_id"], self._event["source_run_id"]
        return run_id and next(iter(OldRun.find(dag_id, run_id)), None)

    @cached_property
    def source_task_instance(self) -> Any:
        run, event = self.source_dag_run, self._event
        return run and run.get_task_instance(event["source_task_id"], map_index=event["source_map_index"])

    def __repr__(self) -> str:
        shown = ("id", "extra", "source_task_id", "source_dag_id", "source_run_id", "source_map_index")
        return f"DatasetEvent({', '.join(f'{name}={self._event[name]!r}' for name in shown)})"


def triggering_events() -> dict[str, list[DatasetEvent]]:
    by_uri = defaultdict(list)
    for event in map(DatasetEvent, supervisor().assets.triggering):
        by_uri[event.uri].append(event)
    return by_uri


class InletEvents(Mapping[Any, list[DatasetEvent]]):
    def __init__(self, inlets: list[Any]) -> None:
        self._inlets = inlets

    def __iter__(self) -> Iterator[Any]:
        return iter(self._inlets)

    def __len__(self) -> int:
        return len(self._inlets)

    def __getitem__(self, key: Any) -> list[DatasetEvent]:
        inlet = self._inlets[key] if isinstance(key, int) else _among(self._inlets, key)
        if inlet is None:
            raise KeyError(key)
        return list(map(DatasetEvent, supervisor().assets.history(asset_names(inlet)[0])))


class OutletEvents(OutletEventAccessors):
    def __init__(self, outlets: list[Any]) -> None:
        super().__init__()
        self._outlets = outlets

    def __getitem__(self, key: Any) -> Any:
        plain = super().__getitem__(_among(self._outlets, key) or _dataset(key))
        if not isinstance(plain, _OutletEvent):
            self._dict[plain.key] = _OutletEvent(key=plain.key)
        return self._dict[plain.key]


class _OutletEvent(OutletEventAccessor):
    def add(self, dataset: Any, extra: Json | None = None) -> None:
        super().add(_dataset(dataset), extra)


def _dataset(given: Any) -> Any:
    return Asset(given) if isinstance(given, str) else given


def _among(declared: list[Any], key: Any) -> Any:
    """A text is an alias's name or a URI."""
    if isinstance(key, str) and AssetAlias(key) in declared:
        return AssetAlias(key)
    names = set(asset_names(_dataset(key)))
    return next(
        (each for each in declared if isinstance(each, Asset | AssetAlias) and names & set(asset_names(each))), None
    )
