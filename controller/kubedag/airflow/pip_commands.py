"""Finds the `pip install` commands in a shell's line, and says what they ask for as requirements.txt would."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from kubedag.agent.installer import name_in

_INSTALL = re.compile(r"\bpip[\d.]* (?:-\S+ (?:[^-\s]\S* )?){0,9}install ")
_OTHER_PYTHON = re.compile(
    r"(?<!/usr)(?<![/.]local)(?<!conda)/bin/(pip|python)|\bconda run\b| (--target|-t)\b"
    r"| --python[ =](?!/usr/|python|[\d$])"
)
_ACTIVATES = re.compile(r"(/bin/|\b(conda|source) )activate\b")
QUOTED_OR_COMMENT = re.compile(r"""("(?:\\[\s\S]|[^"\\])*"|'[^']*'|\\.)|(?<!\S)#.*""")
_OUTPUT = re.compile(r"\$\([^()]*\)|`[^`]*`")
_KEPT = {"-r": "-r", "--requirement": "-r", "-c": "-c", "--constraint": "-c"}
_KEPT |= {"--requirements": "-r", "--constraints": "-c"}  # as uv spells them
_INDEXES = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--index", "--default-index")
_WITH_VALUE = (
    *(*_KEPT, *_INDEXES, "-e", "--editable", "--trusted-host", "--timeout", "--default-timeout", "--retries"),
    *("--cache-dir", "--no-binary", "--only-binary", "--upgrade-strategy", "--use-feature", "--use-deprecated"),
    *("--progress-bar", "--proxy", "--cert", "--prefix", "--root", "--root-user-action", "--python", "--platform"),
    *("--client-cert", "-C", "--config-settings", "--exists-action", "--global-option", "--install-option", "--log"),
    *("--index-strategy", "--link-mode", "-p", "--prerelease", "--python-version", "--resolution", "--src"),
    *("--abi", "--allow-insecure-host", "--build-constraint", "--exclude-newer", "--extra", "--group", "--overrides"),
    *("--implementation", "--keyring-provider", "--python-platform", "--report", "--resume-retries", "--torch-backend"),
)
_TOOLS = ("pip", "pip-tools", "pipenv", "poetry", "setuptools", "uv", "wheel")  # these only install the rest


def pip_installs(command: str) -> Iterator[list[str]]:
    """The arguments of each. A virtual environment's packages are not Airflow's."""
    if "pip" not in command:
        return
    command = _OUTPUT.sub("$(...)", QUOTED_OR_COMMENT.sub(r"\1", command))
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars="&|;\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    is_activated = False
    with suppress(ValueError):  # a quote is not closed
        for word in [*lexer, ";"]:
            if _INSTALL.search(word) and words[:1] != ["echo"] and not is_activated:  # as in bash -c "..."
                yield from pip_installs(word)
            elif word.strip("&|;\n"):
                words += [word[:2], word[2:]] if re.match(r"-[cfir][^=]", word) else [word]
            else:
                line = "" if "echo" in words else " ".join(words)
                is_activated = "deactivate" not in words and (is_activated or bool(_ACTIVATES.search(line)))
                if "install" in words and _INSTALL.search(line) and not (is_activated or _OTHER_PYTHON.search(line)):
                    yield words[words.index("install") + 1 :]
                words = []


def names_an_index(arguments: list[str]) -> bool:
    return any(word.partition("=")[0] in _INDEXES for word in arguments)


def requirement_lines(arguments: list[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        option, _, value = word.partition("=")
        if re.match(r"\d?>|#", word):
            return
        if option in _WITH_VALUE:
            value = value or next(words, "")
            if option in _KEPT:
                yield f"{_KEPT[option]} {value}"
            elif option in ("-e", "--editable"):
                yield value if "://" in value or value.startswith((".", "/")) else f"./{value}"
        elif not word.startswith("-") and name_in(word) not in _TOOLS:
            # The image that it starts from sets ${AIRFLOW_VERSION}.
            yield re.sub(r"^(apache.airflow[^=~<>]*)[=~<>]=\$.*", r"\1", word).rstrip(",)")
