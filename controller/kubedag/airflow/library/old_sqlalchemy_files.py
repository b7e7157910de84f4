"""Where SQLAlchemy 1.4 is kept. An environment can hold only one version, so it has a folder of its own."""

import importlib.util
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_LIST = Path(__file__).with_name("old_sqlalchemy.txt")
FOLDER = "sqlalchemy-1.4"


def folder() -> Path:
    """The one that the image has. On a user's machine it is installed into the cache, when it is first needed."""
    if beside_airflow().is_dir():
        return beside_airflow()
    from kubedag.agent import local_packages

    cached = local_packages.home().with_name(f"{FOLDER}-{sys.implementation.cache_tag}")
    if not cached.is_dir():
        _install(cached)
    return cached


def version() -> str:
    return _LIST.read_text().partition("\nsqlalchemy==")[2].split()[0]


def beside_airflow() -> Path:
    airflow = importlib.util.find_spec("airflow")
    assert airflow and airflow.origin
    return Path(airflow.origin).parent.with_name(FOLDER)


def _install(target: Path) -> None:
    from kubedag.agent.installer import find_uv

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as work:
        options = ["--quiet", "--no-deps", "--compile-bytecode", "--python"]
        command = [find_uv(), "pip", "install", *options, sys.executable, "--target", f"{work}/new", "-r", str(_LIST)]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            # No ImportError, which pandas and the providers would take to mean that they should do without.
            raise RuntimeError(
                f"Files for Airflow 2 need SQLAlchemy 1.4, which could not be installed: {done.stderr.strip()}\n"
                f"Install it with: pip install --no-deps --target {beside_airflow()} -r {_LIST}"
            )
        with suppress(OSError):  # another process was quicker
            Path(work, "new").rename(target)
