"""Carries out what a repair's plan resets, and moves the run to another version of its Dag where that is asked for."""

from dataclasses import dataclass, replace

from kubedag.core.repairs import ClearRequest, Plan, abandoned_setups, plan_clear
from kubedag.core.signals import fixed_parts
from kubedag.core.snapshot import WHOLE, Instance, Snapshot, keys, union
from kubedag.core.states import FINISHED, TaskState
from kubedag.engine.attempts.group_params import forget_values
from kubedag.engine.runs.code import CodePins
from kubedag.engine.runs.expansion import Expansion
from kubedag.engine.runs.halting import Halting
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.engine.state.transitions import RunTransitions, TaskTransitions
from kubedag.engine.state.versions import Version
from kubedag.resources.check_graph import for_each_parts
from kubedag.store import deletions
from kubedag.store.journal import Journal

_CLEARED = "Cleared"


def snapshot_under(run: Run, version: Version) -> Snapshot:
    """The run as it would stand on that version."""
    fresh = _fresh(run, version)
    tasks = {
        task_id: {WHOLE: Instance()} if task_id in fresh else run.tasks[task_id].snapshot() for task_id in version.tasks
    }
    for members in version.graph.members.values():
        if kept := next((task_id for task_id in members if task_id not in fresh), None):
            tasks |= {task_id: dict.fromkeys(tasks[kept], Instance()) for task_id in members if task_id in fresh}
    return Snapshot(version.graph, tasks)


def plan_under(run: Run, version: Version, snapshot: Snapshot, request: ClearRequest) -> Plan:
    """A clear, which may also move the run to another version. `snapshot` is under that one."""
    if version.hash == run.version:
        return plan_clear(snapshot, request)
    old, fresh = run.pinned, _fresh(run, version)
    edited = {
        each for each in version.graph.mappings.keys() - fresh if _items_of(version, each) != _items_of(old, each)
    }
    plan = plan_clear(snapshot, replace(request, fresh=fresh, with_new_items=edited))
    if not run.tasks or old.problem:
        return plan
    # A teardown that is still to come is lost if the new version no longer pairs it with its setup.
    before = run.snapshot()
    parted = (
        setup
        for setup, ends in old.graph.teardowns_of.items()
        if ends and (setup in fresh or not version.graph.teardowns_of.get(setup))
    )
    return replace(plan, abandoned_setups=union(plan.abandoned_setups, abandoned_setups(before, before.all_of(parted))))


def _items_of(version: Version, task_id: str) -> object:
    """All of the manifest that its items depend on. A template may read the params."""
    task = version.tasks[task_id]
    has_template = any(isinstance(part, str) for part, _ in for_each_parts(task.for_each, ()))
    groups = version.spec.outline.by_id[task_id].used_groups
    given = [(group.params, group.given, group.used and group.used.params) for group in groups]
    return task.for_each, has_template and (version.spec.params | task.params, given)


def _fresh(run: Run, version: Version) -> set[str]:
    """The tasks that would begin afresh on that version."""
    return {task_id for task_id in version.tasks if not _is_kept(run, version, task_id)}


def _is_kept(run: Run, version: Version, task_id: str) -> bool:
    """Instances cannot change the forEach that they belong to, and what is under way cannot change its kind."""
    whole = run.tasks.get(task_id)
    if whole is None or version.hash == run.version:
        return whole is not None
    old, new = (each.graph.mappings.get(task_id) for each in (run.pinned, version))
    if (old and old.unit) != (new and new.unit):
        return False
    return not run.pinned.problem and (whole.state in FINISHED or whole.spec.kind == version.tasks[task_id].kind)


@dataclass(eq=False, repr=False)
class Resets:
    journal: Journal
    runs: RunTransitions
    tasks: TaskTransitions
    halting: Halting
    code: CodePins
    expansion: Expansion

    def apply(self, run: Run, version: Version, plan: Plan, takes_new_code: bool) -> None:
        run.flow = None
        run.failed_installs.clear()
        self._forget_early_signals(run, plan)
        if version.hash != run.version:
            self._move_to(run, version)
        if takes_new_code:
            self.code.refresh(run)
            run.dag_commit = run.parent.commit
        self.runs.add_missing_tasks(run)
        self._give_items_to_new_members(run)
        for task_id, indexes in plan.reset.items():
            whole = run.tasks[task_id]
            if task_id in plan.collapsed or WHOLE in indexes:
                self._reset_whole(whole)
                continue
            for index in indexes:
                self._reset(whole.instances[index])
            deletions.delete_xcoms(self.journal, run.id, task_id, indexes)
        if version.spec.task_groups:
            forget_values(run, plan.reset, self.journal)
        for key in keys(plan.ahead):
            run.at(key).is_ahead = True
            self.journal.save(run.at(key))

    def _forget_early_signals(self, run: Run, plan: Plan) -> None:
        """Those of a wait that has not begun, if it or any work before it is to be done again."""
        if run.pinned.spec.signals and plan.reset:
            redone = {*plan.reset, *run.pinned.graph.descendants(plan.reset.keys() & run.pinned.tasks.keys())}
            taken = {task.signal for task in run.instances() if task.signal}
            for task_id in redone & run.pinned.spec.signals.keys():
                deletions.delete_signals(
                    self.journal, run.id, *fixed_parts(run.pinned.spec.signals[task_id]), but=taken
                )

    def _move_to(self, run: Run, version: Version) -> None:
        for task_id, whole in list(run.tasks.items()):
            if task_id not in version.tasks or not _is_kept(run, version, task_id):
                self._reset_whole(whole)
            if task_id in version.tasks:
                for task in [whole, *whole.instances]:
                    task.spec = version.tasks[task_id]
            else:
                run.last_attempts[task_id] = whole.attempt
                del run.tasks[task_id]
                self.journal.forget(whole)
                deletions.delete_task(self.journal, run.id, task_id)
        run.pinned = version

    def _give_items_to_new_members(self, run: Run) -> None:
        """A task that the new version adds to a group joins the items that the group has."""
        for members in run.pinned.graph.members.values():
            wholes = [run.tasks[task_id] for task_id in members]
            expanded = [whole.instances for whole in wholes if whole.instances]
            for whole in wholes if expanded else ():
                if not whole.instances:
                    model = min(expanded, key=lambda instances: not instances[0].item)
                    self.expansion.give_items(whole, [each.item for each in model])

    def _reset_whole(self, whole: TaskInstance) -> None:
        if whole.state == TaskState.NONE and not (whole.attempt or whole.instances):
            return
        for task in whole.instances:
            self._reset(task)
            self.journal.forget(task)
            whole.attempt, whole.tries = max(whole.attempt, task.attempt), max(whole.tries, task.tries)
        if whole.instances:
            deletions.delete_instances(self.journal, whole.run, whole.task_id)
        whole.instances, whole.width, whole.unfinished, whole.has_new_result = (), None, 0, False
        self._reset(whole)
        deletions.delete_xcoms(self.journal, whole.run, whole.task_id)

    def _reset(self, task: TaskInstance) -> None:
        self.halting.halt(task, _CLEARED)
        if task.signal:  # the answer was about work that may now come out differently
            deletions.delete_signals(self.journal, task.run, task.signal)
            task.signal = None
        self.tasks.reset(task)
