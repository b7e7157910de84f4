"""Builds JSON values from a parser's events, remembering each value's line and refusing runaway input."""

from dataclasses import dataclass, field
from typing import Any

from kubedag.resources.problems import FieldPath

MAX_NESTING = 100
MAX_EXPANDED = 32 * 2**20
# What a value weighs beside its text, so that MAX_EXPANDED also bounds the number of values.
_OVERHEAD = 16
MERGE = object()


class ReadError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Node:
    value: Any
    line: int
    children: dict[str | int, "Node"] | None = None
    weight: int = _OVERHEAD
    text_line: int | None = None  # of a literal block: the line on which its text begins
    written: str | None = None  # of an unquoted value that YAML does not read as text

    def find(self, path: FieldPath) -> "Node":
        """The node at `path`, or the nearest one above it."""
        node = self
        for part in path:
            if not node.children or part not in node.children:
                break
            node = node.children[part]
        return node


@dataclass(slots=True)
class _Open:
    node: Node
    anchor: str | None
    key: Node | None = None
    own_keys: dict[str, int] = field(default_factory=dict)


class Builder:
    def __init__(self) -> None:
        self.documents: list[Node] = []
        self.warnings: list[tuple[int, str]] = []
        self._open: list[_Open] = []
        self._anchors: dict[str, Node] = {}
        self._weight = 0

    @property
    def wants_key(self) -> bool:
        return bool(self._open) and self._open[-1].key is None and type(self._open[-1].node.value) is dict

    def open(self, empty: dict[str, Any] | list[Any], line: int, anchor: str | None = None) -> None:
        if self.wants_key:
            raise ReadError(line, "a key must be text. Put a value that begins with {{ in quotes")
        if len(self._open) >= MAX_NESTING:
            raise ReadError(line, f"nested more than {MAX_NESTING} levels deep")
        self._weigh(_OVERHEAD, line)
        self._open.append(_Open(Node(empty, line, {}), anchor))

    def close(self) -> None:
        closed = self._open.pop()
        self._add(closed.node, closed.anchor)

    def scalar(
        self,
        value: object,
        line: int,
        anchor: str | None = None,
        text_line: int | None = None,
        written: str | None = None,
    ) -> None:
        weight = _OVERHEAD + (len(value) if type(value) is str else 0)
        self._weigh(weight, line)
        self._add(Node(value, line, None, weight, text_line, written), anchor)

    def alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            raise ReadError(line, f"no anchor &{anchor} ends before this line. Put text that begins with * in quotes")
        node = self._anchors[anchor]
        self._weigh(node.weight, line)
        self._add(Node(node.value, line, node.children, node.weight, node.text_line, node.written), None)

    def end_document(self) -> None:
        self._anchors.clear()

    def _weigh(self, weight: int, line: int) -> None:
        self._weight += weight
        if self._weight > MAX_EXPANDED:
            raise ReadError(line, f"the file holds over {MAX_EXPANDED >> 20} MiB once its aliases are expanded")

    def _add(self, node: Node, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = node
        if not self._open:
            self.documents.append(node)
            return
        top = self._open[-1]
        parent = top.node
        assert parent.children is not None
        parent.weight += node.weight
        if type(parent.value) is list:
            parent.children[len(parent.value)] = node
            parent.value.append(node.value)
        elif top.key is None:
            top.key = node
        else:
            key, top.key = top.key, None
            if key.value is MERGE:
                _merge(parent, node)
                return
            if type(key.value) is not str:
                raise ReadError(key.line, "a key must be text. Put it in quotes")
            if key.value in top.own_keys:
                first = top.own_keys[key.value]
                raise ReadError(key.line, f'the key "{key.value:.80}" is already on line {first}. Remove one of them')
            top.own_keys[key.value] = node.line = key.line
            parent.children[key.value] = node
            parent.value[key.value] = node.value


def _merge(parent: Node, merged: Node) -> None:
    """As kubectl has it: the first of several mappings wins, and `<<` overrides the keys above it."""
    sources = list(merged.children.values()) if merged.children and type(merged.value) is list else [merged]
    for source in reversed(sources):
        if type(source.value) is not dict or source.children is None or parent.children is None:
            raise ReadError(merged.line, "<< takes a mapping, or a list of mappings")
        parent.value.update(source.value)
        parent.children.update(source.children)
