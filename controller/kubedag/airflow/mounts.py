"""The project's folders that code names by their place in Airflow's containers, such as /opt/airflow/dbt.

A *place* is an absolute path, or one that is relative to Airflow's home.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kubedag.airflow.import_scan import OLD_HOME, OLD_PATH, PATH_START, Source

# Tasks find them in this variable, as PLACE=FOLDER with a path from the code folder.
MOUNTS = "KUBEDAG_MOUNTS"
_HOME = rf"AIRFLOW_HOME|{PATH_START}{OLD_HOME}"
_END = r"(?![\w.-])"
# What stands between a folder and a name that is joined to it, in a shell, an f-string or a call.
_JOINED = r"""(?:[]})"' ]{0,5}(?:[/,+] f?["']/?|/)([\w-][\w./-]*))?"""


def place_of(path: str) -> str:
    return match[1] if (match := OLD_PATH.fullmatch(path)) else path


def named_folders(sources: list[Source], mounts: Mapping[str, Path], dags: Path) -> dict[str, Path]:
    """By their places. Airflow's home holds what lies beside `dags`, unless something is mounted there."""
    text, found = "\n".join(source.code for source in sources), {}
    known = {"": dags.parent, **mounts}
    for top in ("", *(place for place in mounts if place.startswith("/"))):
        for rest in _paths_below(rf"{PATH_START}{re.escape(top)}" if top else _HOME, text):
            path = Path(top, rest)
            place = next(each for each in (path, *path.parents) if str(each) in known or each == Path())
            folder = known.get(str(place), known[""])
            # A mount of the whole project says little, so the next name tells what is meant.
            if dags.is_relative_to(folder) and place != Path("dags"):
                names = path.relative_to(place).parts[:1]
                place, folder = place.joinpath(*names), folder.joinpath(*names)
            is_usual = str(place) in ("dags", "include", "plugins") and folder == dags.parent / place
            if not (is_usual or dags.is_relative_to(folder) or place.name in ("logs", "tmp")) and os.path.isdir(folder):
                found[str(place)] = folder
    return dict(sorted(found.items()))


def _paths_below(folder: str, text: str) -> Iterator[str]:
    """Also those that are joined to a variable which holds the folder."""
    if not re.search(folder, text):
        return
    holders = re.findall(rf"""^ *(\w+)(?::[^=\n]*)? ?= ?.*(?:{folder})/?[]}})"']*$""", text, re.MULTILINE)
    start = "|".join([folder, *(rf"\b{name}" for name in dict.fromkeys(holders))])
    yield from (rest for rest in re.findall(rf"(?:{start}){_END}{_JOINED}", text) if ".." not in rest)


def given_mounts() -> dict[str, str]:
    """In a task, the innermost first."""
    pairs = [each.partition("=")[::2] for each in os.environ.get(MOUNTS, "").split(":") if each]
    return dict(sorted(pairs, reverse=True))


def mounted_at(path: str, mounts: Mapping[str, str]) -> str | None:
    """Its path from the code folder, if it is in one of these mounts."""
    if not (mounts and path.startswith("/")):
        return None
    old = OLD_PATH.match(path)
    inner = path[old.start(1) :] if old else path.removeprefix(f"{os.environ['AIRFLOW_HOME']}/")
    found = (folder + inner[len(place) :] for place, folder in mounts.items() if f"{inner}/".startswith(f"{place}/"))
    return next(found, None)
