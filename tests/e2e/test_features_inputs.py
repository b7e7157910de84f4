"""Where a task's settings, code and files come from, on real pods. test_pods.py has code from a ConfigMap."""

import contextlib
import subprocess
from functools import partial
from http.server import BaseHTTPRequestHandler

from tests.e2e.support.dags import Tenant, connections, core, dag, dag_run
from tests.e2e.support.reports import python
from tests.e2e.support.tools import run
from tests.e2e.support.web import inbox_running, serving

SETTINGS = """
import os
from pathlib import Path
from kubedag.task import Variable

def main(var, conn):
    var.set("cursor", {"at": 7}, serialize_json=True)
    Path(os.environ["KUBEDAG_WORKSPACE"], "kept").write_text("from another run")
    assert (var.value.region, Variable.get("absent", "default"), var.json.limits) == ("kr", "default", {"rows": 5})
    assert (var.value.token, var.get("unnamed", None), conn.get("unnamed", None)) == ("s3cret", None, None)
    assert (conn.api.host, conn.api.extra_dejson) == ("api.test", {"page": 2})
"""
READ = """
def main(var):
    assert (open("/data/kept").read(), var.json.cursor) == ("from another run", {"at": 7})
"""


@contextlib.contextmanager
def git_served(folder):
    """Over Git's smart HTTP protocol, since a shallow fetch needs that."""

    class Backend(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer("advertisement", b"001e# service=git-upload-pack\n0000", "--advertise-refs")

        def do_POST(self):
            self.answer("result", b"")

        def answer(self, kind, heading, *options):
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            command = ["git", "upload-pack", "--stateless-rpc", *options, folder]
            self.send_response(200)
            self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
            self.end_headers()
            self.wfile.write(heading + subprocess.run(command, input=request, capture_output=True).stdout)

        def log_message(self, *_):
            pass

    with serving(Backend) as url:
        yield f"{url}/pipelines.git"


def test_variables_connections_and_an_existing_claim_carry_over_between_runs(kube, namespace):
    user, workspace = Tenant(kube, namespace), {"claim": "shared", "paths": ["/data"]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    user.apply(
        core("ConfigMap", "kubedag-variables", data={"region": "kr", "limits": '{"rows": 5}'}),
        core("Secret", "kubedag-variables", stringData={"token": "s3cret", "unnamed": "x"}),
        connections(api='{"conn_type": "http", "host": "api.test", "extra": {"page": 2}}', unnamed="http://x.test"),
        core("PersistentVolumeClaim", "shared", spec=claim),
        dag("write", python("write", SETTINGS, connections=["api"], secretVariables=["token"]), workspace=workspace),
        dag("read", python("read", READ), workspace=workspace),
    )
    for name in ("write", "read"):
        user.apply(dag_run(name, name))
        assert (ending := user.finished(name))["state"] == "success", ending


def test_code_comes_from_the_image_or_from_the_commit_that_the_run_began_with(kube, namespace, tmp_path):
    git = partial(run, "git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com")

    def commit(word):
        source = f"from urllib.request import urlopen\ndef tell(url): urlopen(url, b'\"{word}\"')\n"
        (tmp_path / "jobs" / "steps.py").write_text(source)
        git("add", ".")
        git("commit", "-m", word)

    (tmp_path / "jobs").mkdir()
    git("init", "-b", "main")
    commit("first")
    user = Tenant(kube, namespace)
    with inbox_running() as inbox, git_served(tmp_path) as url:
        tell = {"id": "tell", "upstream": ["gate"], "python": {"callable": "steps:tell"}}
        tell["python"]["kwargs"] = {"url": f"{inbox.url}/git"}
        gate = {"id": "gate", "wait": {"dag": "gate"}}
        listing = {"id": "list", "xcom": False, "bash": "test -f requirements.txt"}
        user.apply(
            dag("git", gate, tell, code={"git": {"url": url, "ref": "main", "path": "jobs"}}),
            dag("path", listing, code={"path": "/usr/share/kubedag"}),
            *(dag_run(name, name) for name in ("git", "path")),
        )
        kube.wait_for("DagRun", "git", namespace, lambda it: "gate" in it.get("status", {}).get("message", ""))
        commit("second")
        user.open_gate()
        assert inbox.wait_for("/git") == ["first"]
    assert [user.finished(name)["state"] for name in ("git", "path")] == ["success"] * 2
