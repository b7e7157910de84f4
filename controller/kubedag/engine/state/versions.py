"""One version of a Dag, with what is worked out from it once for all of its runs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from kubedag.core.conf import DeclaredParams
from kubedag.core.graph import Graph
from kubedag.core.spec import graph_of
from kubedag.resources.dag import DagSpec
from kubedag.resources.kinds import Empty
from kubedag.resources.task import Task
from kubedag.resources.values import Json


class SystemTask(Task):
    """A task of one of the kinds that no manifest can ask for. Each holds the spec of its job."""

    git: Json | None = None
    sync: Json | None = None


@dataclass(eq=False)
class Version:
    hash: str
    spec: DagSpec
    problem: str | None = None  # why this only stands in for the version. It must never run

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
    def params(self) -> DeclaredParams:
        names = {*self.spec.params, *(name for task in self.tasks.values() for name in task.params)}
        return DeclaredParams(names, lambda key: key in self._keys_read)

    @cached_property
    def _keys_read(self) -> set[str]:
        """The words that follow `conf` or `params` in its templates and sources, as in conf.get('key')."""
        text = self.spec.model_dump_json(exclude_unset=True)
        return set(re.findall(r"""(?:conf|params)(?:\.get\(|\[|\.)[\\'" ]{0,4}([\w-]+)""", text))

    @cached_property
    def depends_on_past(self) -> bool:
        return any(task.depends_on_past for task in self.tasks.values())

    @cached_property
    def code_fetch(self) -> Task:
        """The task that brings a run its code from Git."""
        if not (self.spec.code and self.spec.code.git):
            return stand_in_task("code")
        fields = self.spec.defaults.model_dump(include={"pod_template"}, exclude_unset=True)
        fields |= {"id": "code", "git": self.spec.code.git.model_dump(exclude_none=True)}
        return SystemTask.model_validate(fields | {"retries": 2, "retryDelay": 5, "timeout": 600})


def stand_in_task(task_id: str) -> Task:
    return Task.model_construct(id=task_id, empty=Empty())
