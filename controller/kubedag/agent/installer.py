"""Resolves and installs a list of requirements with uv, into an environment that lies over this Python's packages.

uv is shown the metadata of what the image has, as if that were installed there. So it keeps what fits, asks no index
for it, and installs only the rest.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from kubedag.agent import packages
from kubedag.agent.errors import Problem
from kubedag.protocol import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from kubedag.agent.connection import Connection
    from kubedag.protocol.job import Install

LOCK = "versions.txt"
AIRFLOW_ITSELF = ("apache-airflow", "apache-airflow-core", "apache-airflow-task-sdk")
PROVIDERS = "apache-airflow-providers-"
# Ends a pin that tasks get from a folder beside the image's own version, so the other packages must fit the pin.
FOR_AIRFLOW_2 = "  # for Airflow 2"
_STAND_IN = "IN_IMAGE"
_VERSION = re.compile(r"(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z0-9.]+)?")
_MAX_MESSAGE = 3000
_SCRIPT = """\
#!/bin/sh
'''exec' "${{0%/*}}/python" "$0" "$@"
' '''
import sys
from importlib.metadata import EntryPoint
sys.exit(EntryPoint({0.name!r}, {0.value!r}, "").load()())
"""


class BadRequirements(Problem):
    """Another try would end the same way."""

    reason = "BadRequirements"
    whole = ""  # uv's message, of which a long one is shown only in part


class IndexUnavailable(Problem):
    reason = "IndexUnavailable"


def name_in(requirement: str) -> str:
    """The package's name in its normal form, or "" for an option or a bare URL."""
    found = re.match(r"([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@]|--)", requirement)
    return re.sub(r"[-_.]+", "-", found[1]).lower() if found else ""


def index_variables(connection: Connection) -> dict[str, str]:
    """For uv's environment, since any user of a machine can read a command's arguments."""
    host, path = connection.host or "", connection.schema or ""
    scheme = path if path in ("http", "https") else "http" if connection.conn_type == "http" else "https"
    if "://" in host:
        scheme, _, host = host.partition("://")
    host, _, more = host.partition("/") if host.count(":") < 2 else (f"[{host}]", "", "")
    if not host:
        example = "https://USER:PASSWORD@example.com/simple"
        raise BadRequirements(f"The Connection {connection.conn_id!r} names no host. Give it as {example}")
    parts = [f"{host}:{connection.port}" if connection.port else host, more, "" if path in ("http", "https") else path]
    has_fallback = str(connection.extra_dejson.get("fallback")).lower() == "true"
    url = f"{scheme}://{'/'.join(part.strip('/') for part in parts if part)}"
    env = {"UV_INDEX" if has_fallback else "UV_DEFAULT_INDEX": f"kubedag={url}"}
    if connection.login or connection.password:
        env["UV_INDEX_KUBEDAG_USERNAME"] = str(connection.login or "__token__")
        env["UV_INDEX_KUBEDAG_PASSWORD"] = str(connection.password or "")
    return env


def install(
    wanted: Install, environment: Path, env: Mapping[str, str], lock: str = "", say: Callable[[str], object] = print
) -> None:
    """`environment` is a new folder, and can be moved afterwards. `lock` has versions to keep to. Raises Problem."""
    site = Path(packages.site_of(str(environment)))
    site.mkdir(parents=True)
    packages.link_python(str(environment))
    image = distributions(packages.image_folders())
    beside = [line.removesuffix(FOR_AIRFLOW_2) for line in wanted["requirements"] if line.endswith(FOR_AIRFLOW_2)]
    _add_stand_ins(image, site, {name_in(pin): pin.partition("==")[2] for pin in beside if wanted["airflow"]})
    requirements = [*wanted["requirements"], *(_airflow(image, wanted["requirements"]) if wanted["airflow"] else ())]
    # Of two packages that conflict, uv keeps the first one new. A provider that is years old would not even load.
    requirements.sort(key=lambda line: not name_in(line).startswith(PROVIDERS))
    _run_uv(environment, requirements, [*wanted["constraints"], lock], env, say)
    for marker in list(site.glob(f"*/{_STAND_IN}")):
        shutil.rmtree(marker.parent)
    added = distributions([str(site)])
    (environment / LOCK).write_text("".join(f"{_pin(name, added[name])}\n" for name in sorted(added)))
    for name in ("direct_url.json", "uv_cache.json"):  # an address may hold a token
        for file in site.glob(f"*.dist-info/{name}"):
            file.unlink()
    (environment / packages.MODULES).write_text("\n".join(_modules(site, added)))
    _join_image(environment, site, [each for name, each in image.items() if name not in added])


def distributions(folders: list[str]) -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    for each in metadata.distributions(path=folders):
        if each.read_text("METADATA") or each.read_text("PKG-INFO"):
            found.setdefault(name_in(each.metadata["Name"] or ""), each)
    return found


def _add_stand_ins(image: dict[str, metadata.Distribution], site: Path, beside: dict[str, str]) -> None:
    """The image's packages keep their own version of one that is `beside` it, so what they ask of it does not count."""
    for name, each in image.items():
        if name and _VERSION.fullmatch(version := beside.get(name) or each.version or ""):  # uv would stop at any other
            folder = site / f"{name.replace('-', '_')}-{version}.dist-info"
            folder.mkdir()
            text = each.read_text("METADATA") or each.read_text("PKG-INFO") or ""
            for other in beside:
                text = re.sub(rf"(?im)^Requires-Dist: {re.escape(other)}(?![\w.-]).*\n", "", text)
            if name in beside:
                text = re.sub(r"(?m)^Version: .*", f"Version: {version}", text, count=1)
            (folder / "METADATA").write_text(text, "utf-8")
            (folder / _STAND_IN).touch()
            (folder / "RECORD").write_text("".join(f"{folder.name}/{n},,\n" for n in ("METADATA", _STAND_IN, "RECORD")))


def _airflow(image: dict[str, metadata.Distribution], requirements: list[str]) -> list[str]:
    """With these among the requirements, nothing is installed that Airflow or one of its providers cannot run with."""
    named = set(map(name_in, requirements))
    pinned = [f"{name}=={image[name].version}" for name in AIRFLOW_ITSELF if name in image]
    return pinned + [f"{name}>={image[name].version}" for name in image.keys() - named if name.startswith(PROVIDERS)]


def _run_uv(
    environment: Path,
    requirements: list[str],
    constraints: list[str],
    env: Mapping[str, str],
    say: Callable[[str], object],
) -> None:
    command = [find_uv(), "pip", "install", "--python", packages.python_of(str(environment)), "--color=never"]
    command += uv_options(requirements)
    files = {"requirements": requirements, "constraints": constraints}
    for name, lines in files.items():
        if any(lines):
            (environment / f"{name}.txt").write_text("\n".join(lines), "utf-8")
            command.append(f"--{name}={name}.txt")
    env = {**os.environ, "UV_PYTHON_DOWNLOADS": "never", "UV_NO_PROGRESS": "1", **env}
    said: list[str] = []
    try:
        with subprocess.Popen(
            command,
            cwd=environment,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            for line in (each.decode(errors="replace") for each in process.stdout or ()):
                if not line.startswith("Using Python"):
                    say(line.rstrip())
                if said or line.startswith("error"):
                    said.append(line)
    except OSError as error:
        raise BadRequirements(f"uv cannot run here: {error}") from None
    for name in files:
        (environment / f"{name}.txt").unlink(missing_ok=True)
    if process.returncode:
        raise failure("".join(said).removeprefix("error: ").strip() or f"uv ended with code {process.returncode}")


def failure(whole: str) -> Problem:
    half = _MAX_MESSAGE // 2  # uv draws its conclusion at the end
    message = whole if len(whole) <= _MAX_MESSAGE else f"{whole[:half]}\n[...]\n{whole[-half:]}"
    is_outage = re.search(r"Request failed after|Failed to (fetch|download(?! and build))|timed out", message)
    if is_outage and not re.search(r"client error \(4(?!29)|Hash mismatch|build backend returned an error", whole):
        return IndexUnavailable(message)
    error = BadRequirements(message)
    error.whole = whole
    return error


def uv_options(requirements: list[str]) -> list[str]:
    """uv takes these two of pip's options only as arguments."""
    hosts = (re.fullmatch(r"--trusted-host[\s=]+(\S+)", line) for line in requirements)
    return [f"--allow-insecure-host={host[1]}" for host in hosts if host] + ["--pre"] * ("--pre" in requirements)


def find_uv() -> str:
    brought = Path(__file__).parents[2] / paths.UV
    if brought.is_file():
        return str(brought)
    from uv import find_uv_bin

    return find_uv_bin()


def _pin(name: str, distribution: metadata.Distribution) -> str:
    """What comes from a URL or from Git can change under one version, so its files count too."""
    pin = f"{name}=={distribution.version}"
    if not distribution.read_text("direct_url.json"):
        return pin
    files = sorted(line for line in (distribution.read_text("RECORD") or "").splitlines() if ".dist-info/" not in line)
    return f"{pin}  # {hashlib.sha256(repr(files).encode()).hexdigest()}"


def _modules(site: Path, added: dict[str, metadata.Distribution]) -> list[str]:
    """Airflow looks for plugins and providers as it loads, so one of those changes it too."""
    groups = {point.group for each in added.values() for point in each.entry_points}
    names = {path.name.partition(".")[0] for path in site.iterdir() if not path.name.endswith("-info")}
    return sorted(names | {"airflow" for group in groups if "airflow" in group})


def _join_image(environment: Path, site: Path, image: list[metadata.Distribution]) -> None:
    """The image's commands get copies, since their own would start a Python that lacks the new packages."""
    shutil.copyfile(Path(__file__).with_name("packages_site.py"), site / "_kubedag_image.py")
    (site / "_kubedag_image.txt").write_text("\n".join(packages.image_folders()))
    (site / "_kubedag_image.pth").write_text("import _kubedag_image\n")
    for point in (point for each in image for point in each.entry_points if point.group == "console_scripts"):
        script = environment / "bin" / os.path.basename(point.name)
        if not script.exists():
            script.write_text(_SCRIPT.format(point))
            script.chmod(0o755)
