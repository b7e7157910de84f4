"""Turns a forEach task into one instance for each item."""

import contextlib
import itertools
import json
import math
from functools import partial
from typing import Any

import orjson

from kubedag.core.states import TaskState
from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import Refused
from kubedag.engine.room import MAX_LOAD
from kubedag.engine.state.records import TaskInstance
from kubedag.resources.task import MAX_WIDTH, ForEach
from kubedag.store import xcoms

MAX_ITEM_BYTES = 64 << 20


class Expansion(Part):
    async def expand(self, whole: TaskInstance) -> None:
        async with self.engine.room.turn_to_expand(whole):
            # The XComs that it reads are then in the store, and so are the instances of the forEach before it.
            await self.journal.committed()
            await self._expand(whole)

    async def _expand(self, whole: TaskInstance) -> None:
        run, tasks = whole.parent, self.engine.tasks
        assert whole.spec.for_each is not None
        items = await self._items(whole, whole.spec.for_each)
        if not items:
            whole.width = 0
            tasks.finish(whole, TaskState.SKIPPED, "NoItems", "forEach has no items")
            return
        if not self.engine.room.grow(run, whole.spec, len(items), _checked_size(items)):
            raise Refused(
                "TooManyItems", f"forEach would take the run past its limit of {MAX_LOAD:,} tasks. Batch them"
            )
        # Attempt numbers go on from those of any instances that a clear has removed.
        whole.instances = [
            TaskInstance(run, whole.spec, whole.task_id, index, attempt=whole.attempt, tries=whole.tries - 1)
            for index in range(len(items))
        ]
        whole.state, whole.started_at = TaskState.RUNNING, self.now()
        whole.width = whole.unfinished = len(items)
        self.services.save_task(whole)
        if run.flow:
            run.flow.expand(whole.task_id, len(items))
        for instance, item in zip(whole.instances, items, strict=True):
            if whole.kind != "airflow":  # Airflow resolves its own arguments
                instance.note(context={"item": item})
            tasks.schedule(instance)
        for instance in list(whole.instances):
            tasks.advance(instance)

    async def _items(self, task: TaskInstance, source: ForEach) -> list[Any]:
        if isinstance(source, list):
            return source
        if isinstance(source, str):
            jobs = self.engine.jobs
            value = await self.services.renderer.evaluate(source, jobs.context(task), partial(jobs.look_up, task))
            return _as_items(value, "the template")
        if source.task:
            return await self._pull(task, source.task, source.key)
        parts: list[list[Any]] = []
        size = 0
        for part in source.product or source.zip or source.concat or ():
            parts.append(await self._items(task, part))
            size = _checked_size(parts[-1], size)
        if source.product:
            _check_width(math.prod(map(len, parts)))
            return list(map(list, itertools.product(*parts)))
        if source.zip:
            return list(map(list, zip(*parts, strict=False)))
        _check_width(sum(map(len, parts)))
        return list(itertools.chain(*parts))

    async def _pull(self, task: TaskInstance, task_id: str, key: str) -> list[Any]:
        try:
            text = await self.services.read_for(
                task.parent.namespace, lambda sql: xcoms.pull(sql, task.run, task_id, key)
            )
            value = json.loads(text)  # orjson would round big integers
        except (LookupError, RecursionError) as error:
            raise Refused("BadItems", str(error)) from error
        upstream = task.parent.tasks.get(task_id)
        if value is None and upstream and upstream.state == TaskState.SKIPPED:
            return []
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


def _checked_size(items: list[Any], size: int = 0) -> int:
    for item in items:
        try:
            size += len(orjson.dumps({"context": {"item": item}}))
        except orjson.JSONEncodeError as error:
            raise Refused("BadItems", f"a forEach item cannot be stored: {error}") from error
        if size > MAX_ITEM_BYTES:
            raise Refused("BadItems", f"forEach items come to over {MAX_ITEM_BYTES >> 20} MiB. Pass references")
    return size
