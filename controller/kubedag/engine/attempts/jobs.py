"""Turns a task into what a runtime launches: its context, its rendered templates, and its pod's settings."""

import asyncio
import contextlib
import json
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from kubedag.engine.attempts.context import context_of
from kubedag.engine.attempts.group_params import GroupParams, groups_used_by
from kubedag.engine.attempts.lookups import Lookups
from kubedag.engine.attempts.shapes import rendered_manifest, rendered_pod
from kubedag.engine.files.task_files import inputs_of
from kubedag.engine.ports.runtime import Launch, Refused
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import Dag, TaskInstance
from kubedag.memory.budget import Budget, Hold, need
from kubedag.memory.sizes import parsing_size
from kubedag.protocol.kinds import OWN_IMAGE, Kind
from kubedag.protocol.shebang import BadShebang, read_shebang
from kubedag.resources.task import Task
from kubedag.resources.values import Json
from kubedag.store import logs
from kubedag.store.objects import ObjectError
from kubedag.templates.dates import neighbouring_dates
from kubedag.templates.renderer import Renderer, TemplateError, is_template

T = TypeVar("T")

LOG_TAIL = 2000
# Small renders are in no budget, so their number is bounded. One Dag's cannot take all the places.
_AT_ONCE = 64
_AT_ONCE_FOR_DAG = 8
_RENDERED_KEPT = 4000
_LOG_PATIENCE = 30
# Airflow enforces its own timeout, counted from when it has loaded. Ours is for a task that ignores it.
_AIRFLOW_GRACE = 60
# These can be long, and no other kind's pod reads them.
_FOR_FUNCTIONS = ("description", "downstream")

_MAX_IMAGE_LENGTH = 1000
_REGISTRY = r"(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?"
_PATH_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?:{_REGISTRY}/)?{_PATH_PART}(?:/{_PATH_PART})*(?::\w[\w.-]{{0,127}})?(?:@[\w+.-]+:[0-9A-Fa-f]{{32,}})?",
    re.ASCII,
)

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


class _Turn:
    """One of a Dag's own places, and then one of the controller's."""

    def __init__(self, shared: asyncio.Semaphore) -> None:
        self._own = asyncio.Semaphore(_AT_ONCE_FOR_DAG)
        self._shared = shared

    async def __aenter__(self) -> None:
        await self._own.acquire()
        try:
            await self._shared.acquire()
        except BaseException:
            self._own.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._shared.release()
        self._own.release()


@dataclass(eq=False, repr=False)
class Jobs:
    reader: Reader
    budget: Budget
    renderer: Renderer
    lookups: Lookups
    group_params: GroupParams
    now: Callable[[], float]
    base_url: str
    _places: asyncio.Semaphore = field(default_factory=partial(asyncio.Semaphore, _AT_ONCE))
    _turns: "WeakValueDictionary[Dag, _Turn]" = field(default_factory=WeakValueDictionary)
    _last_turn: _Turn | None = None  # kept alive, or it would be made again for each task that does not wait

    async def within_budget(self, task: TaskInstance, work: Callable[[], Awaitable[T]]) -> tuple[T, Hold]:
        """Runs work that calls `prepare` or `evaluate`."""
        dag = task.parent.parent
        turn = self._last_turn = self._turns.get(dag) or self._turns.setdefault(dag, _Turn(self._places))
        return await self.budget.run(dag.namespace, task, work, turn)

    @contextlib.asynccontextmanager
    async def rendered(self, task: TaskInstance, fields: Json) -> AsyncIterator[Json]:
        """`fields` has the shape of a task. The block must not wait long, since it may hold a part of the budget."""

        async def render() -> Json:
            return await self._render(task, fields, await self._context(task))

        result, hold = await self.within_budget(task, render)
        with hold:
            yield result

    async def await_log(self, task: TaskInstance) -> None:
        """Lets a hook wait for the log that it quotes, before it takes a turn."""
        if task.hook and (live := task.parent.attempts.get(task.hook.attempt or "")) and not live.is_log_saved:
            live.log_closed = live.log_closed or asyncio.Event()
            with contextlib.suppress(TimeoutError):  # an alert without the log is better than none
                await asyncio.wait_for(live.log_closed.wait(), _LOG_PATIENCE)

    async def prepare(self, task: TaskInstance, attempt: str) -> tuple[Launch, str]:
        """The launch, and the start of its command for people to read."""
        spec, run, kind, traits = task.spec, task.parent, task.spec.kind, task.spec.traits
        context = await self._context(task)
        if task.hook and task.hook.attempt:
            context["log_tail"] = await self._log_tail(task, task.hook.attempt)
        payload = _payload(spec)
        rendered = await self._render(task, _templates(spec, payload), context)
        if traits.is_script:
            payload["script"] = _checked_script(rendered[kind])
        else:
            payload |= rendered[kind]
        if traits.runs_image_as_is:
            await self._add_lists(task, payload)
        if traits.calls_function:
            context |= neighbouring_dates(context)
        else:
            for key in _FOR_FUNCTIONS:
                context.pop(key, None)
        code = (run.code or {}) if traits.uses_code else {}
        launch = _launch(task, attempt, _checked_image(spec.image, rendered.get("image")), rendered["env"])
        launch.job.update(spec=payload, context=context)
        if spec.inputs:
            launch.job["inputs"] = await inputs_of(task, self.reader)
        launch.job["code"] = {key: code[key] for key in ("archive", "path") if key in code} or None
        if task.packages:
            launch.job["packages"] = task.packages
        if spec.pod_templates:
            is_ours = task.is_helper and traits.image == OWN_IMAGE
            resources, template = await rendered_pod(spec, partial(self._render_values, task, context), is_ours)
            launch = replace(launch, resources=resources, pod_template=template)
        if traits.creates_object and not task.is_helper:
            payload["manifest"] = await rendered_manifest(
                payload["manifest"], partial(self._render_values, task, context)
            )
            context["object"] = task.object
            if spec.timeout and task.started_at:  # the object has gone on while the task had no pod
                launch.job["timeout"] = max(1, spec.timeout - (self.now() - task.started_at))
        return launch, _command(traits, payload)[:_RENDERED_KEPT]

    async def image_of(self, task: TaskInstance) -> str | None:
        if not is_template(image := task.spec.image or ""):
            return task.spec.image
        async with self.rendered(task, {"image": image}) as rendered:
            return _checked_image(image, rendered["image"])

    async def _context(self, task: TaskInstance) -> Json:
        need(100 * len(task.parent.conf) + (parsing_size(task.item) if task.item else 0))
        context = context_of(task, self.now(), self.base_url)
        if task.parent.pinned.spec.task_groups and (groups := groups_used_by(task)):
            context["params"] = await self.group_params.of(task, groups)
        return context

    async def _render(self, task: TaskInstance, fields: Json, context: Json) -> Json:
        """The row of the task's kind says which of its fields is a script, and which keep types."""
        kind, traits = task.spec.kind, task.spec.traits
        shell, typed = [kind] * traits.is_script, [f"{kind}.{name}" for name in traits.typed_templates]
        return await self._render_values(task, context, fields, typed, shell)

    async def _render_values(
        self, task: TaskInstance, context: Json, fields: Json, typed: Collection[str], shell: Collection[str] = ()
    ) -> Json:
        try:
            return await self.renderer.render(fields, context, partial(self.lookups.for_template, task), shell, typed)
        except TemplateError as error:
            raise Refused("TemplateError", str(error)) from error

    async def render_text(self, task: TaskInstance, name: str, template: str) -> str:
        return str((await self._render(task, {name: template}, await self._context(task)))[name])

    async def evaluate(self, task: TaskInstance, template: str, name: str) -> Any:
        context = await self._context(task)
        try:
            return await self.renderer.evaluate(template, context, partial(self.lookups.for_template, task), name)
        except TemplateError as error:
            raise Refused("TemplateError", str(error)) from error

    async def _add_lists(self, task: TaskInstance, container: Json) -> None:
        for name, source in (("command", "commandFrom"), ("args", "argsFrom")):
            if template := container.pop(source, None):
                words = await self.evaluate(task, template, source)
                if not isinstance(words, list) or not all(isinstance(word, str | int | float) for word in words):
                    raise Refused("TemplateError", f"{source} needs a list of texts, but it gave {words!r:.60}")
                container[name] = [*container.get(name, ()), *map(str, words)]

    async def _log_tail(self, task: TaskInstance, attempt: str) -> str:
        part = await self.reader.ask(logs.find_tail, task.run, attempt, LOG_TAIL)
        try:
            tail = logs.joined(logs.from_line_start(await asyncio.to_thread(part.load)))
        except ObjectError:
            tail = b""
        return tail.decode(errors="replace").replace("\0", "")


def outline(task: TaskInstance, attempt: str) -> Launch:
    """As much of its launch as is known before anything can be rendered."""
    return _launch(task, attempt, task.spec.image, _env(task.spec))


def _launch(task: TaskInstance, attempt: str, image: str | None, env: list[Json]) -> Launch:
    spec, traits = task.spec, task.spec.traits
    gets_all = traits.is_from_airflow_file
    needs_result = spec.branch or spec.short_circuit or (spec.sensor is not None and traits.is_judged_by_result)
    job: Json = {
        "attempt": attempt,
        "kind": spec.kind,
        "xcom": needs_result or (traits.collects_xcoms if spec.xcom is None else spec.xcom),
        "connections": None if gets_all else spec.connections,
        "secretVariables": None if gets_all else spec.secret_variables,
    }
    if spec.outputs:
        job["outputs"] = True
    if spec.airflow and spec.airflow.options.get("lean"):
        job["lean"] = True
    if timeout := timeout_of(spec):
        job["timeout"] = timeout
    workspace = task.parent.pinned.spec.workspace
    if workspace and traits.runs_image_as_is and not workspace.containers:
        workspace = None
    if task.is_late_hook and task.parent.pinned.spec.has_airflow_deadlines:  # it may come after the claim has gone
        workspace = None
    # The run's own claim is a second owner of the object, and is not mounted.
    owns_object = traits.creates_object and not task.is_helper and workspace and not workspace.claim
    return Launch(
        job,
        image,
        env,
        spec.env_from,
        spec.resources.model_dump(exclude_defaults=True) if spec.resources else None,
        spec.pod_template,
        workspace if traits.uses_code or owns_object else None,
        [variable.name for variable in spec.env if is_template(variable.value or "")],
    )


def _env(spec: Task) -> list[Json]:
    return [variable.model_dump(exclude_none=True) for variable in spec.env]


def timeout_of(spec: Task) -> float | None:
    return spec.timeout + _AIRFLOW_GRACE * spec.traits.is_from_airflow_file if spec.timeout else None


def _payload(spec: Task) -> Json:
    """The model of the task's kind, as the job carries it."""
    if spec.traits.is_script:
        return {"script": getattr(spec, spec.kind)}
    if not spec.traits.is_in_manifests:
        return dict(getattr(spec, spec.kind))
    payload: Json = {name: value for name, value in getattr(spec, spec.kind).model_dump().items() if value is not None}
    if spec.operator and spec.sensor:
        payload["pokeOnce"] = True
    return {"title": _TITLE, "body": _BODY} | payload if spec.notify else payload


def _templates(spec: Task, payload: Json) -> Json:
    """The fields of a task that the controller renders."""
    traits = spec.traits
    own = (
        payload["script"] if traits.is_script else {name: payload[name] for name in traits.templates if name in payload}
    )
    fields = {spec.kind: own, "env": _env(spec)}
    if traits.image != OWN_IMAGE:
        fields["image"] = spec.image
    return fields


def _checked_script(script: str) -> str:
    try:
        read_shebang(script)
    except BadShebang as error:
        raise Refused("BadShebang", f"bash: {error}") from error
    return script


def _checked_image(written: str | None, rendered: str | None) -> str | None:
    """Left unchecked, an empty result would run the task in the default image."""
    if rendered is None or rendered == written:
        return rendered
    image = rendered.strip()
    if len(image) > _MAX_IMAGE_LENGTH or not _IMAGE.fullmatch(image):
        problem = f"image: the template gave {image!r:.200}, which is not an image such as example.com/name:tag"
        raise Refused("InvalidImageName", problem)
    return image


def _command(traits: Kind, payload: Json) -> str:
    if traits.is_script:
        return str(payload["script"])
    if traits.runs_image_as_is:
        return shlex.join(payload.get("command", []) + payload.get("args", []))
    shown = {name: value for name, value in payload.items() if name not in ("source", "options", "url") and value}
    # Not orjson, which refuses the big integers that an XCom may bring into `kwargs`.
    return json.dumps(shown, ensure_ascii=False, separators=(",", ":")) if shown else ""
