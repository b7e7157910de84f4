"""Gives the waits of `kubedag run` the answers that came with the command."""

from collections.abc import Collection, Iterable, Mapping

from kubedag.core.signals import asker_of, may_become
from kubedag.engine.engine import Engine
from kubedag.engine.errors import Conflict
from kubedag.messages import CliError
from kubedag.resources.dag import DagSpec
from kubedag.resources.hints import closest, did_you_mean


def check_names(specs: Collection[DagSpec], names: Iterable[str]) -> None:
    written = {signal for spec in specs for signal in spec.signals.values()}
    askers = {task_id for spec in specs for task_id in spec.askers}
    for name in names:
        if asker_of(name) not in askers and not any(may_become(each, name) for each in written):
            raise CliError(f'--signal: no task waits for "{name}"{did_you_mean(closest(name, written | askers))}')


async def answer_waits(engine: Engine, namespaces: Iterable[str], answers: Mapping[str, object]) -> None:
    for task in [task for namespace in namespaces for task in engine.waiting_for_signals(namespace)]:
        # A mapped task's id answers all of its items.
        name = task.task_id if task.question and task.signal not in answers else task.signal
        if task.signal and name and name in answers:
            try:
                await engine.signal(task.run, task.signal, "kubedag run", answers[name])
            except Conflict as error:
                if error.reason == "InvalidSpec":  # any other says that the wait has ended meanwhile
                    raise CliError(f"--signal {name}: {error}") from None
