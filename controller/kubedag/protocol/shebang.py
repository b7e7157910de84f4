"""Which shell a script's first line asks for. `validate`, the engine and the agent all read it here."""

from __future__ import annotations

# Values are quoted by the rules of a POSIX shell, so no other program may read the script.
SHELLS = ("bash", "sh", "dash", "ash", "ksh", "zsh")
_MAX_LINE = 1000


class BadShebang(ValueError):
    pass


def read_shebang(script: str) -> tuple[list[str], list[str]] | None:
    """The NAME=VALUE settings and the command of a script's shebang, if it has one. Raises BadShebang."""
    if not script.startswith("#!"):
        return None
    import shlex

    line = script[2 : _MAX_LINE + 1].partition("\n")[0]
    if len(line) + 2 > _MAX_LINE:
        raise BadShebang(f"the shebang is over {_MAX_LINE:,} characters long. Start the script on the next line")
    try:
        words = shlex.split(line, comments=True)
    except ValueError as error:
        raise BadShebang(f"the shebang cannot be read: {str(error).lower()}") from None
    settings: list[str] = []
    if words and _name(words[0]) == "env":
        settings, words = _after_env(words[1:])
    if not words:
        raise BadShebang("the shebang names no shell. Remove it, or write #!/bin/bash -e")
    program = words[1] if _name(words[0]) == "busybox" and words[1:] else words[0]
    if _name(program) not in SHELLS:
        fix = "Use `python`" if _name(program).startswith("python") else "Call that program from the script"
        shells = ", ".join(SHELLS)
        raise BadShebang(f"the shebang names {program!r:.60}, but `bash` runs only a shell ({shells}). {fix}")
    return settings, words


def check_shebang(template: str) -> str | None:
    """What is wrong with the shebang, unless Jinja has a say in it: then that shows only once it is rendered."""
    try:
        if "{" not in template.partition("\n")[0]:
            read_shebang(template)
    except BadShebang as error:
        return str(error)
    return None


def _after_env(words: list[str]) -> tuple[list[str], list[str]]:
    for option in ("--split-string=", "--split-string", "-S"):
        if words and words[0].startswith(option):
            words = [*words[0][len(option) :].split(), *words[1:]]
            break
    settings = []
    while words and (words[0].startswith("-") or "=" in words[0]):
        word, *words = words
        if not word.partition("=")[0].isidentifier() or not word.isascii() or "$" in word:
            raise BadShebang(f"in a shebang, env takes only -S and plain NAME=VALUE, and not {word!r:.60}")
        settings.append(word)
    return settings, words


def _name(path: str) -> str:
    return path.rpartition("/")[2]
