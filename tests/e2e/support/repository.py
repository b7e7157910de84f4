"""A Git repository that a test commits to, and serves to pods."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self._git("init", "--quiet", "--initial-branch=main")

    def commit(self, files) -> str:
        """A value is a file's text, a manifest, or None to remove the file."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_text(content if isinstance(content, str) else json.dumps(content))
        self._git("add", "--all")
        self._git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=edit")
        return self._git("rev-parse", "HEAD")

    @contextmanager
    def served(self, host, port):
        """Gives its URL."""
        options = ["--export-all", "--reuseaddr", f"--listen={host}", f"--port={port}", f"--base-path={self.path}"]
        # Not `git daemon`, which would leave its child running.
        with subprocess.Popen([f"{self._git('--exec-path')}/git-daemon", *options]) as daemon:
            try:
                while not _is_listening(host, port):
                    assert daemon.poll() is None
                    time.sleep(0.05)
                yield f"git://{host}:{port}/.git"
            finally:
                daemon.terminate()

    def _git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.path, text=True).strip()


def _is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
