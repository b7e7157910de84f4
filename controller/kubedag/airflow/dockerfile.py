"""What a Dockerfile sets, copies and runs."""

import json
import posixpath
import re
import shlex
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field

_REFERENCE = re.compile(r"\$\{(\w+)(?::?-([^{}]*)|:?\?[^{}]*)?\}|\$(\w+)")
_WORD = re.compile(r"(?:\$\{[^{}]*\}|\S)+")
_AIRFLOWS_IMAGE = re.compile(r"airflow|astro", re.IGNORECASE)
_RUNS_AIRFLOW = re.compile(r"AIRFLOW_HOME|apache-airflow|\bairflow\W+(webserver|scheduler|standalone|initdb|db)\b")
_HERE_DOCUMENT = re.compile(r"""<<-?["']?(\w+)["']?(.*(?:\n.*)*?)\n\s*\1$""", re.MULTILINE)
_MAX_VALUE = 2**16  # a value may hold an earlier one twice


@dataclass
class Stage:
    """With what it takes from earlier ones."""

    folder: str
    is_airflows: bool = False
    image: str = ""  # that it starts from
    variables: dict[str, str] = field(default_factory=dict)
    copies: list[tuple[str, str]] = field(default_factory=list)  # from the build's context, to a path in the image
    commands: list[str] = field(default_factory=list)


def instructions(text: str) -> list[tuple[str, str]]:
    """Each keyword, with the rest of its line and of those that continue it."""
    lines = "\n".join(line.rstrip() for line in text.splitlines() if line.strip()[:1] not in ("", "#"))
    lines = _HERE_DOCUMENT.sub(lambda it: it[2].replace("\n", " ; "), lines.replace("\\\n", " "))
    found = re.findall(r"^[ \t]*(\w+)[ \t]+(.*)", lines, re.MULTILINE)
    return [(keyword.upper(), rest) for keyword, rest in found]


def assignments(rest: str) -> list[tuple[str, str]]:
    """Those of an ENV or an ARG, in either form. Raises ValueError."""
    words = shlex.split(rest)
    if not words or "=" in words[0]:
        return [word.partition("=")[::2] for word in words]
    return [(words[0], " ".join(words[1:]))]


def filled(value: str, known: dict[str, str]) -> str:
    """A variable that is not known, and has no default, stays as it was written."""
    return _REFERENCE.sub(lambda it: known.get(it[1] or it[3]) or (it[0] if it[2] is None else it[2]), value)


def filled_command(command: str, known: dict[str, str]) -> str:
    return _WORD.sub(lambda word: marked(filled(word[0], known)) if "$" in word[0] else word[0], command)


def marked(text: str) -> str:
    """An address that takes a variable's value keeps a `$`, since that value may be a token."""
    return text.replace("://", "://$")


def read_dockerfile(text: str, home: str, arguments: dict[str, str], target: str) -> Stage:
    """The target, or else the last stage that is Airflow's. `home` is Airflow's, where its images start."""
    found, known = Stage(home), {"AIRFLOW_HOME": home}
    stages: list[Stage] = []
    named: dict[str, Stage] = {}
    for keyword, written in instructions(text):
        rest = filled(written, known)
        words = [word for word in re.findall(r"""[^\s"',\[\]]+""", rest) if not word.startswith("--")]
        if keyword == "FROM" and words:
            found = deepcopy(named.get(words[0].lower())) or Stage(home, image=words[0])
            named |= dict.fromkeys([str(len(stages)), *map(str.lower, words[2:])], found)
            stages.append(found)
        elif keyword in ("ARG", "ENV"):
            with suppress(ValueError):
                given = {name: filled(value, known)[:_MAX_VALUE] for name, value in assignments(written)}
                given |= {name: arguments[name] for name in given if keyword == "ARG" and arguments.get(name)}
                known |= (given := {name: value for name, value in given.items() if value})
                found.variables |= given if keyword == "ENV" else {}
        elif keyword == "WORKDIR" and words:
            found.folder = posixpath.join(found.folder, words[0])
        elif keyword in ("COPY", "ADD") and "--from" not in rest:
            for source in words[:-1]:
                place = posixpath.join(found.folder, words[-1])
                is_into = place.endswith(("/", "/.")) and posixpath.splitext(source)[1]
                place = posixpath.join(place, posixpath.basename(source)) if is_into else place
                found.copies.append((source.lstrip("/"), posixpath.normpath(place)))
        elif keyword in ("COPY", "RUN"):
            for other in filter(None, map(named.get, re.findall(r"\bfrom=([\w.-]+)", rest.lower()))):
                found.commands = list(dict.fromkeys(found.commands + other.commands))
                found.copies = list(dict.fromkeys(other.copies + found.copies))
            found.commands += [_for_shell(filled_command(written, known))] * (keyword == "RUN")
        found.is_airflows |= bool(_AIRFLOWS_IMAGE.search(found.image) or _RUNS_AIRFLOW.search(f"{written} {rest}"))
    return named.get(target.lower()) or next((stage for stage in reversed(stages) if stage.is_airflows), found)


def _for_shell(command: str) -> str:
    with suppress(ValueError, TypeError, RecursionError):
        return shlex.join(json.loads(command)) if command.startswith("[") else command
    return command
