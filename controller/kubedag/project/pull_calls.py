"""Finds, by parsing Python or a template, which tasks of its own run it calls `xcom_pull` on.

A call is passed over unless that is certain: its ids are computed, say, or it may look at another run.
"""

import ast
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

_NAME = "xcom_pull"
_POSITIONAL = ("task_ids", "dag_id", "key", "include_prior_dates")
_COMPUTED = object()
# What a name was given. Each is a syntax node, or None where that cannot be told.
_Bindings = Mapping[str, Sequence[Any]]


class Pull(NamedTuple):
    task_id: str
    dag_id: str | None
    line: int
    is_alone: bool  # not one of a list
    is_by_task: bool  # the text asks which task it runs in, so some that share it may never make the call


@lru_cache(maxsize=1024)
def pulls_in_python(source: str) -> tuple[Pull, ...]:
    if _NAME not in source:
        return ()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
    given: dict[ast.AST, ast.AST] = {}
    for node in tree:
        if isinstance(node, ast.Assign):
            given |= dict.fromkeys(node.targets, node.value)
        elif isinstance(node, ast.For | ast.comprehension) and isinstance(node.iter, ast.List | ast.Tuple):
            given[node.target] = node.iter
    bindings = defaultdict(list)
    for node in tree:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bindings[node.id].append(given.get(node))
        elif isinstance(node, ast.arg):
            bindings[node.arg].append(None)

    def name_of(node: ast.AST) -> object:
        return next((getattr(node, field) for field in ("attr", "id", "value") if hasattr(node, field)), None)

    def literal(node: ast.AST) -> object:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return [each.value for each in node.elts if isinstance(each, ast.Constant)]
        return node.value if isinstance(node, ast.Constant) else _COMPUTED

    calls = [
        (node.lineno, node.args, {each.arg: each.value for each in node.keywords})
        for node in tree
        if isinstance(node, ast.Call) and name_of(node.func) == _NAME
        if all(each.arg for each in node.keywords) and not any(isinstance(each, ast.Starred) for each in node.args)
    ]
    tests = (node.test for node in tree if isinstance(node, ast.If | ast.IfExp))
    tests_too = [*tests, *(node.subject for node in tree if isinstance(node, ast.Match))]
    is_by_task = any(name_of(part) == "task_id" for test in tests_too for part in ast.walk(test))
    return tuple(_pulls(calls, lambda node: literal(_bound(node, ast.Name, "id", bindings)), is_by_task))


@lru_cache(maxsize=1024)
def pulls_in_template(text: str) -> tuple[Pull, ...]:
    if _NAME not in text:
        return ()
    from jinja2 import TemplateSyntaxError, nodes

    from kubedag.templates.syntax import parse_template

    try:
        tree: list[Any] = list(parse_template(text).find_all(nodes.Node))
    except (TemplateSyntaxError, ValueError, SyntaxError, RecursionError):
        return ()
    given = {id(node.target): node.node for node in tree if isinstance(node, nodes.Assign)}
    given |= {id(node.target): node.iter for node in tree if isinstance(node, nodes.For)}
    bindings = defaultdict(list)
    for node in tree:
        if isinstance(node, nodes.Name) and node.ctx != "load":
            bindings[node.name].append(given.get(id(node)))

    def name_of(node: Any) -> object:
        if isinstance(node, nodes.Getitem):
            return getattr(node.arg, "value", None)
        return getattr(node, "attr", None) or getattr(node, "name", None)

    def literal(node: Any) -> object:
        if isinstance(node, nodes.List | nodes.Tuple):
            return [each.value for each in node.items if isinstance(each, nodes.Const)]
        return node.value if isinstance(node, nodes.Const) else _COMPUTED

    calls = [
        (node.lineno, node.args, {each.key: each.value for each in node.kwargs})
        for node in tree
        if isinstance(node, nodes.Call) and name_of(node.node) == _NAME and not (node.dyn_args or node.dyn_kwargs)
    ]
    tests = [node.test for node in tree if isinstance(node, nodes.If | nodes.CondExpr)]
    is_by_task = any(name_of(part) == "task_id" for test in tests for part in test.find_all(nodes.Node))
    return tuple(_pulls(calls, lambda node: literal(_bound(node, nodes.Name, "name", bindings)), is_by_task))


def _bound(node: Any, name_type: type, field: str, bindings: _Bindings) -> Any:
    """A name that is given a value only once stands for that value."""
    values = bindings.get(getattr(node, field), ()) if isinstance(node, name_type) else ()
    return values[0] if len(values) == 1 else node


def _pulls(
    calls: Iterable[tuple[int, Sequence[Any], Mapping[Any, Any]]], value_of: Callable[[Any], object], is_by_task: bool
) -> Iterator[Pull]:
    for line, positional, named in calls:
        written = {**dict(zip(_POSITIONAL, positional, strict=False)), **named}
        given = {name: value_of(node) for name, node in written.items()}
        ids, dag_id = given.get("task_ids"), given.get("dag_id")
        if given.get("run_id") is None and not given.get("include_prior_dates") and isinstance(dag_id, str | None):
            for task_id in ids if isinstance(ids, list) else [ids]:
                if isinstance(task_id, str):
                    yield Pull(task_id, dag_id, line, task_id is ids, is_by_task)
