"""Turns a task into what a runtime launches: its context, its rendered templates, and its pod's settings."""

import asyncio
import contextlib
import shlex
from collections.abc import Collection
from functools import partial
from typing import Any
from urllib.parse import quote

import orjson

from kubedag.engine.part import Part
from kubedag.engine.ports.runtime import Launch, Refused
from kubedag.engine.state.records import TaskInstance, iso_time
from kubedag.resources.values import Json
from kubedag.store.logs import read_log_tail
from kubedag.templates.dates import neighbouring_dates
from kubedag.templates.renderer import TemplateError

LOG_TAIL = 2000
_RENDERED_KEPT = 4000
_LOG_PATIENCE = 30
_AIRFLOW_KINDS = ("airflow", "operator")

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


class Jobs(Part):
    async def prepare(self, task: TaskInstance, attempt: str) -> tuple[Launch, str]:
        """The launch, and the start of its command for people to read."""
        spec, run, kind = task.spec, task.parent, task.kind
        context = self.context(task)
        if source := task.noted("attempt"):
            context["log_tail"] = await self._log_tail(task, source)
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
            await self._add_lists(task, payload, context)
        if kind == "python":
            context |= neighbouring_dates(context)
        gets_all = kind == "airflow"
        needs_result = spec.branch or spec.short_circuit or (spec.sensor is not None and kind in ("python", "operator"))
        job = {
            "attempt": attempt,
            "kind": kind,
            "spec": payload,
            "context": context,
            "xcom": needs_result or (kind != "container" if spec.xcom is None else spec.xcom),
            "connections": None if gets_all else spec.connections,
            "secretVariables": None if gets_all else spec.secret_variables,
            "code": self.engine.code.for_job(run) if kind not in ("notify", "git") else None,
        }
        launch = Launch(
            job,
            None if kind == "notify" else rendered.get("image", spec.image),
            env,
            spec.env_from,
            spec.resources.model_dump(exclude_defaults=True) if spec.resources else None,
            rendered.get("podTemplate", spec.pod_template),
            None if kind in ("notify", "git") else run.pinned.spec.workspace,
        )
        return launch, _command(kind, payload)[:_RENDERED_KEPT]

    async def render(self, task: TaskInstance, fields: Json, context: Json, shell: Collection[str] = ()) -> Json:
        try:
            return await self.services.renderer.render(fields, context, partial(self.look_up, task), shell)
        except TemplateError as error:
            raise Refused("TemplateError", str(error)) from error

    async def _add_lists(self, task: TaskInstance, container: Json, context: Json) -> None:
        for name, field in (("command", "commandFrom"), ("args", "argsFrom")):
            if template := container.pop(field, None):
                try:
                    words = await self.services.renderer.evaluate(template, context, partial(self.look_up, task), field)
                except TemplateError as error:
                    raise Refused("TemplateError", str(error)) from error
                if not isinstance(words, list) or not all(isinstance(word, str | int | float) for word in words):
                    raise Refused("TemplateError", f"{field} needs a list of texts, but it gave {words!r:.60}")
                container[name] = [*container.get(name, ()), *map(str, words)]

    async def look_up(self, task: TaskInstance, method: str, arguments: Json) -> Any:
        return await self.engine.calls.for_template(task, method, arguments)

    def context(self, task: TaskInstance) -> Json:
        run, spec = task.parent, task.parent.pinned.spec
        context = {
            "dag_id": spec.dag_id or run.dag,
            "task_id": task.task_id,
            "run_id": run.run_id,
            "run_type": run.run_type.value,
            "try_number": task.tries,
            "max_tries": task.tries - task.failures - 1 + task.spec.retries,
            "map_index": task.map_index,
            "timezone": spec.timezone,
            "schedule": spec.schedule,
            **run.times,
            "run_started_at": iso_time(run.started_at or run.created_at),
            "task_started_at": iso_time(task.started_at or self.now()),
            "params": spec.params | task.spec.params | run.conf,
            "conf": run.conf,
            "owner": spec.owner,
            "tags": spec.tags,
            "namespace": run.namespace,
            "run_name": run.name,
            "upstream": task.spec.upstream,
            **run.extra,
            **(task.noted("context") or {}),
        }
        path = f"/dags/{run.namespace}/{run.dag}/runs/{run.name}"
        if context["task_id"]:
            path += f"/tasks/{quote(context['task_id'], safe='')}"
            path += f"?map_index={context['map_index']}" if context["map_index"] >= 0 else ""
        return context | {"log_url": self.services.settings.base_url.rstrip("/") + path}

    async def _log_tail(self, task: TaskInstance, attempt: str) -> str:
        if live := task.parent.attempts.get(attempt):
            with contextlib.suppress(TimeoutError):  # an alert without the log is better than none
                await asyncio.wait_for(live.log.closed.wait(), _LOG_PATIENCE)
        tail = await self.services.ask(lambda sql: read_log_tail(sql, task.run, attempt, LOG_TAIL))
        return tail.decode(errors="replace").replace("\0", "")


def _asks_for_rendering(pod_template: Json) -> bool:
    """It has to ask, since annotations for other tools, such as Vault's agent, hold templates of their own."""
    annotations = (pod_template.get("metadata") or {}).get("annotations") or {}
    return annotations.get("kubedag.dev/render") == "true"


def _payload(task: TaskInstance) -> tuple[Json, Json]:
    """What the task's kind says, and the part of that which holds templates, under the kind's name."""
    kind = task.kind
    if given := task.noted("spec"):
        return dict(given), {}
    if kind == "bash":
        return {}, {kind: task.spec.bash}
    payload: Json = {name: value for name, value in getattr(task.spec, kind).model_dump().items() if value is not None}
    if kind in _AIRFLOW_KINDS:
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
