"""Which files of a code folder the tasks of one DAG file may read, as far as their text tells.

In doubt a file counts, since a task that lists a folder would not notice that some of it is missing.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kubedag.airflow.import_scan import COMMENT_LINE, Source, dags_folder

# A file of these kinds may name further ones.
_MAY_NAME = re.compile(
    r"\.(bash|cfg|conf|hql|ini|ipynb|j2|jinja2?|json|properties|py|r|scala|sh|sql|toml|tpl|txt|ya?ml)", re.IGNORECASE
)
INSTALLED = "site-packages"
_MAX_TEXT_BYTES = 2**22
_WORD = re.compile(r"[\w.-]+")
# A word at the end of a path or a command's argument, or before a part that is computed or a pattern.
_OPEN_END = re.compile(
    r"""(?<![\w.-])([\w.-]++)(?=/?\\?["'`]|/?[ \t]*(?:$|[;&|)])|/?[ \t]+[-/.$]|/\s|/[\w./=-]{0,200}+[*?\[{$%])"""
    r"""|/([\w.-]+)(?![\w./-])|\b(?:cd|ls|find|-[-\w]+)[ =]+([\w.-]+)(?![\w./-])""",
    re.MULTILINE,
)
_LISTS = re.compile(r"\b(listdir|scandir|iterdir|i?glob|ls)\b")
_LISTS_ALL = re.compile(
    r"""\b(walk|rglob|copytree|make_archive)\(|\*/[A-Za-z_*\[{]|/\*\*|\bfind \\?[-/.$"'{]|\b(tar|rsync|s3 sync) """
    r"|\b(zip|cp) (-\w+ )*-\w*[arR]"
)
_OWN_PLACE = re.compile(
    r"""__file__|AIRFLOW_HOME|(?i:dags_folder)|cwd\(|Path\(\)|["' ]\.\.?/?["' ]|["' ]\*\*?/[A-Za-z_*\[{]"""
    r"""|(/airflow|["'/]dags)/?["'\s*]"""
)
_ANY_NAME = re.compile(r"""(?:[*?}"']|%[sd]|\$\w+)(\.\w+)""")
_MODULE = re.compile(r"""(?:-m\W{1,4}|\b(?:import_\w+\(f?["']|import |from ))([\w.]+)""")
_VARIABLE = re.compile(r"""(?:["']|\bvar\.value\.|\bvar\.json\.)([\w-]+(?:[\w./ -]*(?=["']))?)""")
_FROM_OUTSIDE = re.compile(r"Variable\.get|xcom_pull|getenv|environ|\bparams\b|\.conf[.\[]")
_CALLS_LISTING = re.compile(r"\b(listdir|scandir|iterdir|[ir]?glob|walk)\(")
_TEMPLATE = r"\{\{ *(var\.|params|dag_run\.conf|\w+\.xcom_pull)"
_LISTS_TEMPLATE = re.compile(rf"\b(ls|find) (-\w+ )*\W{{0,2}}{_TEMPLATE}|{_TEMPLATE}[^{{}}]*\}}\}}\W{{0,2}}/\*")
# dbt finds its project by itself, and reads these folders unless the project names others.
_DBT_PROJECT = "dbt_project.yml"
_DBT_FOLDERS = ("data", "dbt_packages", "macros", "models", "seeds", "snapshots", "tests")


@dataclass(frozen=True)
class _Mentions:
    words: frozenset[str]
    folders: frozenset[str]  # the words that may stand for all that is in a folder
    suffixes: frozenset[str]  # of names that are computed
    modules: frozenset[str]  # the parts of the dotted names that it imports or runs
    lists: bool
    lists_all: bool  # also what is in subfolders
    has_own_place: bool
    lists_unknown: bool  # a folder that a Variable, a param or an XCom names

    @property
    def is_everything(self) -> bool:
        return self.lists_unknown or (self.lists_all and self.has_own_place)


def _joined(parts: list[_Mentions]) -> _Mentions:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    values: list[Any] = [any(each) if isinstance(each[0], bool) else frozenset().union(*each) for each in columns]
    return _Mentions(*values)


def named_files(sources: list[Source], root: Path, files: Collection[Path], variables: Mapping[str, str]) -> set[Path]:
    """`sources` are the DAG file and the code that it runs. The result has them too."""
    found = {source.path for source in sources}
    homes = {root, dags_folder(root, sources[0].path), *(path.parent for path in found)}
    texts = [source.code for source in sources]
    keys = {key for text in texts for key in _VARIABLE.findall(text)} & variables.keys()
    texts += [f"'{variables[key]}'" for key in keys]
    mentions = _joined([*map(_mentions, texts)])
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for path in files:
        # Tasks have their own packages, so a virtual environment's count only if the code reaches for them.
        if INSTALLED not in path.parts[len(root.parts) :] or INSTALLED in mentions.words:
            by_folder[path.parent].append(path)
    while True:
        new = _named_in(mentions, root, homes, by_folder) - found
        found |= new
        further = [path for path in new if _may_name(path, mentions)]
        if not further or mentions.is_everything:
            return found & {*files}
        mentions = _joined([mentions, *(_mentions(path.read_text(errors="replace")) for path in further)])


@lru_cache(1024)  # DAG files share their helpers and settings
def _mentions(text: str) -> _Mentions:
    text = COMMENT_LINE.sub("", text)
    if "seed-paths" in text or "model-paths" in text:  # YAML needs no quotes around these folders
        text += re.sub(r"[][,]", "'", "".join(re.findall(r"-paths:.*\n?", text)))
    if re.search(r"\bdbt\b|\b(Dbt|dbtR)", text):
        text += f"\n{_DBT_PROJECT}"
    folders = frozenset(word for groups in _OPEN_END.findall(text) for word in groups)
    modules = frozenset(part for name in _MODULE.findall(text) for part in name.split("."))
    words, suffixes = frozenset(_WORD.findall(text)), frozenset(_ANY_NAME.findall(text))
    lists, lists_all, has_own_place = (bool(pattern.search(text)) for pattern in (_LISTS, _LISTS_ALL, _OWN_PLACE))
    return _Mentions(words, folders, suffixes, modules, lists, lists_all, has_own_place, _lists_unknown(text))


def _lists_unknown(text: str) -> bool:
    """It follows such a value through assignments, and not through calls."""
    unknown: set[str] = set()
    for line in text.splitlines() if _CALLS_LISTING.search(text) else ():
        if _FROM_OUTSIDE.search(line) or not unknown.isdisjoint(re.findall(r"\w+", line)):
            if _CALLS_LISTING.search(line):
                return True
            unknown.update(re.findall(r"^\s*(\w+)(?::[^=]*)? = ", line))
    return bool(_LISTS_TEMPLATE.search(text))


def _may_name(path: Path, mentions: _Mentions) -> bool:
    """A module that is neither imported nor named does not run."""
    is_used = path.name in mentions.words or path.stem in mentions.modules
    is_idle = path.suffix == ".py" and (not is_used or INSTALLED in path.parts)
    return bool(_MAY_NAME.fullmatch(path.suffix)) and not is_idle and path.stat().st_size < _MAX_TEXT_BYTES


def _named_in(said: _Mentions, root: Path, homes: set[Path], by_folder: dict[Path, list[Path]]) -> set[Path]:
    """The code reaches `homes` without their names: from `__file__`, or as the folder that it starts in."""

    def is_in(name: str, known: frozenset[str]) -> bool:
        return name in known or (not _WORD.fullmatch(name) and said.words.issuperset(_WORD.findall(name)))

    # `dags` is in most paths, and says little by itself.
    whole = said.words if said.lists_all else said.folders - {"dags"}
    found: set[Path] = set()
    projects = [it for it in by_folder if _DBT_PROJECT in said.words and (it / _DBT_PROJECT).is_file()]
    of_dbt = {project / name for project in projects for name in _DBT_FOLDERS}
    for folder, paths in by_folder.items():
        is_named = said.is_everything or any(is_in(part, whole) for part in folder.relative_to(root).parts)
        is_named = is_named or not of_dbt.isdisjoint([folder, *folder.parents])
        is_near = folder in homes or is_in(folder.name, said.words)
        if is_named or (is_near and said.lists):
            found.update(paths)
        else:
            found.update(it for it in paths if is_in(it.name, said.words) or (is_near and it.suffix in said.suffixes))
            found.update(it for it in paths if it.suffix == ".py" and it.stem in said.modules)
    return found
