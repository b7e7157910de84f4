"""The command line where there is no POSIX. No test runs on Windows itself."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from kubedag import portability
from kubedag.cli.main import COMMANDS
from tests.e2e.support.dags import dag
from tests.e2e.support.environment import ROOT
from tests.web.dev import Dev

PROGRAM = [sys.executable, "-P", Path(__file__).with_name("as_on_windows.py")]


def kubedag(*words, code=0, **env):
    done = subprocess.run([*PROGRAM, *words], cwd=ROOT, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def test_every_command_loads():
    assert set(COMMANDS) <= set(kubedag("--help").split())


@pytest.mark.parametrize("words", ["validate dags/etl.yaml", "plan dags/daily-sales.yaml", "graph dags/etl.yaml"])
def test_manifests_can_be_looked_at(words):
    assert kubedag(*words.split())


@pytest.mark.parametrize(
    "words",
    ["run dags/etl.yaml", "dev dags", "controller", "compile dags/airflow/v3_chain.py", "validate dags/airflow"],
)
def test_what_cannot_work_says_so(words):
    assert "On Windows, use WSL" in kubedag(*words.split(), code=2)


def test_remote_commands_work(tmp_path):
    dev = Dev(tmp_path)
    dev.write(dag("sales", {"id": "load", "bash": 'echo loaded; echo 7 >"$KUBEDAG_OUTPUTS/n"', "outputs": True}))
    with dev.running():
        env = dev.env | {"KUBEDAG_SERVER": dev.url}
        kubedag("trigger", "sales", "--wait", **env)
        assert "loaded" in kubedag("logs", "sales", "load", **env)
        assert "success" in kubedag("status", "sales", **env)
        kubedag("variables", "set", "region", "jp", **env)
        kubedag("files", "sales", "load", "--to", tmp_path / "fetched", **env)
    assert (tmp_path / "fetched/n").read_text() == "7\n"


def test_the_proxy_of_the_pages_serves_until_ctrl_c():
    script = f"""
import asyncio, runpy
runpy.run_path({str(PROGRAM[-1])!r})["take_posix_away"]()
from kubedag.cli.remote.api import Api
from kubedag.cli.remote.transport import Direct
from kubedag.cli.remote.ui_proxy import serve_ui_proxy
from kubedag.web import peers
peers._owner = lambda client, server: None  # as on any system but Linux
asyncio.run(serve_ui_proxy(Api(Direct("http://127.0.0.1:1", ""), None), 0, False))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as proxy:
        try:
            with requests.Session() as http:
                http.trust_env = False
                assert http.get(proxy.stdout.readline().partition("#")[0] + "api/v1/session").status_code == 401
        finally:
            proxy.send_signal(signal.SIGINT)
    assert proxy.returncode == 0


@pytest.mark.parametrize("path", ["..\\up", "C:/x", "a/b:stream", "a/.. /b", "NUL", "a/con.txt", "a."])
def test_a_fetched_file_cannot_leave_its_folder(path, monkeypatch):
    assert portability.can_name_a_file(path)
    monkeypatch.setattr(portability, "IS_POSIX", False)
    assert not portability.can_name_a_file(path)
    assert portability.can_name_a_file("day=1/.hidden/console.csv")
