"""Notes which parts of its context the function of a task with `cache` reads, each as a path such as ["ti", "pool"]."""

from __future__ import annotations

import ast
import json
import linecache

from kubedag.agent.context import WholeContext
from kubedag.protocol.context import RunContext
from kubedag.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any

    from kubedag.agent.reads import Note
    from kubedag.protocol.client import Client

_RECORDS = {"ti": "ti", "task_instance": "ti", "dag": "dag", "task": "task", "dag_run": "dag_run"}
_MAPPINGS = ("params", "conf")
_SEE_LOCALS = {"locals", "vars", "eval", "exec", "f_locals", "_getframe", "currentframe"}
_OF_THE_WHOLE = ("__iter__", "__repr__", "__eq__", "__or__", "__ror__", "__reduce_ex__")
_OF_THE_WHOLE_TOO = ("keys", "values", "items", "copy", "pop", "popitem", "setdefault")


class WatchedContext(RunContext):
    def __init__(self, facts: Mapping[str, Any], client: Client, own: Mapping[str, Any], note: Note) -> None:
        super().__init__(facts, client, own)
        self._note, self.whole_class = note, _WatchedWhole

    def read(self, *path: str) -> None:
        """With no path, all of it. What is read of a record is noted when that happens."""
        if not (path and path[0] in _RECORDS and len(path) == 1):
            self._note("context", json.dumps(path))

    def get(self, name: str) -> Any:
        value = super().get(name)
        if name in _RECORDS and type(value) is Record:
            value.__class__ = _watched_record(_RECORDS[name], self.read)
        return value

    def hand_over(self, function: Any, names: set[str], named: set[str], takes_all: bool) -> None:
        """It is about to get these keys, some as parameters and the rest in its `**`.

        Those are plain values, which cannot be watched, so its source has to tell which parts it uses.
        """
        uses = _Uses(function)
        for name in names & named:
            for keys in uses.keys_of(name) if name in _MAPPINGS else [()]:
                self.read(name, *keys[:1])
        for keys in uses.keys_of(uses.rest) if takes_all else ():
            if not keys or keys[0] in names:
                self.read(*keys[: 2 if keys and keys[0] in _MAPPINGS else 1])


def _watched_record(owner: str, read: Callable[..., None]) -> type[Record]:
    class Watched(Record):
        def __getattribute__(self, name: str) -> Any:
            if not name.startswith("_"):
                read(owner, name)
            elif name in ("_label", "__reduce_ex__"):
                read()
            return super().__getattribute__(name)

        def __getattr__(self, name: str) -> Any:
            lazy = self._lazy
            return lazy[name]() if name in lazy else super().__getattr__(name)

        @property
        def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
            read()
            members: dict[str, Any] = vars(Record)["__dict__"].__get__(self)
            return members

    return Watched


class _WatchedWhole(WholeContext):
    _context: WatchedContext

    def __getitem__(self, name: str) -> Any:
        self._context.read(str(name))
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self._context.read(str(name))
        return super().__contains__(name)


def _reading_all(name: str) -> Callable[..., Any]:
    def method(self: _WatchedWhole, *arguments: Any) -> Any:
        self._context.read()
        return getattr(dict, name)(self, *arguments)

    return method


for _name in (*_OF_THE_WHOLE, *_OF_THE_WHOLE_TOO):
    setattr(_WatchedWhole, _name, _reading_all(_name))


class _Uses:
    """How a plain function uses its parameters. Of any other, nothing is known."""

    def __init__(self, function: Any) -> None:
        self._nodes: list[ast.AST] | None = None
        self._parents: dict[ast.AST, ast.AST] = {}
        self.rest = ""  # the name of its `**`
        if type(function) is type(_reading_all) and not vars(function) and (found := _definition(function.__code__)):
            nodes = list(ast.walk(found))
            if not _SEE_LOCALS & {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}:
                self._nodes, self.rest = nodes, found.args.kwarg.arg if found.args.kwarg else ""
                self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    def keys_of(self, parameter: str) -> Iterator[tuple[str, ...]]:
        """For each use, the keys that are written out after it, as in `context["params"].get("day")`."""
        if self._nodes is None:
            yield ()
        for node in self._nodes or ():
            if isinstance(node, ast.Name) and node.id == parameter:
                yield tuple(self._keys_after(node))

    def _keys_after(self, node: ast.AST) -> Iterator[str]:
        outer = self._parents[node]
        call, key = self._parents.get(outer), None
        if isinstance(outer, ast.Subscript) and outer.value is node:
            key = outer.slice
        elif isinstance(outer, ast.Attribute) and outer.attr == "get" and isinstance(call, ast.Call):
            outer, key = call, call.args[0] if call.func is outer and call.args else None
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            yield key.value
            yield from self._keys_after(outer)


def _definition(code: Any) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return None
    functions = (node for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
    return next((each for each in functions if (each.name, each.lineno) == (code.co_name, code.co_firstlineno)), None)
