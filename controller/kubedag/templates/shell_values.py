"""How a value is spelled in each context of a shell script.

A value with any character that means something to a shell is never written among the code. It is assigned to a variable
at the top, and the script refers to that. Shells do not parse what a variable holds, so where the scanner misjudges a
context the text may come out wrong, but it does not run.
"""

import re
from collections.abc import Iterable, Sequence

from kubedag.templates.script import RefusedValueError, Value

INTEGER = re.compile(r"-?[0-9]+")
NAME = re.compile(r"[A-Za-z0-9_]+")
PLAIN = re.compile(r"[\w@%+=:,./ -]*")  # means nothing inside any quotes
_WORD = re.compile(r"[\w@%+=:,./-]+")  # means nothing outside them either
_TEST_WORD = re.compile(r"-[0-9]+|[\w/][\w/:-]*")  # in [[ ]], neither an operator nor a regular expression
_OPERAND = re.compile(r"[\w.:-]+")
RESERVED = frozenset(
    {"if", "then", "elif", "else", "fi", "for", "select", "in", "while", "until", "do", "done", "case", "esac"}
    | {"function", "time", "coproc"}
)
ARITHMETIC = "in shell arithmetic, where only a whole number is safe"


class Values:
    """A script's values, taken in order."""

    def __init__(self, values: Sequence[Value]) -> None:
        self._values = values
        self._variables: dict[str, str] = {}
        self.taken = 0
        self.delimiters: list[str] = []  # of the here-documents that we are inside

    def assignments(self) -> str:
        return "".join(name + "='" + text.replace("'", "'\\''") + "'; " for text, name in self._variables.items())

    def bare(self, *, in_braces: bool, in_test: bool, starts_command: bool, force_quotes: bool) -> str:
        text = self._take()
        if not self._fits(text, PLAIN):
            return f'"{self._reference(text)}"'
        special = (
            force_quotes
            or text in RESERVED
            or (in_test and not _TEST_WORD.fullmatch(text))
            or (starts_command and "=" in text)
            or (in_braces and ("," in text or ".." in text))
        )
        return text if _WORD.fullmatch(text) and not special else f"'{text}'"

    def double_quoted(self) -> str:
        text = self._take()
        return text if self._fits(text, PLAIN) else self._reference(text)

    def single_quoted(self, reopen: str = "'") -> str:
        text = self._take()
        return text if self._fits(text, PLAIN) else f'\'"{self._reference(text)}"{reopen}'

    def operand(self) -> str:
        """After the operator in `${name:-...}` and its kin."""
        text = self._take()
        return text if self._fits(text, _OPERAND) else f'"{self._reference(text)}"'

    def comment(self) -> str:
        text = self._take()
        return text if self._fits(text, PLAIN) else "..."

    def only(self, pattern: re.Pattern[str], where: str) -> str:
        text = self._take()
        self.require(range(self.taken - 1, self.taken), pattern, where)
        return text

    def all_plain(self, count: int) -> bool:
        return all(self._fits(value.text, PLAIN) for value in self._values[self.taken : self.taken + count])

    def text(self, index: int) -> str:
        return self._values[index].text

    def require(self, indexes: Iterable[int], pattern: re.Pattern[str], where: str) -> None:
        for value in (self._values[index] for index in indexes):
            if not pattern.fullmatch(value.text):
                shown = repr(value.text[:40]) + ("..." if len(value.text) > 40 else "")
                raise RefusedValueError(
                    value, f"the value {shown} cannot stay text {where}. If it is trusted code, add `| raw`"
                )

    def _take(self) -> str:
        self.taken += 1
        return self._values[self.taken - 1].text

    def _fits(self, text: str, pattern: re.Pattern[str]) -> bool:
        # dash drops a byte of non-ASCII text that follows the first letters of a delimiter.
        return bool(pattern.fullmatch(text)) and not any(
            text in delimiter or delimiter in text or not text.isascii() for delimiter in self.delimiters
        )

    def _reference(self, text: str) -> str:
        # With `?`, a function that is exported to another shell fails instead of seeing an empty string.
        return "${" + self._variables.setdefault(text, f"_kubedag_{len(self._variables) + 1}") + "?}"


class Placeholders(Values):
    """Fills the slots of a text that is only read, and not written out."""

    def __init__(self, count: int) -> None:
        super().__init__([Value("0", None)] * count)

    def require(self, indexes: Iterable[int], pattern: re.Pattern[str], where: str) -> None:
        pass
