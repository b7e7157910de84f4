"""The engine's way to templates. Jinja runs only in worker processes, so importing this is cheap."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from kubedag.templates.pool import MAX_WORKERS, Pool, WorkerLostError
from kubedag.templates.protocol import LOOKUPS_MIB, MAX_LOOKUPS, TemplateError, encode, one_line

__all__ = ["Lookup", "Renderer", "TemplateError", "is_template"]

Lookup = Callable[[str, dict[str, Any]], Awaitable[Any]]
Job = tuple[str, str, str]  # field, mode (text, shell, typed or native), source

_OPENING = re.compile(r"\{(?:[{%]|(?<!\$\{)#(?!\}))")
_FIRST_PATIENCE_SECONDS = 0.01
_MAX_PATIENCE_SECONDS = 0.5


def is_template(text: str) -> bool:
    return _OPENING.search(text) is not None


class Renderer:
    def __init__(self) -> None:
        self._pool = Pool()

    def warm(self) -> None:
        """Start a worker, without waiting for it."""
        self._pool.warm()

    async def render(
        self,
        fields: Mapping[str, Any],
        context: Mapping[str, Any],
        lookup: Lookup,
        shell: Collection[str] = (),
        typed: Collection[str] = (),
    ) -> dict[str, Any]:
        """Render every string nested in `fields`.

        The fields in `shell` hold shell scripts. Those in `typed` take any value, so anywhere below them a lone
        `{{ expression }}` keeps its type. Both are paths, such as `python.kwargs`.
        """
        jobs: list[Job] = []
        places: list[tuple[Any, Any]] = []

        def copy_into(parent: Any, key: Any, field: str, mode: str) -> None:
            value = parent[key]
            mode = "shell" if field in shell else "typed" if field in typed else mode
            if isinstance(value, str):
                if is_template(value):
                    jobs.append((field, mode, value))
                    places.append((parent, key))
            elif isinstance(value, list | tuple):
                parent[key] = list(value)
                for index in range(len(value)):
                    copy_into(parent[key], index, f"{field}[{index}]", mode)
            elif isinstance(value, dict):
                parent[key] = dict(value)
                for name in value:
                    copy_into(parent[key], name, f"{field}.{name}", mode)

        rendered = dict(fields)
        for name in fields:
            copy_into(rendered, name, name, "text")
        if jobs:
            for (parent, key), value in zip(places, await self._run(jobs, context, lookup), strict=True):
                parent[key] = value
        return rendered

    async def evaluate(self, template: str, context: Mapping[str, Any], lookup: Lookup, field: str = "forEach") -> Any:
        """The JSON value of a single `{{ expression }}`."""
        [value] = await self._run([(field, "native", template)], context, lookup)
        return value

    async def close(self) -> None:
        await self._pool.close()

    async def _run(self, jobs: list[Job], context: Mapping[str, Any], lookup: Lookup) -> list[Any]:
        request = encode(jobs, dict(context))
        dag = (context.get("namespace"), context.get("dag_id"))
        answers = _Answers(lookup)
        losses = 0
        try:
            while True:
                try:
                    results = await self._converse(dag, request, answers)
                except WorkerLostError as lost:
                    # An idle worker may have retired or been killed, through no fault of this template.
                    losses += 1
                    if losses > MAX_WORKERS or lost.out_of_time:
                        fields = " or ".join(field for field, _, _ in jobs[:5])
                        raise TemplateError(one_line(f"{fields}: {lost}")) from None
                    continue
                if results is not None:
                    return results
                await answers.wait_for_slow_one()
        finally:
            answers.cancel()

    async def _converse(self, dag: object, request: bytes, answers: "_Answers") -> list[Any] | None:
        """The results; or None if a lookup is slow, so that the worker serves others and this starts over later."""
        async with self._pool.lease(dag) as worker:
            frame = await worker.exchange(request)
            while True:
                kind, *body = json.loads(frame)
                if kind == "done":
                    return list(body)
                if kind == "error":
                    raise TemplateError(body[0])
                answer = None
                try:
                    answer = await answers.get_if_quick(frame, *body)
                finally:
                    if answer is None:
                        worker.send(encode("abandon", None))
                if answer is None:
                    return None
                frame = await worker.exchange(answer)


class _Answers:
    """One render's lookups. Each is made once, however often the render starts over."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._asked: dict[bytes, asyncio.Task[bytes]] = {}
        self._patience = _FIRST_PATIENCE_SECONDS
        self._size = 0  # of questions and answers, which the controller keeps and the worker need not

    async def get_if_quick(self, question: bytes, name: str, arguments: dict[str, Any]) -> bytes | None:
        if question not in self._asked:
            if len(self._asked) >= MAX_LOOKUPS:
                return encode("error", f"the template makes more than {MAX_LOOKUPS} lookups")
            self._size += len(question)
            if self._size > LOOKUPS_MIB << 20:
                return encode("error", f"the template's lookups come to more than {LOOKUPS_MIB} MiB")
            self._asked[question] = asyncio.create_task(self._ask(name, arguments))
            await asyncio.wait([self._asked[question]], timeout=self._patience)
        task = self._asked[question]
        return task.result() if task.done() else None

    async def wait_for_slow_one(self) -> None:
        # Starting over for each of many lookups would be quadratic.
        self._patience = min(2 * self._patience, _MAX_PATIENCE_SECONDS)
        await next(reversed(self._asked.values()))

    def cancel(self) -> None:
        for task in self._asked.values():
            task.cancel()

    async def _ask(self, name: str, arguments: dict[str, Any]) -> bytes:
        try:
            value = await self._lookup(name, arguments)
        except LookupError as error:
            return encode("error", str(error.args[0]) if error.args else repr(error))
        answer = encode("value", value)
        self._size += len(answer)
        return answer
