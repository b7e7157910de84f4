"""Keeps the author's shell code apart from values while a script is rendered."""

from collections.abc import Iterable
from typing import NamedTuple

from kubedag.templates.protocol import TemplateError


class Value(NamedTuple):
    text: str
    line: int | None


class RefusedValueError(TemplateError):
    def __init__(self, value: Value, reason: str) -> None:
        super().__init__(reason)
        self.line = value.line


class Script(str):
    """Text that remembers which parts are code, through macros and set blocks.

    Any operation on it gives a plain string, and a plain string is a value. So a filter can turn code into text, and
    never text into code.
    """

    _parts: list[str | Value]

    @classmethod
    def code(cls, text: str) -> "Script":
        script = cls(text)
        script._parts = [text]
        return script

    @classmethod
    def value(cls, text: str, line: int | None) -> "Script":
        script = cls(text)
        script._parts = [Value(text, line)]
        return script

    @classmethod
    def concat(cls, pieces: Iterable[str]) -> "Script":
        pieces = list(pieces)
        script = cls("".join(pieces))
        script._parts = [part for piece in pieces for part in parts_of(piece)]
        return script

    def __str__(self) -> "Script":
        return self  # Jinja calls str() on all that it writes


def parts_of(piece: str) -> list[str | Value]:
    return piece._parts if isinstance(piece, Script) else [Value(piece, None)]
