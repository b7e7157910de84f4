"""Runners for the programs that a user would type, aimed at the cluster under test."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from .environment import KUBECONFIG, ROOT

CLUSTER_TOOLS = Path(os.environ.get("CLUSTER_TOOLS", Path.home() / ".cache" / "test-cluster")) / "bin"
# A `kubedag dev` that somebody has left running must not stand in for the cluster.
_NO_DEV = {"XDG_STATE_HOME": str(ROOT / ".cluster" / "state")}


def run(*command, input=None, check=True, env=None, timeout=400) -> subprocess.CompletedProcess[str]:
    path = os.pathsep.join([str(Path(sys.executable).parent), str(CLUSTER_TOOLS), os.environ["PATH"]])
    done = subprocess.run(
        [str(word) for word in command],
        input=input,
        env={**os.environ, "PATH": path, "KUBECONFIG": KUBECONFIG, **_NO_DEV, **(env or {})},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    if check and done.returncode:
        raise AssertionError(f"{done.args} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


kubectl = partial(run, "kubectl")
helm = partial(run, "helm")
kubedag = partial(run, "kubedag")
