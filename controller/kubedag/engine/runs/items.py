"""Works out the items of a forEach, from its list, its template or its upstream XComs."""

import contextlib
import itertools
import json
import math
from dataclasses import dataclass
from typing import Any

import orjson

from kubedag.core.states import TaskState
from kubedag.engine.attempts.jobs import Jobs
from kubedag.engine.ports.runtime import Refused
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import TaskInstance
from kubedag.resources.task import MAX_WIDTH, ForEach
from kubedag.store import xcoms

MAX_ITEM_BYTES = 64 << 20


class SourceFailed(Exception):
    pass


@dataclass(eq=False, repr=False)
class ItemReader:
    reader: Reader
    jobs: Jobs

    async def read(self, task: TaskInstance, source: ForEach) -> list[Any]:
        """Raises Refused or SourceFailed."""
        if isinstance(source, list):
            return source
        if isinstance(source, str):
            return _as_items(await self.jobs.evaluate(task, source, "forEach"), "the template")
        if source.task:
            return await self._pull(task, source.task, source.key)
        parts: list[list[Any]] = []
        size = 0
        for part in source.product or source.zip or source.concat or ():
            parts.append(await self.read(task, part))
            size = checked_size(parts[-1], size)
        if source.product:
            _check_width(math.prod(map(len, parts)))
            return list(map(list, itertools.product(*parts)))
        if source.zip:
            if len(set(map(len, parts))) > 1 and not task.parent.pinned.spec.has_airflow_rules:
                lengths = ", ".join(str(len(part)) for part in parts[:10])
                raise Refused("BadItems", f"zip needs lists of one length, but they have {lengths} items")
            return list(map(list, zip(*parts, strict=False)))
        _check_width(sum(map(len, parts)))
        return list(itertools.chain(*parts))

    async def _pull(self, task: TaskInstance, task_id: str, key: str) -> list[Any]:
        run = task.parent
        keeps_positions = not run.pinned.spec.has_airflow_rules
        try:
            text = await self.reader.read_for(
                run.namespace, xcoms.pull, run.id, task_id, key, keeps_positions=keeps_positions
            )
            value = json.loads(text)  # orjson would round big integers
        except (LookupError, RecursionError) as error:
            raise Refused("BadItems", str(error)) from error
        upstream = run.tasks.get(task_id)
        if value is None and upstream and upstream.state != TaskState.SUCCESS:
            is_allowed = upstream.state == TaskState.FAILED and upstream.spec.allow_failure
            if upstream.state == TaskState.SKIPPED or is_allowed:
                return []
            raise SourceFailed(f'"{task_id}", which gives its items, has not succeeded')
        return _as_items(value, f'XCom "{key}" of task "{task_id}"')


def _as_items(value: Any, origin: str) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):  # a script can only print
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, list | dict):
        found = "missing" if value is None else f"{value!r:.60}"
        raise Refused("BadItems", f"forEach needs a list, but {origin} is {found}")
    _check_width(len(value))
    return list(map(list, value.items())) if isinstance(value, dict) else value


def _check_width(width: int) -> None:
    if width > MAX_WIDTH:
        raise Refused("TooManyItems", f"forEach has {width:,} items, over the limit of {MAX_WIDTH:,}. Batch them")


def checked_size(items: list[Any], size: int = 0) -> int:
    for item in items:
        try:
            size += len(orjson.dumps({"context": {"item": item}}))
        except orjson.JSONEncodeError as error:
            raise Refused("BadItems", f"a forEach item cannot be stored: {error}") from error
        if size > MAX_ITEM_BYTES:
            raise Refused("BadItems", f"forEach items come to over {MAX_ITEM_BYTES >> 20} MiB. Pass references")
    return size
