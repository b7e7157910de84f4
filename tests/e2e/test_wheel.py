"""The built wheel, on other systems and on the newest Python."""

import pytest

from tests.web.dev import Dev

from .support.dags import dag
from .support.environment import ROOT
from .support.programs import TOOLS
from .support.tools import run


def uv(*words, **options):
    return run("uv", *words, "--quiet", "--system-certs", **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--out-dir", folder)
    return next(folder.glob("*.whl"))


MACOS = [pytest.param(f"{processor}-apple-darwin", marks=pytest.mark.slow) for processor in ("aarch64", "x86_64")]


@pytest.mark.parametrize("system", ["x86_64-pc-windows-msvc", *MACOS])
def test_it_installs_with_no_compiler(wheel, system):
    options = ["--python-platform", system, "--python-version", "3.13", "--only-binary", ":all:"]
    output = wheel.with_name(f"{system}.txt")
    uv("pip", "compile", "-", *options, "--output-file", output, input=str(wheel))
    assert ("\nuvloop==" in output.read_text()) == ("windows" not in system)


@pytest.mark.slow
def test_it_works_on_the_newest_python(wheel, tmp_path):
    python, kubedag = tmp_path / "venv/bin/python", tmp_path / "venv/bin/kubedag"
    uv("venv", "--python", TOOLS / "newest-python/bin/python", tmp_path / "venv")
    uv("pip", "install", "--python", python, wheel, "pytest", "pytest-asyncio", "pytest-timeout")
    check = "import sys, kubedag; assert sys.version_info >= (3, 13) and kubedag.__file__.startswith(sys.prefix)"
    run(python, "-c", check)
    assert "Warning" not in run(kubedag, "run", ROOT / "dags/etl.yaml").stderr

    dev = Dev(tmp_path, python=python)
    dev.write(dag("sales", {"id": "load", "bash": "echo loaded {{ 6 * 7 }}"}))
    with dev.running():
        run(kubedag, "trigger", "sales", "--wait", env=dev.env)
        assert "loaded 42" in run(kubedag, "logs", "sales", "load", env=dev.env).stdout
        assert dev.http.get(dev.url).ok
    run(python, "-m", "pytest", "-p", "no:cacheprovider", "tests/kube/test_older_clusters.py")
