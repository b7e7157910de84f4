"""Listing and editing Variables and Connections. No answer holds a secret's value."""

from fastapi import APIRouter

from kubedag.resources.entries import Entry, Shelf, edited, shown
from kubedag.store import reads
from kubedag.web.bodies import EditEntries
from kubedag.web.models import Entries
from kubedag.web.routes import NAMESPACE
from kubedag.web.routes.actions import record
from kubedag.web.visit import Namespace, Visit, Visiting

router = APIRouter()


@router.get(NAMESPACE + "/entries/{shelf}")
async def list_entries(visit: Visiting, namespace: Namespace, shelf: Shelf) -> Entries:
    await visit.need_right(shelf.right("get", namespace))
    may_edit = await visit.host.allows(visit.who, shelf.right("patch", namespace))
    if shelf is Shelf.TASK_VARIABLES:
        entries = await _set_by_tasks(visit, namespace)
    else:
        entries = await visit.host.read_entries(visit.who, namespace, shelf)
        may_edit = may_edit and visit.host.can_write_as(visit.who)
    return Entries.model_validate({"entries": shown(shelf, entries), "may_edit": may_edit})


@router.patch(NAMESPACE + "/entries/{shelf}", status_code=204)
async def edit_entries(visit: Visiting, namespace: Namespace, shelf: Shelf, body: EditEntries) -> None:
    await visit.need_right(shelf.right("patch", namespace))
    edits = body.edits()
    if shelf is Shelf.TASK_VARIABLES:
        result = edited(shelf, await _set_by_tasks(visit, namespace), edits)
        for key in edits:
            if entry := result.get(key):
                await visit.engine.set_variable(namespace, key, entry.value or "", entry.description)
            else:
                await visit.engine.delete_variable(namespace, key)
    else:
        await visit.host.edit_entries(visit.who, namespace, shelf, edits)
    visit.site.changes.touch(namespace)
    record(visit, f"edit {shelf}", namespace, keys=list(edits)[:20])


async def _set_by_tasks(visit: Visit, namespace: str) -> dict[str, Entry]:
    rows = await visit.read(lambda sql: reads.task_variables(sql, namespace))
    return {row.key: Entry(row.value, row.description) for row in rows}
