"""Lists a folder's files, less those that are hidden or that its .gitignore and .airflowignore files name."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    Rules = list[tuple[Path, GitIgnoreSpec]]


def visible_files(folder: Path, names: Collection[str] | None = None, named: Path | None = None) -> Iterator[Path]:
    """In a fixed order, the files that are neither hidden nor ignored by Git; with `names`, only below those.

    The folder that the user `named`, by default this one, counts even if it is ignored as a whole.
    """
    return _walk(folder, [_sparing(named or folder, *rule) for rule in _rules_above(folder)], names)


def is_git_ignored(folder: Path) -> bool:
    return _is_ignored(folder, _rules_above(folder))


def is_airflow_ignored(path: Path, top: Path) -> bool:
    """A line of .airflowignore is a regular expression in Airflow 2, and a glob in 3. Its stars tell which."""
    for folder in path.parents[: len(path.relative_to(top).parts)]:
        if not (file := folder / ".airflowignore").is_file():
            continue
        name = str(path.relative_to(folder))
        lines = [line for text in _lines(file) if (line := text.partition("#")[0].strip())]
        if _spec(lines).match_file(name):
            return True
        for line in lines:
            with suppress(re.error):  # only a glob
                if not re.search(r"(?<![.)\]])\*", line) and re.search(line, name):
                    return True
    return False


def _rules_above(folder: Path) -> "Rules":
    repository = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)
    if not repository:
        return []
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    rules = _rules(repository, config / "git/ignore") + _rules(repository, repository / ".git/info/exclude")
    for parent in reversed([path for path in folder.parents if path.is_relative_to(repository)]):
        rules += _rules(parent, parent / ".gitignore")
    return rules


def _sparing(folder: Path, base: Path, spec: "GitIgnoreSpec") -> "tuple[Path, GitIgnoreSpec]":
    """Without the patterns that ignore this folder. The others still apply inside it."""
    if not (folder.is_relative_to(base) and _is_ignored(folder, [(base, spec)])):
        return base, spec
    name = f"{folder.relative_to(base)}/"
    return base, type(spec)([each for each in spec.patterns if not (each.include and each.match_file(name))])


def _walk(folder: Path, rules: "Rules", names: Collection[str] | None = None) -> Iterator[Path]:
    rules = rules + _rules(folder, folder / ".gitignore")
    for path in sorted(folder.iterdir() if names is None else map(folder.joinpath, names)):
        if path.name.startswith(".") or path.name in ("__pycache__", "lost+found") or _is_ignored(path, rules):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and not (path / "pyvenv.cfg").exists():
            yield from _walk(path, rules)


def _rules(base: Path, file: Path) -> "Rules":
    return [(base, _spec(_lines(file)))] if file.is_file() else []


def _lines(file: Path) -> list[str]:
    return file.read_text("utf-8-sig", errors="replace").splitlines()


def _spec(lines: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    specs = []
    for line in lines:
        with suppress(ValueError, re.error):  # for Git, a bad pattern matches nothing
            specs.append(GitIgnoreSpec.from_lines([line]))
    return GitIgnoreSpec([pattern for spec in specs for pattern in spec.patterns])


def _is_ignored(path: Path, rules: "Rules") -> bool:
    slash = "/" if path.is_dir() else ""
    for base, spec in reversed(rules):
        if path != base and (verdict := spec.check_file(f"{path.relative_to(base)}{slash}").include) is not None:
            return verdict
    return False
