"""What can be learnt from a DAG file without running it: its imports, and the local modules that they lead to."""

import ast
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    imports: tuple[str, ...]  # `from a import b` counts as both a and a.b
    keywords: frozenset[str]  # of the calls that it makes


def search_path(root: Path, file: Path) -> list[Path]:
    """Where a DAG file's own imports are found."""
    folders = dict.fromkeys([root, root / "dags", root / "plugins", file.parent])
    return [folder for folder in folders if folder.is_dir()]


class Sources:
    """Reads each file once, however many DAG files import it."""

    def __init__(self) -> None:
        self.read = cache(_read)
        self.find = cache(_find)

    def with_helpers(self, file: Path, root: Path) -> list[Source]:
        """The file, then the local modules that it imports, directly or not."""
        folders = tuple(search_path(root, file))
        found = {file: self.read(file)}
        queue = [file]
        while queue:
            for name in found[queue.pop(0)].imports:
                if (helper := self.find(name, folders)) and helper not in found:
                    found[helper] = self.read(helper)
                    queue.append(helper)
        return list(found.values())


def _find(module: str, folders: Iterable[Path]) -> Path | None:
    if module.partition(".")[0] == "airflow":
        return None  # a folder of that name does not hide the library
    stem = module.replace(".", "/")
    candidates = (folder / name for folder in folders for name in (f"{stem}.py", f"{stem}/__init__.py"))
    return next((path for path in candidates if path.is_file()), None)


def _read(path: Path) -> Source:
    data = path.read_bytes()
    imports: list[str] = []
    keywords = set()
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(data)))
    except (SyntaxError, ValueError, RecursionError):
        nodes = []  # loading the file reports it
    for node in nodes:
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.keyword) and node.arg:
            keywords.add(node.arg)
    return Source(path, data.decode(errors="replace"), tuple(dict.fromkeys(imports)), frozenset(keywords))
