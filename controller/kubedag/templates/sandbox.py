"""Compiles and runs one template, inside a worker."""

import json
import traceback
from collections.abc import Callable, Iterable
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import Template, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2 import TemplateError as JinjaError

from kubedag.templates.dialect import Dialect, find_unwritable
from kubedag.templates.names import Names
from kubedag.templates.protocol import MEMORY_MIB, OUTPUT_MIB, TemplateError
from kubedag.templates.script import RefusedValueError, Script, Value, parts_of
from kubedag.templates.shell_scanner import assemble

OUTPUT_TOO_LARGE = f"the rendered text is larger than {OUTPUT_MIB} MiB"
_SMALL_SOURCE = 4096


class _ShellDialect(Dialect):
    concat = Script.concat


@pass_context
def _mark_value(_: object, value: object, line: int) -> Script:
    return value if isinstance(value, Script) else Script.value(str(value), line)


_TEXT = Dialect()
_TEXT.filters["as json"] = pass_context(lambda _, value: json.dumps(value, default=_to_json, ensure_ascii=False))
_SHELL = _ShellDialect()
_SHELL.filters["as value"] = _mark_value


class _Compiled(NamedTuple):
    template: Template
    names: frozenset[str]


def run(mode: str, source: str, names: Names, room: int) -> tuple[Any, int]:
    """The result and its size in bytes, which is at most `room`."""
    template, used = (_compile_small if len(source) <= _SMALL_SOURCE else _compile_large)(mode, source)
    context = template.new_context(names.pick(used), shared=True)
    pieces = []
    length = 0
    for piece in template.root_render_func(context):
        length += len(piece)
        if length > room:
            raise TemplateError(OUTPUT_TOO_LARGE)
        pieces.append(piece)
    if mode == "shell":
        parts = [part for piece in pieces for part in parts_of(piece)]
        for part in parts:
            _check_writable(part if isinstance(part, Value) else Value(part, None))
        text = assemble(parts)
    else:
        text = "".join(pieces)
        _check_writable(Value(text, None))
    size = len(text.encode())
    if size > room:
        raise TemplateError(OUTPUT_TOO_LARGE)
    return json.loads(text) if mode == "native" else text, size


def explain(error: BaseException) -> tuple[int | None, str]:
    """The template's line, where known, and the reason."""
    if isinstance(error, TemplateSyntaxError):
        return error.lineno, str(error.message)
    line = error.line if isinstance(error, RefusedValueError) else None
    for frame, number in traceback.walk_tb(error.__traceback__):
        if template := frame.f_globals.get("__jinja_template__"):
            line = template.get_corresponding_lineno(number)
    if isinstance(error, MemoryError):
        return line, f"the template needs more than {MEMORY_MIB} MiB of memory"
    if isinstance(error, RecursionError):
        return line, "the template is nested too deeply"
    if isinstance(error, TemplateError | JinjaError) or not isinstance(error, Exception):
        return line, str(error)
    return line, f"{type(error).__name__}: {error}"


def _check_writable(value: Value) -> None:
    if problem := find_unwritable(value.text):
        raise RefusedValueError(value, f"a value contains {problem[1]}, which cannot be passed to a task")


def _compile(mode: str, source: str) -> _Compiled:
    dialect = _SHELL if mode == "shell" else _TEXT
    tree = dialect.read(source.strip() if mode == "native" else source)
    if mode == "shell":
        for output in list(tree.find_all(nodes.Output)):
            output.nodes = [_mark(node) for node in output.nodes]
    elif mode == "native":
        match tree.body:
            case [nodes.Output(nodes=[expression]) as output] if not isinstance(expression, nodes.TemplateData):
                output.nodes = [_through("as json", expression)]
            case _:
                raise TemplateError("expected a single {{ expression }} with nothing around it")
    tree.set_environment(dialect)
    return _Compiled(dialect.from_string(tree), frozenset(name.name for name in tree.find_all(nodes.Name)))


# Two caches, so that large templates cannot fill the worker's memory.
_compile_small: Callable[[str, str], _Compiled] = lru_cache(2048)(_compile)
_compile_large: Callable[[str, str], _Compiled] = lru_cache(16)(_compile)


def _mark(node: nodes.Expr) -> nodes.Expr:
    if isinstance(node, nodes.TemplateData):
        return _through("raw", nodes.Const(node.data, lineno=node.lineno))
    if isinstance(node, nodes.CondExpr):
        # {{ '--force' if force else '' }} means no argument, rather than an empty one.
        nothing = nodes.Const("", lineno=node.lineno)
        node.expr1, node.expr2 = (
            _through("raw", nothing) if branch is None or branch == nothing else _mark(branch)
            for branch in (node.expr1, node.expr2)
        )
        return node
    return _through("as value", node, nodes.Const(node.lineno))


def _through(name: str, node: nodes.Expr, *arguments: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


def _to_json(value: object) -> object:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TemplateError(f"the result is not JSON: it holds {value!r}")
