"""What can be learnt from a DAG file without running it: its imports, and the local modules that they lead to."""

import ast
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

PATH_START, PATH_REST = r"(?<![\w:/.}~$)-])", r"(?:/[^\s'\"`;|&<>(){}$*,:\\]*)?"
OLD_HOME = r"/(?:(?:opt|opt/bitnami|usr/local|root|home|home/[\w.-]+)/)?airflow(?:/gcs)?"
# A path in the home of an Airflow server, such as /opt/airflow/dags/a.sql. The group is the part inside that home.
OLD_PATH = re.compile(rf"{PATH_START}{OLD_HOME}/(?!airflow\b|gcs\b)([\w-]+{PATH_REST})")
OLD_PROGRAM = re.compile(rf"{PATH_START}/home/(?:airflow|astro)/\.local/bin/([\w.-]+)")
# Tasks find the project's own PYTHONPATH in this variable, with paths from the code folder.
IMPORT_FOLDERS = "KUBEDAG_IMPORT_FOLDERS"
COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
DEFINES_DAG = re.compile(rb"\bDAG\(|@dag\b")


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    imports: tuple[str, ...]  # `from a import b` counts as both a and a.b
    keywords: frozenset[str]  # of the calls that it makes
    siblings: tuple[Path, ...]  # what its relative imports lead to
    folders: tuple[str, ...]  # if it adds to sys.path, the words that may name a folder

    @cached_property
    def code(self) -> str:
        """Its text without comments and docstrings, which may speak of what it never uses."""
        if self.path.suffix == ".py":
            with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
                code = ast.unparse(_WithoutDocstrings().visit(ast.parse(self.text)))
                return re.sub(r"\\[nt]", " ", code)  # or it would join the next word of a script in a string
        return self.text


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        return ast.Pass() if isinstance(node.value, ast.Constant) else node


def dags_folder(root: Path, file: Path) -> Path:
    """The folder that was Airflow's dags_folder."""
    named = [folder for folder in file.parents if folder.name == "dags" and folder.is_relative_to(root)]
    return named[-1] if named else root / "dags" if (root / "dags").is_dir() else root


def search_path(root: Path, file: Path) -> list[Path]:
    """Where a DAG file's own imports are found."""
    dags = dags_folder(root, file)
    folders = [root, dags, root / "plugins", *[dags.parent / "plugins"] * (dags != root)]
    # Airflow does not look beside the file, where sales/sales.py would hide the package `sales`.
    if not any((file.parent / f"{each.name}.py").exists() for each in file.parents if each.parent in folders):
        folders.append(file.parent)
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


class ImportScan:
    """Reads each file once, however many DAG files import it."""

    def __init__(self) -> None:
        self.read = cache(_read)
        self.find = cache(_find)
        self.import_folders: dict[Path, list[Path]] = {}  # by DAG file, those that its project adds to the usual ones

    def with_helpers(self, file: Path, root: Path, run_by: Path | None = None) -> list[Source]:
        """The file, then the local modules that it imports, directly or not. A script is `run_by` a DAG file."""
        usual = search_path(root, file)
        folders = (*(each for each in self.import_folders.get(run_by or file, ()) if each.is_relative_to(root)), *usual)
        found = {file: self.read(file)}
        queue = [file]
        while queue:
            source = found[queue.pop(0)]
            added = [base / word for base in (*usual[:2], source.path.parent) for word in source.folders]
            folders += tuple(folder for folder in added if folder.is_dir() and folder not in folders)
            for helper in (*(self.find(name, folders) for name in source.imports), *source.siblings):
                if helper and helper not in found and helper.is_relative_to(root):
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
    keywords, siblings, words = set(), [], []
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
        elif isinstance(node, ast.ImportFrom) and node.level <= len(path.parents):
            names = [node.module, *(f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)]
            siblings += [found for name in names if name and (found := _find(name, [path.parents[node.level - 1]]))]
        elif isinstance(node, ast.keyword) and node.arg:
            keywords.add(node.arg)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and b"sys.path" in data:
            words += re.findall(r"^(?:[\w./-]*/)?(\w[\w-]{0,99})/?$", node.value)
    text, unique = data.decode(errors="replace"), tuple(dict.fromkeys(imports))
    return Source(path, text, unique, frozenset(keywords), tuple(siblings), tuple(words))
