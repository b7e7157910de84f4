"""Commands that read their arguments a second time, as code, arithmetic or names. Quoting does not help there."""

import re
from typing import NamedTuple

from kubedag.templates.shell_values import ARITHMETIC, INTEGER, PLAIN, Values

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[.*?\])?\+?=")
DECLARATIONS = frozenset({"declare", "typeset", "local", "readonly", "export"})
_VARIABLE = re.compile(r"(?<![#\w])[A-Za-z_]\w*")
_WRAPPERS = frozenset({"command", "builtin", "exec", "sudo", "env", "nohup"})
_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh"})
_COMPARISONS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})
_AS_CODE = "in text that {} runs as shell code; pass it as an argument or through env"
_AS_NAME = "as the name of a shell variable"


class Word(NamedTuple):
    source: str  # with a NUL for each value
    values: range
    own: list[int]  # the values that are not inside a command substitution

    @property
    def text(self) -> str:
        return self.source.strip("\"'\\")


class Commands:
    """Checks each simple command of one script."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._assigned: dict[str, list[int]] = {}
        self._counted: set[str] = set()

    def note_arithmetic(self, source: str) -> None:
        self._counted.update(_VARIABLE.findall(source))

    def finish(self) -> None:
        for name in self._counted & self._assigned.keys():
            self._values.require_no_subscript(self._assigned[name])

    def check(self, words: list[Word]) -> None:
        for word in words:
            if assignment := ASSIGNMENT.match(word.source):
                self._assigned.setdefault(assignment[1], []).extend(word.own)
        self._check_shell_argument(words)
        name, *arguments = _without_prefix(words) or [Word("", range(0), [])]
        if name.text in ("eval", "trap", "alias", "ssh"):
            for word in arguments:
                self._values.require(word.own, PLAIN, _AS_CODE.format(name.text))
        elif name.text == "let":
            for word in arguments:
                self._arithmetic(word)
        elif name.text == "for" and arguments:
            self._assigned.setdefault(arguments[0].text, []).extend(i for word in arguments for i in word.own)
        elif name.text in DECLARATIONS:
            self._check_declaration(arguments)
        elif name.text in ("[[", "[", "test", "printf", "unset", "read"):
            self._check_operands(name.text, words[-len(arguments) - 1 :])

    def check_input(self, words: list[Word], values: range) -> None:
        """A here-document or here-string is code when the command is a shell with no script of its own."""
        names = [word.text.rpartition("/")[2] for word in _without_prefix(words) if not word.text.startswith("-")]
        if len(names) == 1 and names[0] in _SHELLS:
            self._values.require(values, PLAIN, _AS_CODE.format(names[0]))

    def _check_shell_argument(self, words: list[Word]) -> None:
        shell, takes_code = "", False
        for word in words:
            name = word.text.rpartition("/")[2]
            if shell and word.text.startswith("-"):
                takes_code |= bool(re.fullmatch(r"-[a-z]*c[a-z]*", word.text))
            elif takes_code:
                self._values.require(word.own, PLAIN, _AS_CODE.format(f"{shell} -c"))
                shell, takes_code = "", False
            elif name != "pipefail":
                shell = name if name in _SHELLS else ""

    def _check_declaration(self, arguments: list[Word]) -> None:
        options = "".join(word.text for word in arguments if word.text.startswith("-"))
        for word in arguments:
            assignment = ASSIGNMENT.match(word.text)
            if "i" in options:
                self._arithmetic(word)
            elif assignment is None:
                self._values.require(word.own[: word.text.partition("=")[0].count("\0")], PLAIN, _AS_NAME)
            elif set(options) & set("aAn") and not word.source.startswith("(", assignment.end()):
                self._values.require(word.own, PLAIN, f"in a declaration with {options}")

    def _check_operands(self, name: str, words: list[Word]) -> None:
        for index, word in enumerate(words[1:], start=1):
            before = words[index - 1].text
            after = words[index + 1].text if index + 1 < len(words) else ""
            if name == "[[" and (before in _COMPARISONS or after in _COMPARISONS):
                self._arithmetic(word)
            elif before == "-v" or name == "unset" or (name == "read" and before not in ("-p", "-d")):
                self._values.require(word.own, PLAIN, _AS_NAME)

    def _arithmetic(self, word: Word) -> None:
        self._values.require(word.own, INTEGER, ARITHMETIC)
        self._values.require_no_subscript(word.values)
        if "$(" not in word.source:
            self.note_arithmetic(word.source)


def _without_prefix(words: list[Word]) -> list[Word]:
    for index, word in enumerate(words):
        if not (ASSIGNMENT.match(word.source) or word.text in _WRAPPERS or word.text.startswith("-")):
            return words[index:]
    return []
