"""What waits for a signal, and sending one."""

from typing import Annotated

from fastapi import APIRouter, Query

from kubedag.engine.state.records import TaskInstance
from kubedag.web.bodies import Signal
from kubedag.web.models.signals import Signalled, WaitingTask, WaitingTasks
from kubedag.web.request_context import CurrentRequest, DagName, Namespace, RunName
from kubedag.web.routes import NAMESPACE, RUN
from kubedag.web.routes.audit import record

router = APIRouter()

_LISTED = 500
_AUDITED_OPTIONS, _AUDITED_LENGTH = 20, 100


@router.get(NAMESPACE + "/waiting")
async def list_waiting(
    context: CurrentRequest,
    namespace: Namespace,
    dag: str | None = None,
    signal: str | None = None,
    run: Annotated[int | None, Query(description="Its `id`.")] = None,
    task: str | None = None,
    map_index: int | None = None,
) -> WaitingTasks:
    await context.need("list", "dagruns", namespace)

    def is_asked_for(each: TaskInstance) -> bool:
        is_in_place = dag in (None, each.parent.dag) and run in (None, each.run) and task in (None, each.task_id)
        return is_in_place and map_index in (None, each.map_index) and signal in (None, each.signal)

    found = sorted(
        filter(is_asked_for, context.engine.waiting_for_signals(namespace)), key=lambda it: it.started_at or 0
    )
    listed = found[:_LISTED]
    tasks = [WaitingTask.of(each) for each in listed]
    dags = {each.dag for each in tasks}
    may_answer = {name: await context.may("create", "dags/signal", namespace, name) for name in dags}
    for each, waiter in zip(tasks, listed, strict=True):
        each.may_answer = may_answer[each.dag] and context.engine.takes_answer_from(waiter, context.who.user)
    return WaitingTasks(total=len(found), tasks=tasks)


@router.post(RUN + "/signals")
async def send_signal(
    context: CurrentRequest, namespace: Namespace, dag: DagName, run: RunName, body: Signal
) -> Signalled:
    """The first answer stands. The same one may be sent again."""
    found = await context.run_of(await context.dag(namespace, dag, "create", "dags/signal"), run)
    receipt = await context.engine.signal(found.id, body.name, context.who.user, body.data, body.reject)
    if receipt.is_new:
        record(
            context,
            "reject" if receipt.is_rejection else "signal",
            namespace,
            dag=found.dag,
            run_number=found.id,
            run=found.name,
            signal=body.name,
            options=[each[:_AUDITED_LENGTH] for each in receipt.options[:_AUDITED_OPTIONS]] or None,
        )
    return Signalled(run=found.name, signal=body.name, is_early=receipt.is_early)
