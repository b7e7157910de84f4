"""Turns a task into what a runtime launches: its context, its rendered templates, and its pod's settings."""

import asyncio
import contextlib
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from kubedag.engine.attempts.context import context_of
from kubedag.engine.attempts.lookups import Lookups
from kubedag.engine.ports.runtime import Launch, Refused
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import TaskInstance
from kubedag.resources.values import Json
from kubedag.store.logs import read_log_tail
from kubedag.templates.dates import neighbouring_dates
from kubedag.templates.renderer import Renderer, TemplateError

LOG_TAIL = 2000
_RENDERED_KEPT = 4000
_LOG_PATIENCE = 30

_TITLE = "{{ dag.dag_id }}{% if task.task_id %}.{{ task.task_id }}{% endif %}: {{ state | default('notification') }}"
_BODY = """\
Dag: {{ dag.dag_id }}
{% if task.task_id %}Task: {{ task.task_id }} (try {{ ti.try_number }})
{% endif %}Date: {{ logical_date }}
Run: {{ run_name }}
{% if reason | default('') %}Reason: {{ reason }}{% if exception %}: {{ exception }}{% endif %}
{% endif %}{% if log_url.startswith('http') %}Log: {{ log_url }}
{% endif %}{% if log_tail | default('') %}
{{ log_tail }}{% endif %}"""


@dataclass
class Jobs:
    reader: Reader
    renderer: Renderer
    lookups: Lookups
    now: Callable[[], float]
    base_url: str

    async def prepare(self, task: TaskInstance, attempt: str) -> tuple[Launch, str]:
        """The launch, and the start of its command for people to read."""
        spec, run, kind, traits = task.spec, task.parent, task.spec.kind, task.spec.traits
        context = context_of(task, self.now(), self.base_url)
        if task.hook and task.hook.attempt:
            context["log_tail"] = await self._log_tail(task, task.hook.attempt)
        payload, templates = _payload(task)
        if kind == "operator" and spec.sensor:
            payload["pokeOnce"] = True
        env = [variable.model_dump(exclude_none=True) for variable in spec.env]
        if kind == "container" and _asks_for_rendering(spec.pod_template or {}):
            templates["podTemplate"] = spec.pod_template
        rendered = await self.render(task, {**templates, "env": env}, context, shell=["bash"])
        env = rendered.pop("env")
        payload |= {"script": rendered["bash"]} if kind == "bash" else rendered.get(kind, {})
        if kind == "container":
            await self._add_lists(task, payload)
        if kind == "python":
            context |= neighbouring_dates(context)
        gets_all = traits.is_from_airflow_file
        needs_result = spec.branch or spec.short_circuit or (spec.sensor is not None and traits.is_judged_by_result)
        code = (run.code or {}) if traits.uses_code else {}
        job = {
            "attempt": attempt,
            "kind": kind,
            "spec": payload,
            "context": context,
            "xcom": needs_result or (traits.collects_xcoms if spec.xcom is None else spec.xcom),
            "connections": None if gets_all else spec.connections,
            "secretVariables": None if gets_all else spec.secret_variables,
            "code": {key: code[key] for key in ("archive", "path") if key in code} or None,
        }
        launch = Launch(
            job,
            None if kind == "notify" else rendered.get("image", spec.image),
            env,
            spec.env_from,
            spec.resources.model_dump(exclude_defaults=True) if spec.resources else None,
            rendered.get("podTemplate", spec.pod_template),
            run.pinned.spec.workspace if traits.uses_code else None,
        )
        return launch, _command(kind, payload)[:_RENDERED_KEPT]

    async def render(
        self, task: TaskInstance, fields: Json, context: Json | None = None, shell: Collection[str] = ()
    ) -> Json:
        context = context or context_of(task, self.now(), self.base_url)
        try:
            return await self.renderer.render(fields, context, partial(self.lookups.for_template, task), shell)
        except TemplateError as error:
            raise Refused("TemplateError", str(error)) from error

    async def evaluate(self, task: TaskInstance, template: str, field: str) -> Any:
        context = context_of(task, self.now(), self.base_url)
        try:
            return await self.renderer.evaluate(template, context, partial(self.lookups.for_template, task), field)
        except TemplateError as error:
            raise Refused("TemplateError", str(error)) from error

    async def _add_lists(self, task: TaskInstance, container: Json) -> None:
        for name, field in (("command", "commandFrom"), ("args", "argsFrom")):
            if template := container.pop(field, None):
                words = await self.evaluate(task, template, field)
                if not isinstance(words, list) or not all(isinstance(word, str | int | float) for word in words):
                    raise Refused("TemplateError", f"{field} needs a list of texts, but it gave {words!r:.60}")
                container[name] = [*container.get(name, ()), *map(str, words)]

    async def _log_tail(self, task: TaskInstance, attempt: str) -> str:
        if live := task.parent.attempts.get(attempt):
            with contextlib.suppress(TimeoutError):  # an alert without the log is better than none
                await asyncio.wait_for(live.log_closed.wait(), _LOG_PATIENCE)
        tail = await self.reader.ask(read_log_tail, task.run, attempt, LOG_TAIL)
        return tail.decode(errors="replace").replace("\0", "")


def _asks_for_rendering(pod_template: Json) -> bool:
    """It has to ask, since annotations for other tools, such as Vault's agent, hold templates of their own."""
    annotations = (pod_template.get("metadata") or {}).get("annotations") or {}
    return annotations.get("kubedag.dev/render") == "true"


def _payload(task: TaskInstance) -> tuple[Json, Json]:
    """What the task's kind says, and the part of that which holds templates, under the kind's name."""
    kind = task.spec.kind
    if not task.spec.traits.is_in_manifests:
        return dict(getattr(task.spec, kind)), {}
    if kind == "bash":
        return {}, {kind: task.spec.bash}
    payload: Json = {name: value for name, value in getattr(task.spec, kind).model_dump().items() if value is not None}
    if task.spec.traits.runs_in_airflow:
        return payload, {}
    if kind == "notify":
        payload = {"title": _TITLE, "body": _BODY} | payload
    fixed = ("source", "callable", "connection", "commandFrom", "argsFrom")
    templates = {kind: {name: value for name, value in payload.items() if name not in fixed}}
    return payload, templates | ({"image": task.spec.image} if kind == "container" else {})


def _command(kind: str, payload: Json) -> str:
    if kind == "bash":
        return str(payload["script"])
    if kind == "container":
        return shlex.join(payload.get("command", []) + payload.get("args", []))
    shown = {name: value for name, value in payload.items() if name not in ("source", "options", "url") and value}
    return orjson.dumps(shown).decode() if shown else ""
