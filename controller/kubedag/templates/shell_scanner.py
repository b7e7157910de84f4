"""Reads a shell script just far enough to know the context of each value, and writes it out with the values in place.

The scanner sees the author's code only, with a NUL where each value goes.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubedag.templates.script import RefusedValueError, Value
from kubedag.templates.shell_commands import ASSIGNMENT, DECLARATIONS, Commands, Word
from kubedag.templates.shell_values import ARITHMETIC, INTEGER, NAME, PLAIN, RESERVED, Values

SLOT = "\0"
_NOTHING = re.compile(r"(?!)")
_BLANKS = re.compile(r"(?:[ \t]|\\\n)+")
_REDIRECTION = re.compile(r"[0-9]*(<<<|<<-?|[<>]&|>[>|]|<>|&>>?|[<>](?!\())")
_DELIMITER = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|<>()'"\\])*""", re.DOTALL)
_QUOTING = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)""", re.DOTALL)
_ORDINARY = re.compile(r"""[^\s\0\\$`'"(){}\[\];&|<>]+|.""", re.DOTALL)
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_BRACED_PARAMETER = re.compile(r"[#!]?[A-Za-z0-9_\0]+|[#!]?[@*#?$!-]?")
_SUBSCRIPTED = re.compile(r"(\w*)(?=\[.*?\]\+?=)")
_BACKTICKED = re.compile(r"(?:[^`\\]|\\.)*+", re.DOTALL)
_SINGLE_QUOTED = re.compile(r"[^']*")
_ANSI_QUOTED = re.compile(r"(?:[^'\\]|\\.)*+", re.DOTALL)
_LINE = re.compile(r"[^\n]*")
_CONTINUED_LINE = re.compile(r"(?:[^\n\\]|\\.?)*+", re.DOTALL)
_BEFORE_A_COMMAND = (RESERVED - {"for", "select", "case", "in", "function"}) | {"!", "{", "}"}


def assemble(parts: Sequence[str | Value]) -> str:
    """The script, in which each value is text."""
    code = "".join(SLOT if isinstance(part, Value) else part for part in parts)
    if SLOT not in code:
        return code
    values = Values([part for part in parts if isinstance(part, Value)])
    commands = Commands(values)
    script = _Scanner(code, values, commands).script()
    commands.finish()
    if script.startswith("#!") and SLOT in code.partition("\n")[0]:
        first = next(part for part in parts if isinstance(part, Value))
        raise RefusedValueError(first, "a value cannot stay text in a shebang. If it is trusted code, add `| raw`")
    start = script.find("\n") + 1 if script.startswith("#!") else 0
    return script[:start] + values.assignments() + script[start:]


class _Heredoc(NamedTuple):
    delimiter: str
    quoted: bool
    strips_tabs: bool
    place: int  # of the delimiter in the output
    command: list[Word]


class _Scanner:
    def __init__(self, code: str, values: Values, commands: Commands) -> None:
        self._code, self._values, self._commands = code, values, commands
        self._at = 0
        self._out: list[str] = []
        self._substituted: set[int] = set()  # values inside command substitutions

    def script(self) -> str:
        self._command_list(nested=False)
        return "".join(self._out)

    def document(self) -> str:
        self._double_quoted(closing="")
        return "".join(self._out)

    def _peek(self, ahead: int = 0) -> str:
        return self._code[self._at + ahead : self._at + ahead + 1]

    def _sees(self, *texts: str) -> bool:
        return self._code.startswith(texts, self._at)

    def _copy(self, count: int = 1) -> None:
        self._replace(count, self._code[self._at : self._at + count])

    def _replace(self, count: int, text: str) -> None:
        self._out.append(text)
        self._at += count

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._code, self._at)
        return found[0] if found else ""

    def _fill(self, text: str, spell: Callable[[], str]) -> None:
        self._replace(len(text), re.sub(SLOT, lambda _: spell(), text))

    def _command_list(self, nested: bool) -> None:
        words: list[Word] = []
        opened: list[str] = []  # "(" and "case", whose patterns end in a lone ")"
        heredocs: list[_Heredoc] = []
        while char := self._peek():
            first = words[0].source if words else ""
            in_test = first == "[[" and words[-1].source != "]]"
            if blanks := self._match(_BLANKS):
                self._copy(len(blanks))
            elif char == "#" and not (in_test and self._code[self._at - 1] in "(|"):
                self._fill(self._match(_LINE), self._values.comment)
            elif in_test and char in "()<>&|":
                self._copy()
            elif redirection := _REDIRECTION.match(self._code, self._at):
                self._copy(len(redirection[0]))
                self._redirection(redirection[1], words, heredocs)
            elif self._sees("(("):
                self._arithmetic("(", ")")
            elif char in "\n;&|()":
                if char == ")" and nested and not opened:
                    break
                self._copy()
                if char == "(":
                    opened.append(char)
                elif char == ")" and opened[-1:] == ["("]:
                    opened.pop()
                elif char == "\n":
                    while heredocs:
                        self._heredoc(heredocs.pop(0))
                if not (char == "\n" and (in_test or first == "case")):
                    self._commands.check(words)
                    words = []
            else:
                starts_command = not words or all(ASSIGNMENT.match(word.source) for word in words)
                word = self._word(starts_command, starts_command or first in DECLARATIONS, in_test)
                if not words and word.source == "esac" and opened[-1:] == ["case"]:
                    opened.pop()
                elif first == "case" and len(words) == 2:
                    opened.append("case")
                    words = []
                elif first == "function" and word.source == "{":
                    words = []
                elif words or word.source not in _BEFORE_A_COMMAND:
                    words.append(word)
        self._commands.check(words)

    def _redirection(self, operator: str, command: list[Word], heredocs: list[_Heredoc]) -> None:
        self._copy(len(self._match(_BLANKS)))
        if operator in ("<<", "<<-"):
            written = self._match(_DELIMITER)
            delimiter = _QUOTING.sub(lambda found: found[1] or found[2] or found[3] or "", written)
            heredocs.append(_Heredoc(delimiter, delimiter != written, operator == "<<-", len(self._out), command))
            self._fill(written, lambda: self._values.only(_NOTHING, "in the delimiter of a here-document"))
            return
        target = self._word()
        if operator == "<<<":
            self._commands.check_input(command, target.values)
        elif operator == ">&":  # bash expands this word twice
            self._values.require(target.values, PLAIN, "after >&")

    def _heredoc(self, heredoc: _Heredoc) -> None:
        start = self._at
        while self._peek():
            line = self._match(_LINE if heredoc.quoted else _CONTINUED_LINE)
            if (line.lstrip("\t") if heredoc.strips_tabs else line) == heredoc.delimiter:
                break
            self._at += len(line) + 1
        body, ending = self._code[start : self._at], self._match(_LINE)
        first = self._values.taken
        self._values.delimiters.append(heredoc.delimiter)
        if heredoc.quoted and self._values.all_plain(body.count(SLOT)):
            body = re.sub(SLOT, lambda _: self._values.double_quoted(), body)
        elif SLOT in body or not heredoc.quoted:
            if heredoc.quoted:
                # Variables expand only in an unquoted document, so make it one that reads the same.
                body = re.sub(r"[\\$`]", r"\\\g<0>", body)
                delimiter = heredoc.delimiter if NAME.fullmatch(heredoc.delimiter) else "KUBEDAG_END_OF_DOCUMENT"
                self._out[heredoc.place] = self._values.delimiters[-1] = delimiter
                ending = ending.removesuffix(heredoc.delimiter) + delimiter if self._peek() else ""
            body = _Scanner(body, self._values, self._commands).document()
        self._values.delimiters.pop()
        self._commands.check_input(heredoc.command, range(first, self._values.taken))
        self._replace(len(self._match(_LINE)), body + ending)
        self._copy()

    def _word(self, starts_command: bool = False, may_assign: bool = False, in_test: bool = False) -> Word:
        start, first = self._at, self._values.taken
        in_braces = False
        if may_assign and (name := _SUBSCRIPTED.match(self._code, start)) and name[1]:
            self._copy(len(name[1]))
            self._arithmetic("[", "]")
        while char := self._peek():
            if self._sees("<(", ">(") and not in_test:
                self._substitution()
            elif char == "(" and ASSIGNMENT.fullmatch(self._code, start, self._at):
                self._array()
            elif char in " \t\n;&|()<>":
                break
            elif char == SLOT:
                previous, following = self._code[self._at - 1 : self._at], self._peek(1)
                spelled = self._values.bare(
                    in_braces=in_braces,
                    in_test=in_test,
                    starts_command=starts_command and not ASSIGNMENT.match(self._code, start, self._at),
                    # Unquoted, it would be a user's home or a file descriptor.
                    force_quotes=previous == "~" or following in ("<", ">"),
                )
                self._replace(1, spelled)
            elif self._sees("\\" + SLOT):
                self._replace(1, "")  # it would only quote the value's first character
            elif not self._quotation() and not self._expansion(quoted=False):
                in_braces |= char == "{"
                self._copy(len(self._match(_ORDINARY)))
        values = range(first, self._values.taken)
        return Word(self._code[start : self._at], values, [i for i in values if i not in self._substituted])

    def _array(self) -> None:
        self._copy()
        while (char := self._peek()) and char != ")":
            start = self._at
            if char == "#":
                self._fill(self._match(_LINE), self._values.comment)
                continue
            if char == "[" and _SUBSCRIPTED.match(self._code, start):
                self._arithmetic("[", "]")
            self._word()
            if self._at == start:
                self._copy()
        self._copy()

    def _quotation(self) -> bool:
        if self._sees('"'):
            self._copy()
            self._double_quoted(closing='"')
        elif self._sees("'"):
            self._copy()
            self._fill(self._match(_SINGLE_QUOTED), self._values.single_quoted)
        elif self._sees("$'"):
            self._copy(2)
            self._ansi_quoted()
        else:
            return False
        self._copy()
        return True

    def _ansi_quoted(self) -> None:
        text = self._match(_ANSI_QUOTED)
        if "\\" not in text:
            self._fill(text, self._values.single_quoted)
            return
        for index, piece in enumerate(text.split(SLOT)):
            if index:
                self._replace(1, f"'\"{self._values.double_quoted()}\"$'")  # no escape reaches into the value
            dangling = (len(piece) - len(piece.rstrip("\\"))) % 2
            self._replace(len(piece), piece + "\\" if dangling else piece)

    def _double_quoted(self, closing: str) -> None:
        while (char := self._peek()) and char != closing:
            if char == SLOT:
                self._replace(1, self._values.double_quoted())
            elif not self._expansion(quoted=True):
                self._copy(len(self._match(_ORDINARY)))

    def _expansion(self, quoted: bool) -> bool:
        """Read what begins with a backslash, a backtick or a dollar sign, if that comes next."""
        char, following = self._peek(), self._peek(1)
        if char not in "\\`$":
            return False
        if char == "`":
            self._backticks(quoted)
        elif following == SLOT:
            self._replace(1, "\\" + char)
        elif char == "\\" or following == "$":
            self._copy(2)
        elif self._sees("$((", "$["):
            self._copy()
            self._arithmetic(following, ")" if following == "(" else "]")
        elif following == "(":
            self._substitution()
        elif following == "{":
            self._braces(quoted)
        else:
            self._copy()
            name = self._match(_PARAMETER)
            self._replace(len(name), "{" + name + "}" if name and self._peek(len(name)) == SLOT else name)
        return True

    def _substitution(self) -> None:
        first = self._values.taken
        self._copy(2)
        self._command_list(nested=True)
        self._copy()
        self._substituted.update(range(first, self._values.taken))

    def _backticks(self, quoted: bool) -> None:
        self._copy()
        text = inner = self._match(_BACKTICKED)
        if SLOT in text:
            first = self._values.taken
            unescaped = {"\\\\": "\\", "\\`": "`", "\\$": "$", "\\\n": "", '\\"': '"' if quoted else '\\"'}
            inner = re.sub(r"(?s)\\.", lambda found: unescaped.get(found[0], found[0]), text)
            inner = re.sub(r"[\\`]", r"\\\g<0>", _Scanner(inner, self._values, self._commands).script())
            self._substituted.update(range(first, self._values.taken))
        self._replace(len(text), inner)
        self._copy()

    def _braces(self, quoted: bool) -> None:
        self._copy(2)
        self._fill(self._match(_BRACED_PARAMETER), lambda: self._values.only(NAME, "as the name of a shell variable"))
        if self._sees("["):
            self._arithmetic("[", "]")
        if self._sees(":") and not self._sees(":-", ":=", ":?", ":+"):
            self._arithmetic(":", "}")
            return
        is_pattern = self._sees("#", "%", "/", "^", ",")
        while (char := self._peek()) and char != "}":
            if char == SLOT:
                self._replace(1, self._values.operand())
            elif quoted and not is_pattern and char == "'":
                self._copy()  # an ordinary character here
            elif not self._quotation() and not self._expansion(quoted):
                self._copy(len(self._match(_ORDINARY)))
        self._copy()

    def _arithmetic(self, opening: str, closing: str) -> None:
        first, depth = self._values.taken, 1
        self._copy()
        while depth and (char := self._peek()):
            start = self._at
            if char == SLOT:
                number = self._values.only(INTEGER, ARITHMETIC)
                joins = number.startswith("-") and self._code[start - 1] in ":-"  # into :- or --
                self._replace(1, " " + number if joins else number)
            elif self._sees("$(", "`", "${", "\\") and self._expansion(quoted=True):
                if self._code.startswith("${", start):
                    self._commands.note_arithmetic(self._code[start : self._at])
            elif self._sees("$" + SLOT):
                self._replace(2, self._values.only(_NOTHING, "after $ in shell arithmetic"))
            else:
                depth += (char == opening != ":") - (char == closing)
                self._copy(len(self._match(_ORDINARY)))
                self._commands.note_arithmetic(self._code[start : self._at])
        inside = range(first, self._values.taken)
        self._values.require([index for index in inside if index not in self._substituted], INTEGER, ARITHMETIC)
        self._values.require_no_subscript(inside)
