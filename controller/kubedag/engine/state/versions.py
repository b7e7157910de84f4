"""One version of a Dag, with what is worked out from it once for all of its runs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from kubedag.core.conf import DeclaredParams
from kubedag.core.dependencies import Reference, references_of
from kubedag.core.graph import Graph
from kubedag.core.spec import graph_of
from kubedag.core.task_dates import TaskDates, dates_of_dag, dates_of_tasks
from kubedag.resources.dag import DagSpec
from kubedag.resources.kinds import Empty
from kubedag.resources.task import Task
from kubedag.resources.values import Json
from kubedag.templates.renderer import is_template

_MET_BY_SUCCESS = (
    *("all_success", "all_done", "all_done_min_one_success", "all_done_setup_success"),
    *("none_failed", "none_failed_min_one_success", "none_skipped"),
)


class SystemTask(Task):
    """A task of one of the kinds that no manifest can ask for. Each holds the spec of its job."""

    git: Json | None = None
    sync: Json | None = None
    packages: Json | None = None
    airflow_packages: Json | None = None


@dataclass(eq=False)
class Version:
    hash: str
    spec: DagSpec
    problem: str | None = None  # why this only stands in for the version. It must never run
    size: int = 0  # see state.dag_sizes

    @classmethod
    def stand_in(cls, version: str, task_ids: Iterable[str], problem: str) -> Self:
        return cls(version, DagSpec.model_construct(tasks=list(map(stand_in_task, task_ids))), problem)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        return {task.id: task for task in self.spec.resolved_tasks}

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.spec)

    @cached_property
    def references(self) -> list[Reference]:
        return references_of(self.spec)

    @cached_property
    def params(self) -> DeclaredParams:
        """Those that a run's conf can override, which a TaskGroup's are not."""
        outside = (next(iter(entry.used_groups), entry.fields) for entry in self.spec.outline.task_entries)
        names = {*self.spec.params, *(name for owner in outside for name in owner.params)}
        names.update((self.spec.params_schema or {}).get("properties", ()))
        return DeclaredParams(names, lambda key: key == "event" or key in self._keys_read)  # a webhook's body

    @cached_property
    def _keys_read(self) -> set[str]:
        """The words that follow `conf` or `params` in its templates and sources, as in conf.get('key')."""
        text = self.spec.model_dump_json(exclude_unset=True)
        return set(re.findall(r"""(?:conf|params)(?:\.get\(|\[|\.)[\\'" ]{0,4}([\w-]+)""", text))

    @cached_property
    def depends_on_past(self) -> bool:
        return any(task.waits_for_past for task in self.tasks.values())

    @cached_property
    def task_dates(self) -> dict[str, TaskDates]:
        return dates_of_tasks(self.spec)

    @cached_property
    def dag_dates(self) -> TaskDates | None:
        return dates_of_dag(self.spec)

    @cached_property
    def likely(self) -> set[str]:
        """The tasks that start at once if all that is upstream succeeds."""
        return {task.id for task in self.tasks.values() if task.rule in _MET_BY_SUCCESS and not task.waits_for_past}

    @cached_property
    def unforeseeable(self) -> set[str]:
        """The tasks whose end does not follow from their start, or that may skip others."""
        return {
            task.id
            for task in self.tasks.values()
            if task.branch or task.short_circuit or task.sensor or task.traits.waits
        }

    @cached_property
    def early_tasks(self) -> set[str]:
        """The tasks whose pods may start before they are ready, as far as the Dag can tell."""
        # An Airflow task mounts all Connections and secret Variables, which a task with such rights could change.
        may_change_secrets = any(_has_kubernetes_token(task) for task in self.tasks.values())
        return {
            task.id
            for task in self.tasks.values()
            if task.upstream
            and task.traits.takes_turns
            and task.pod == "own"
            and task.xcom is not False
            and not (task.pool or task.id in self.graph.mappings or is_template(task.image or "") or task.pod_templates)
            and not task.cache  # a hit needs no pod
            and not (task.traits.is_from_airflow_file and may_change_secrets)
        }

    @cached_property
    def code_fetch(self) -> Task:
        """The task that brings a run its code from Git."""
        if not (self.spec.code and self.spec.code.git):
            return stand_in_task("code")
        fields = self.spec.defaults.model_dump(include={"pod_template"}, exclude_unset=True)
        fields |= {"id": "code", "git": self.spec.code.git.model_dump(exclude_none=True)}
        return SystemTask.model_validate(fields | {"retries": 2, "retryDelay": 5, "timeout": 600})


def _has_kubernetes_token(task: Task) -> bool:
    spec = (task.pod_template or {}).get("spec") or {}
    return bool(task.resource or spec.get("serviceAccountName") or spec.get("automountServiceAccountToken"))


def stand_in_task(task_id: str) -> Task:
    return Task.model_construct(id=task_id, empty=Empty())
