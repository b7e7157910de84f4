"""Marks only the failed instances of a task or a group. The engine marks either all of them or one."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, Row

from kubedag.core.states import TaskState
from kubedag.engine.commands.previews import Planned, Preview
from kubedag.resources.access import Refusal
from kubedag.resources.values import Json
from kubedag.store import reads_tasks
from kubedag.web.bodies import Mark
from kubedag.web.explanations import no_task
from kubedag.web.request_context import RequestContext

_MAX_SINGLE_MARKS = 100


async def mark_failed(context: RequestContext, run: Row[Any], task_id: str, body: Mark) -> Preview:
    def query(sql: Connection) -> list[Json]:
        """The instances that a plain mark would change. Allowed failures come first, or the run would end early."""
        version = context.version(sql, run).version
        outline = version.spec.outline
        if (entry := outline.find(task_id)) is None:
            raise no_task(run, task_id, outline.by_id)
        indexes = dict.fromkeys(outline.tasks_in(entry), -1 if body.map_index is None else body.map_index)
        found = reads_tasks.states_among(sql, run.id, indexes, set(TaskState) - {body.state})
        return sorted(found, key=lambda each: each["task_id"] not in version.graph.may_fail)

    async def mark(name: str, index: int | None, dry_run: bool) -> Preview:
        return await context.engine.mark(run.id, name, body.state, index, force=body.force, dry_run=dry_run)

    changing = await context.read(query)
    failed = [(each["task_id"], each["map_index"]) for each in changing if each["state"] == TaskState.FAILED]
    if failed and len(failed) == len(changing):
        return await mark(task_id, body.map_index, body.dry_run)
    if len(failed) > _MAX_SINGLE_MARKS:
        message = (
            f"{len(failed):,} instances have failed, and at most {_MAX_SINGLE_MARKS} are marked apart from the rest"
        )
        raise Refusal(422, "TooManyInstances", f"{message}. Mark the whole task, or clear the failed instances")
    previews = [await mark(*key, dry_run=True) for key in failed]  # so that a refusal comes before any change
    for key in () if body.dry_run else failed:
        await mark(*key, dry_run=False)
    return Preview(
        runs=_merged([each for preview in previews for each in preview.runs]),
        marked=_merged([each for preview in previews for each in preview.marked]),
    )


def _merged(planned: list[Planned]) -> list[Planned]:
    indexes: defaultdict[str, set[int]] = defaultdict(set)
    for each in planned:
        indexes[each.task_id].update(each.indexes or ())
    merged = {task_id: Planned(task_id, sorted(found), len(found)) for task_id, found in indexes.items()}
    return list((merged | {each.task_id: each for each in planned if each.indexes is None}).values())
