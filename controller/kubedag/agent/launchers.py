"""The commands that start each container: the little that must work before any of our files can be reached."""

from __future__ import annotations

import base64
import io
import zipfile
from functools import cache
from pathlib import Path

from kubedag.agent.library import library_files
from kubedag.agent.wrappers import read_wrapper
from kubedag.protocol import paths, result

SIDECAR_DEADLINE = 120

_NO_SIDECAR = result.Result(result.NOT_STARTED, "The sidecar did not answer", reason="NoSidecar")

_PYTHON_START = f"""\
import os, sys, time, _signal
_signal.signal(15, lambda *_: os._exit(143))
sys.path[:] = filter(None, sys.path)
folder = os.environ.get("{paths.ENV_FOLDER}", "{paths.FOLDER}")
"""
_PYTHON_WAIT = f"""\
deadline = time.monotonic() + {SIDECAR_DEADLINE}
while not os.path.exists(folder + "/{paths.PIPES}"):
    if time.monotonic() > deadline:
        with open(os.environ.get("{paths.ENV_TERMINATION_LOG}", "{paths.TERMINATION_LOG}"), "wb") as log:
            log.write({result.encode(_NO_SIDECAR)!r})
        sys.exit(125)
    time.sleep(0.005)
"""
_PYTHON_UNPACK = f"""\
import binascii
with open(folder + "/{paths.LIBRARY}", "wb") as archive:
    archive.write(binascii.a2b_base64(os.environ.pop("{paths.ENV_LIBRARY}")))
"""


def sidecar(mode: str) -> list[str]:
    return ["python3", "-I", "-c", f"from kubedag.agent.sidecar import main; main({mode!r})"]


def python(*, with_sidecar: bool, with_library: bool) -> list[str]:
    source = _PYTHON_START
    if with_sidecar:
        source += _PYTHON_WAIT
    elif with_library:
        source += _PYTHON_UNPACK
    if with_library:
        source += f'sys.path.insert(0, folder + "/{paths.LIBRARY}")\n'
    mode = "with_sidecar" if with_sidecar else "alone"
    return ["python3", "-u", "-c", f"{source}from kubedag.agent.pod import {mode}; {mode}()"]


def shell(*, with_sidecar: bool) -> list[str]:
    return ["sh", "-c", _wrapper(with_sidecar), "kubedag"]


@cache
def _wrapper(with_sidecar: bool) -> str:
    records = {"no_sidecar": _NO_SIDECAR} if with_sidecar else {"stopped": result.Result(result.STOPPED)}
    lines = [f"kd_{name}={result.encode(record).decode().strip()!r}" for name, record in records.items()]
    lines.append(f"kd_patience={SIDECAR_DEADLINE}")
    parts = ("start", "await") if with_sidecar else ("start", "script", "common", "alone")
    return "\n".join([*lines, read_wrapper(*parts)])


@cache
def packed_library() -> str:
    """The runner as a zip in base64, for a pod that has no sidecar to bring it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("kubedag/__init__.py"), "")
        for name, path in library_files().items():
            archive.writestr(zipfile.ZipInfo(name), Path(path).read_bytes(), zipfile.ZIP_DEFLATED)
    return base64.b64encode(buffer.getvalue()).decode()
