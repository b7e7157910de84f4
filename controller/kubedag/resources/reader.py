"""Reads the documents in one YAML or JSON text as kubectl would send them to the API server."""

import json
import re
from typing import Any

import yaml

from kubedag.resources.documents import MAX_NESTING, MERGE, Builder, ReadError
from kubedag.resources.scalars import number, resolve

_JSON = json.JSONDecoder(parse_float=number)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}"]+')
_SPACE = re.compile(r"\s*")
_CONVERTING_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_FIXES = {
    "mapping values are not allowed": "Check the indentation, and put text that has ': ' in it in quotes",
    "did not find expected key": "Check the indentation, and the quotes in this value",
    "did not find expected '-'": "Check the indentation",
    "alphabetic or numeric": "Put text that begins with * or &, such as a cron, in quotes",
    "cannot start any token": "Put text that begins with @, ` or %, such as @daily, in quotes",
    "unknown escape": "Write a backslash as \\\\, or use single quotes",
}


def read(text: str, is_json: bool = False) -> Builder:
    """Raises ReadError. Text that begins with a brace is JSON if it can be, and else YAML."""
    if not is_json and not text.lstrip().startswith("{"):
        return _read_yaml(text)
    try:
        return _read_json(text)
    except json.JSONDecodeError as error:
        fix = ". JSON has no comments" * text.startswith(("//", "/*"), error.pos)
        not_json = ReadError(error.lineno, f"not valid JSON: {error.msg} (column {error.colno}){fix}")
    if not text.lstrip().startswith("{"):
        raise not_json
    try:
        return _read_yaml(text)
    except ReadError as not_yaml:
        raise not_json if is_json else not_yaml from None


def _read_yaml(text: str) -> Builder:
    try:
        return _build_from_yaml(text)
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise ReadError(line, f"not valid YAML: {error.reason}. Remove the character") from None


def _read_json(text: str) -> Builder:
    # The library judges the syntax, but tells no lines and lets a key repeat.
    at = 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            _, at = _JSON.raw_decode(text, space.end())
        except RecursionError:
            raise ReadError(1, f"nested more than {MAX_NESTING} levels deep") from None
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise ReadError(1, "a number has too many digits. Put it in quotes") from None
    builder, line = Builder(), 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            builder.open({} if token == "{" else [], line)
        elif token in ("}", "]"):
            builder.close()
        else:
            builder.scalar(_JSON.raw_decode(token)[0], line)
    return builder


def _build_from_yaml(text: str) -> Builder:
    builder = Builder()
    event: Any
    for event in yaml.parse(text, yaml.CSafeLoader):
        kind, line = type(event), event.start_mark.line + 1
        if kind is yaml.ScalarEvent:
            value = _scalar(event, builder, line)
            written = None if type(value) is str or event.tag else event.value
            builder.scalar(value, line, event.anchor, line + 1 if event.style == "|" else None, written)
        elif kind is yaml.MappingStartEvent:
            builder.open({}, line, event.anchor)
        elif kind is yaml.SequenceStartEvent:
            builder.open([], line, event.anchor)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            builder.close()
        elif kind is yaml.AliasEvent:
            builder.alias(event.anchor, line)
        elif kind is yaml.DocumentEndEvent:
            builder.end_document()
    return builder


def _scalar(event: yaml.ScalarEvent, builder: Builder, line: int) -> object:
    text: str = event.value
    if event.tag not in _CONVERTING_TAGS and (event.style or event.tag):
        if event.tag and event.tag.startswith("!"):
            builder.warnings.append((line, f"YAML drops {event.tag:.40} as a tag. If it is text, quote the value"))
        return text
    value = resolve(text)
    if value is text:
        return MERGE if text == "<<" and builder.wants_key else text
    if value is None or not builder.wants_key:
        return value
    key = json.dumps(value)
    if key != text:
        builder.warnings.append((line, f'Kubernetes reads the key {text} as "{key}". Put it in quotes'))
    return key


def _explained(error: yaml.MarkedYAMLError, text: str) -> ReadError:
    # A quote or bracket that is never closed shows only at the end of the file.
    is_unclosed = "end of stream" in str(error.problem) or "could not find expected" in str(error.problem)
    mark = error.context_mark if is_unclosed else error.problem_mark
    line = mark.line + 1 if mark else 1
    lines = text.split("\n", line)
    written = "".join(lines[line - 1 : line])
    if "\t" in written[: len(written) - len(written.lstrip())]:
        return ReadError(line, "this line is indented with a tab, which YAML forbids. Use spaces")
    if written.startswith("```"):
        return ReadError(line, "this line is Markdown's code fence, not YAML. Remove it")
    for near in range(max(line - 1, 1), min(line, len(lines)) + 1):
        if re.search(r"(^[ -]*|:)\xa0", lines[near - 1]):
            return ReadError(near, "this line has a no-break space, as text from a web page may. Type a plain space")
    problem = f"{error.problem} {error.context or ''}".strip()
    if error.context_mark and error.context_mark.line + 1 != line:
        problem += f" that begins on line {error.context_mark.line + 1}"
    fix = next((f". {fix}" for sign, fix in _FIXES.items() if sign in problem), "")
    return ReadError(line, f"not valid YAML: {problem}{fix}")
