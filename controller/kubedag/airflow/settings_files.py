"""Where a project keeps its Airflow's settings. A DagSource fetches the same files that `compile` reads."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

CONFIG_FILES = ("airflow.cfg", "config/airflow.cfg")
COMPOSE_FILES = tuple(
    f"{name}{override}.{suffix}"
    for name in ("compose", "docker-compose")
    for override in ("", ".override")
    for suffix in ("yaml", "yml")
)
_OTHERS = ("Dockerfile", "values.yaml")


def dags_above(path: Path) -> Path | None:
    """The `dags` that it is or lies in."""
    return next((each for each in (path, *path.parents) if each.name == "dags"), None)


def project_folders(root: Path, inside: Path) -> list[Path]:
    """The code folder, and the one that holds the `dags` which `inside` is or lies in."""
    dags = dags_above(inside)
    return list(dict.fromkeys([root, dags.parent if dags else root]))


def deployment_files(projects: list[Path], exists: Callable[[Path], bool]) -> Iterator[Path]:
    """A Compose file one folder further up counts if it mounts this project."""
    above = projects[-1].parent
    mount = re.compile(rb"""(?:[\s"'\[]|[.}]/)%b(?:/dags)?/?[:\s"']""" % re.escape(bytes(Path(projects[-1].name))))
    for folder in dict.fromkeys([*projects, above]):
        composed = list(filter(exists, map(folder.joinpath, COMPOSE_FILES)))
        if folder in projects:
            yield from filter(exists, map(folder.joinpath, _OTHERS))
            # Compose gives .env only to the containers that name it. Astro, which takes only an override, to all.
            if exists(folder / ".env") and all("override" in path.name for path in composed):
                yield folder / ".env"
        elif not any(mount.search(path.read_bytes()) for path in composed):
            continue
        for path in composed:
            from kubedag.airflow.deployment import env_files

            exists(folder / ".env")  # for the values that it names
            yield from (path, *filter(exists, env_files(path)))


def environment_files(folder: Path) -> set[Path]:
    """Those that its Compose files name."""
    if not (composed := list(filter(Path.is_file, map(folder.joinpath, COMPOSE_FILES)))):
        return set()
    from kubedag.airflow.deployment import env_files

    return {file for path in composed for file in env_files(path)}
