"""Listing and editing Variables and Connections. No answer holds a secret's value."""

from fastapi import APIRouter

from kubedag.resources.access import Refusal
from kubedag.resources.entries import Entry, EntryStore, check_rival, edited, shown, written_keys
from kubedag.store import reads
from kubedag.web.bodies import EditedKeys, EditEntries
from kubedag.web.models.settings import Entries
from kubedag.web.request_context import CurrentRequest, Namespace, RequestContext
from kubedag.web.routes import NAMESPACE
from kubedag.web.routes.audit import record

router = APIRouter()


@router.get(NAMESPACE + "/entries/{store}")
async def list_entries(context: CurrentRequest, namespace: Namespace, store: EntryStore) -> Entries:
    await context.need_right(store.right("get", namespace))
    may_edit = await context.host.allows(context.who, store.right("patch", namespace))
    note = None
    if store is EntryStore.TASK_VARIABLES:
        entries = await _set_by_tasks(context, namespace)
    else:
        entries = await context.host.read_entries(context.who, namespace, store)
        note = await context.host.why_cannot_write_as(context.who) if may_edit else None
    return Entries.model_validate({"entries": shown(store, entries), "may_edit": may_edit and not note, "note": note})


@router.patch(NAMESPACE + "/entries/{store}", status_code=204)
async def edit_entries(
    context: CurrentRequest, namespace: Namespace, store: EntryStore, body: EditEntries, moving: bool = False
) -> None:
    """A Variable is either plain or secret. With `moving` it may be both, until the caller deletes the old one."""
    await context.need_right(store.right("patch", namespace))
    edits = body.edits()
    if not moving and (keys := written_keys(edits)):
        for rival in store.rivals:
            check_rival(rival, keys, await _visible_keys(context, namespace, rival))
    if store is EntryStore.TASK_VARIABLES:
        result = edited(store, await _set_by_tasks(context, namespace), edits)
        for key in edits:
            if entry := result.get(key):
                await context.engine.set_variable(namespace, key, entry.value or "", entry.description)
            else:
                await context.engine.delete_variable(namespace, key)
    else:
        await context.host.edit_entries(context.who, namespace, store, edits)
    context.site.changes.touch(namespace)
    _record_edit(context, namespace, store, list(edits))


@router.post(NAMESPACE + "/entries/{store}/edits", status_code=204)
async def report_edit(context: CurrentRequest, namespace: Namespace, store: EntryStore, body: EditedKeys) -> None:
    """For the audit, from a client that has written to Kubernetes itself."""
    await context.need_right(store.right("patch", namespace))
    _record_edit(context, namespace, store, body.keys)


def _record_edit(context: RequestContext, namespace: str, store: EntryStore, keys: list[str]) -> None:
    record(context, f"edit {store}", namespace, keys=[key[:250] for key in keys[:20]], more=len(keys[20:]) or None)


async def _visible_keys(context: RequestContext, namespace: str, store: EntryStore) -> list[str]:
    """A refusal must not tell of keys that the caller may not list."""
    if not await context.host.allows(context.who, store.right("get", namespace)):
        return []
    if store is EntryStore.TASK_VARIABLES:
        return list(await _set_by_tasks(context, namespace))
    try:
        return list(await context.host.read_entries(context.who, namespace, store))
    except Refusal as refusal:
        if refusal.status != 403:
            raise
        return []


async def _set_by_tasks(context: RequestContext, namespace: str) -> dict[str, Entry]:
    rows = await context.read(lambda sql: reads.task_variables(sql, namespace))
    return {row.key: Entry(row.value, row.description) for row in rows}
