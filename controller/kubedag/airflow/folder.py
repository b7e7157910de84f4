"""Which files of a dags folder are DAG files, and which are shipped to the tasks."""

import os
import re
import site
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path

from kubedag.airflow.ignore_files import is_airflow_ignored, is_git_ignored, visible_files
from kubedag.airflow.import_scan import OLD_PATH, ImportScan, search_path
from kubedag.airflow.secret_files import holds_secrets, sets_password
from kubedag.airflow.settings_files import dags_above, environment_files

# What DAG files may import from, in a project that is laid out for Airflow.
_PROJECT_FOLDERS = ("dags", "include", "plugins")
_CODE_SUFFIXES = (".hql", ".j2", ".jinja", ".jinja2", ".md", ".py", ".r", ".scala", ".sh", ".sql")
_OF_DBT = ("dbt_packages", "seeds")
_LEVELS_UP = 2  # how far above a project, or a folder with no `dags`, its imports are looked for
_RELATIVE_PATH = re.compile(r"""(?:["' ](?:\./)?(dags)|["'/ ](include))/\w""")
_FROM_PLUGIN = re.compile(r"airflow\.(operators|hooks|sensors)\.([A-Z]\w+|\w*plugin\w*)")


@dataclass(frozen=True)
class CodeFolder:
    root: Path
    only: tuple[str, ...] = ()  # the subfolders to ship, where the user did not name `root` itself
    imported: tuple[str, ...] = ()  # beside those, the modules and packages of `root` that files import
    left_out: frozenset[Path] = frozenset()  # so that the rest fits
    named: Path | None = None  # the folder that the user named, if Git ignores it

    def files(self) -> list[Path]:
        withheld = set(self.withheld)
        found = [path for path in self._visible if path not in withheld]
        # A link must not smuggle in what is left out.
        known = set(found)
        found = [path for path in found if not path.is_symlink() or path.resolve() in known]
        return [path for path in found if path not in self.left_out]

    @cached_property
    def withheld(self) -> list[Path]:
        named = environment_files(self.root)
        return [path for path in self._visible if holds_secrets(path, path in named)]

    def holds(self, folder: Path) -> bool:
        return any(map(folder.is_relative_to, [self.root / name for name in self.only + self.imported] or [self.root]))

    def links(self, files: Collection[Path]) -> dict[Path, Path | None]:
        """Those that are not among these files, each with the folder that it leads to, if that holds some of them."""
        shipped, links = {*files, *self.left_out}, [path for path in self._visible if path.is_symlink()]
        folders = {parent for path in shipped for parent in path.parents} - {*self.root.parents} if links else set()
        return {path: path.resolve() if path.resolve() in folders else None for path in links if path not in shipped}

    def shipped_links(self, files: Collection[Path]) -> dict[Path, str]:
        return {path: os.path.relpath(target, path.parent) for path, target in self.links(files).items() if target}

    @cached_property
    def _visible(self) -> list[Path]:
        tops, named = [self.root / name for name in self.only] or [self.root], self.named or self.root
        found = [path for top in tops if top.is_dir() for path in visible_files(top, named=named)]
        return list(dict.fromkeys([*found, *visible_files(self.root, self.imported, named)]))


def looks_like_dag_file(path: Path) -> bool:
    """Airflow's own test, by which it passes over a folder's helper modules without running them."""
    text = path.read_bytes().lower() if path.suffix == ".py" else b""
    return b"airflow" in text and (b"dag" in text or b"asset" in text)


def dag_files(folder: Path) -> list[Path]:
    """In a project, only `dags` holds DAG files."""
    top = folder / "dags" if (folder / "dags").is_dir() else folder
    files = [path for path in _through_links(top, set()) if path.is_file() and looks_like_dag_file(path)]
    return [path for path in files if not is_airflow_ignored(path, top)]


def _through_links(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Airflow follows links to folders, and lists each folder once. One that leads upwards would be a loop."""
    seen.add(real := folder.resolve())
    for path in visible_files(folder):
        if not path.is_dir():
            yield path
        elif (target := path.resolve()) not in real.parents and seen.isdisjoint([target, *target.parents]):
            yield from _through_links(path, seen)


def code_folder(files: list[Path], start: Path, sources: ImportScan, needed: Collection[Path] = ()) -> CodeFolder:
    """`start`, or a wider folder if that holds more of what the files import, and of the `needed` folders."""

    def helpers(root: Path) -> set[Path]:
        return {source.path for file in files for source in sources.with_helpers(file, root)}

    def reach(code: CodeFolder) -> int:
        count = sum(map(code.holds, [*helpers(code.root), *needed]))
        return count + _needs_plugins(files, code, sources) + sum(holds(code, *each) for each in named)

    def holds(code: CodeFolder, name: str, is_relative: bool) -> bool:
        """Tasks start in the root, so a relative path needs the project to be that."""
        is_project = code.only == project and name in code.only and (code.root / name).is_dir()
        return is_project or (not is_relative and name == code.root.name == "dags")

    def with_imports(root: Path, only: tuple[str, ...]) -> CodeFolder:
        """As if `root` were on PYTHONPATH. It adds nothing that is installed, since that would not be imported."""
        inside = [root / name for name in only]
        tops = {path.relative_to(root).parts[0] for path in helpers(root) if not any(map(path.is_relative_to, inside))}
        return CodeFolder(root, only, tuple(sorted(name for name in tops if not _is_installed(name))))

    texts = [sources.read(path).text for path in helpers(start)]
    named = {(path.partition("/")[0], False) for text in texts for path in OLD_PATH.findall(text)}
    named |= {("".join(groups), True) for text in texts for groups in _RELATIVE_PATH.findall(text)}
    candidates, inner, own = [CodeFolder(start)], start, [start]
    project: tuple[str, ...] = _PROJECT_FOLDERS
    if dags := dags_above(start):
        others = {name for name, _ in named} | {folder.name for folder in needed if folder.parent == dags.parent}
        project += tuple(sorted(name for name in others - {*project} if _is_only_code(dags.parent, name)))
        candidates += [CodeFolder(dags), with_imports(dags.parent, project)]
        inner, own = dags.parent, [dags.parent / name for name in project]
    for below, root in zip((inner, *inner.parents), inner.parents[:_LEVELS_UP], strict=False):
        if (below / ".git").exists():
            break
        only = [str(folder.relative_to(root)) for folder in own]
        more = sorted(str(it.relative_to(root)) for it in needed if root in it.parents and it not in own)
        candidates.append(with_imports(root, (*only, *(name for name in more if _is_only_code(root, name)))))
    return replace(max(candidates, key=reach), named=start if is_git_ignored(start) else None)


def _is_only_code(root: Path, name: str) -> bool:
    """Any other folder may hold keys or data, which go into a ConfigMap only if the user names it."""
    files = list(visible_files(root, [name])) if (root / name).is_dir() else []
    projects = {path.parent for path in files if path.name == "dbt_project.yml"}
    return bool(files) and all(path.suffix.lower() in _CODE_SUFFIXES or _is_dbts(path, projects) for path in files)


def _is_dbts(path: Path, projects: set[Path]) -> bool:
    if not any(each in path.parents or each.parent == path.parent for each in projects):
        return False
    if path.suffix in (".yml", ".yaml"):
        return not sets_password(path)
    return any(parent.parent in projects and parent.name in _OF_DBT for parent in path.parents)


def _is_installed(name: str) -> bool:
    module = name.removesuffix(".py")
    return module in sys.stdlib_module_names or PathFinder.find_spec(module, site.getsitepackages()) is not None


def _needs_plugins(files: list[Path], code: CodeFolder, sources: ImportScan) -> bool:
    """Airflow 1.10 let files import a plugin's classes from airflow.operators itself, or from a module in that."""
    imports = (name for file in files for name in sources.read(file).imports)
    has_plugins = code.root / "plugins" in search_path(code.root, code.root)
    return has_plugins and any(map(_FROM_PLUGIN.fullmatch, imports))
