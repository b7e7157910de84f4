"""Assets' events: those that a task reports for its outlets, and those that it reads."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from airflow.sdk import Asset, AssetAlias
from airflow.sdk.api.datamodels._generated import AssetEventDagRunReference
from airflow.sdk.definitions.asset import BaseAsset
from airflow.sdk.execution_time import comms

from kubedag.agent.session import Session
from kubedag.airflow.library.asset_names import asset_names
from kubedag.protocol.job import Json
from kubedag.protocol.outlets import ALIAS, EVENTS_KEY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Assets:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.dag: Any = None

    def ValidateInletsAndOutlets(self, msg: Any) -> Any:
        return comms.InactiveAssetsResult(inactive_assets=[])

    def GetAssetByName(self, msg: Any) -> Any:
        name = getattr(msg, "name", None) or msg.uri
        latest = [] if name in self._defined else self.history(name, newest_first=True, limit=1)
        return comms.AssetResult(**latest[0]["asset"] if latest else self._describe(name))

    GetAssetByUri = GetAssetByName

    def GetAssetsByAlias(self, msg: Any) -> Any:
        """The SDK asks only to set up `asset_state_store`, which `compile` refuses."""
        return comms.AssetsByAliasResult(assets=[])

    def GetAssetEventByAsset(self, msg: Any) -> Any:
        return self._answer(msg.name or msg.uri, msg)

    def GetAssetEventByAssetAlias(self, msg: Any) -> Any:
        return self._answer(ALIAS + msg.alias_name, msg)

    def history(self, name: str, **where: Any) -> list[Json]:
        return self._events(assets=[name.rstrip("/")], **where)

    @cached_property
    def triggering(self) -> list[Json]:
        """The events that started the task's run."""
        if "asset_events" not in self._session.context:
            return []
        after, until = self._session.context["asset_events"]
        return self._events(after=after, until=until)

    def consumed(self) -> list[Any]:
        """The same, as Airflow 3 has them in its run: without those that its schedule names only by `Asset.ref`."""
        return [
            AssetEventDagRunReference(
                **{key: it for key, it in event.items() if key not in ("id", "asset")},
                asset={key: it for key, it in event["asset"].items() if key != "group"},
            )
            for event in self.triggering
            if event["asset"]["name"].rstrip("/") in self._scheduled
        ]

    def report(self, task: Any, accessors: Any) -> None:
        """Of a task that has succeeded."""
        events: dict[str, list[Json]] = {}
        for names, detail in self._reported(task, accessors):
            for name in names:
                events.setdefault(name, []).append(detail)
        if events:
            self._session.xcom_push(EVENTS_KEY, events)

    def _reported(self, task: Any, accessors: Any) -> Iterator[tuple[list[str], Json]]:
        through_aliases: list[tuple[Json, list[str]]] = []
        for outlet in task.outlets:
            if isinstance(outlet, AssetAlias):
                for event in accessors[outlet].asset_alias_events:
                    asset = _fields(event.dest_asset_key.to_asset()) | {"extra": event.dest_asset_extra}
                    detail = {"asset": asset, "extra": event.extra}
                    if not (same := [names for other, names in through_aliases if other == detail]):
                        through_aliases.append((detail, [outlet.name]))
                    elif outlet.name not in same[0]:
                        same[0].append(outlet.name)
            elif isinstance(outlet, BaseAsset):
                asset = _fields(outlet) if isinstance(outlet, Asset) else self._describe(asset_names(outlet)[0])
                yield asset_names(outlet), {"asset": asset, "extra": accessors[outlet].extra}
        for detail, aliases in through_aliases:
            names = asset_names(Asset(name=detail["asset"]["name"], uri=detail["asset"]["uri"]))
            yield [*names, *(ALIAS + name for name in aliases)], detail | {"aliases": aliases}

    def _answer(self, name: str, msg: Any) -> Any:
        after, until = (moment and max((moment - _EPOCH) // _MICROSECOND, 1) for moment in (msg.after, msg.before))
        events = self.history(
            name, after=after and after - 1, until=until, newest_first=not msg.ascending, limit=msg.limit
        )
        return comms.AssetEventsResult(asset_events=[event | {"created_dagruns": []} for event in events])

    def _events(self, **where: Any) -> list[Json]:
        """A task that has no Airflow in it, such as an empty one, says nothing of its events."""
        return [
            {
                "id": row["id"],
                "timestamp": _EPOCH + row["id"] * _MICROSECOND,
                "asset": row["detail"].get("asset") or self._describe(row["asset"]),
                "extra": _as_extra(row["detail"].get("extra")),
                "source_aliases": [{"name": name} for name in row["detail"].get("aliases", ())],
                **{f"source_{key}": row[key] for key in ("dag_id", "run_id", "task_id", "map_index")},
            }
            for row in self._session.api.call("asset_events", **where)
        ]

    def _describe(self, name: str) -> Json:
        return self._defined.get(name) or {"name": name, "uri": name, "group": "asset", "extra": {}}

    @cached_property
    def _defined(self) -> dict[str, Json]:
        """The assets that the task's own DAG spells out, under each of their names."""
        if self.dag is None:
            return {}
        found = [each for task in self.dag.tasks for each in (*task.inlets, *task.outlets)]
        return _by_name(found) | self._scheduled

    @cached_property
    def _scheduled(self) -> dict[str, Json]:
        found = [getattr(self.dag.timetable, "asset_condition", None)]
        for each in found:  # grows as it is read
            found += getattr(each, "objects", ())
        return _by_name(found)


def _as_extra(data: Any) -> Json:
    """Airflow's is a dict, and a webhook's body need not be one."""
    return data if isinstance(data, dict) else {} if data is None else {"data": data}


def _by_name(found: list[Any]) -> dict[str, Json]:
    return {name: _fields(each) for each in found if isinstance(each, Asset) for name in asset_names(each)}


def _fields(asset: Any) -> Json:
    return {"name": asset.name, "uri": asset.uri, "group": asset.group, "extra": asset.extra or {}}
