"""The `git` job: resolves a ref once, and gives the controller that commit's files as an archive."""

from __future__ import annotations

import base64
import gzip
import io
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from urllib.parse import urlsplit

from kubedag.agent import xcom
from kubedag.agent.errors import BadCode
from kubedag.agent.secrets import read_mount
from kubedag.agent.session import Session
from kubedag.protocol import limits, paths

_CREDENTIAL_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$KUBEDAG_GIT_USER" "$KUBEDAG_GIT_PASSWORD"; }; f'


def run(session: Session) -> None:
    found = fetch(session, session.spec)
    digest = session.api.call("code_put", data=base64.b64encode(found.pack(session.spec.get("path", ""))).decode())
    print(f"{session.spec.get('ref', 'HEAD')} is {found.commit}")
    session.xcom_push(xcom.RETURN_VALUE, {"archive": digest, "commit": found.commit})


def fetch(session: Session, source: dict[str, str]) -> Repository:
    """`source` is the Git model."""
    env = _environment(session, source["url"])
    return Repository(session.folder / "repository", source["url"], source.get("ref", "HEAD"), env)


def glance(session: Session, source: dict[str, str]) -> str:
    """Text that changes when the ref moves, at the cost of one small request. A commit's id gives none."""
    env = _environment(session, source["url"])
    return _git(env, "ls-remote", "--", source["url"], source.get("ref", "HEAD")).decode(errors="replace")


class Repository:
    def __init__(self, folder: str, url: str, ref: str, env: dict[str, str]) -> None:
        self._env = {**env, "GIT_DIR": folder}
        self._git("init", "--quiet", "--bare")
        try:
            self._git("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, ref)
            ref = "FETCH_HEAD"
        except BadCode:
            # A server hands out no commit by a short id, and may refuse a full one.
            if not re.fullmatch(r"[0-9a-f]{7,64}", ref):
                raise
            self._git("fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/heads/*")
        self.commit = self._git("rev-parse", "--verify", f"{ref}^{{commit}}").decode().strip()

    def export(self, path: str) -> str:
        """Writes a folder of the commit to a tar file, and gives that file's path."""
        folder = os.path.normpath(f"/{path}").lstrip("/")
        plain = f"{self._env['GIT_DIR']}/files.tar"
        self._git("archive", f"--output={plain}", f"{self.commit}:{folder}")
        return plain

    def pack(self, path: str) -> bytes:
        """The same files always give the same bytes, so the controller stores them once."""
        plain = self.export(path)
        too_large = BadCode("The Dag's code is over 32 MiB when packed. Set git.path to a smaller folder")
        if os.path.getsize(plain) > limits.MAX_UNPACKED_BYTES:
            raise too_large
        buffer = io.BytesIO()
        compressor = gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6, mtime=0)
        with tarfile.open(plain) as source, compressor, tarfile.open(fileobj=compressor, mode="w") as target:
            for member in source:
                member.mtime = 0
                target.addfile(member, source.extractfile(member) if member.isfile() else None)
        if buffer.tell() > limits.MAX_ARCHIVE_BYTES:
            raise too_large
        return buffer.getvalue()

    def read(self, path: str) -> bytes | None:
        """One file of the commit, or None if it has no such file."""
        answer = _git(self._env, "cat-file", "--batch", "--follow-symlinks", given=f"{self.commit}:{path}\n".encode())
        header, _, rest = answer.partition(b"\n")
        return rest[:-1] if re.fullmatch(rb"\w+ blob \d+", header) else None

    def _git(self, *arguments: str) -> bytes:
        return _git(self._env, *arguments)


def _git(env: dict[str, str], *arguments: str, given: bytes | None = None) -> bytes:
    done = subprocess.run(["git", *arguments], input=given, env=env, capture_output=True, check=False)
    if done.returncode:
        raise BadCode(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _environment(session: Session, url: str) -> dict[str, str]:
    if not shutil.which("git"):
        raise BadCode("Fetching the Dag's code needs git, which is not installed")
    session.mask(urlsplit(url).password or "")
    env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    folder = f"{session.secrets.folder}/{paths.GIT}"
    secret = read_mount(folder)
    if "password" in secret:
        session.mask(secret["password"])
        env.update(
            KUBEDAG_GIT_USER=secret.get("username", "git").strip(),
            KUBEDAG_GIT_PASSWORD=secret["password"].strip(),
            GIT_CONFIG_COUNT="1",
            GIT_CONFIG_KEY_0="credential.helper",
            GIT_CONFIG_VALUE_0=_CREDENTIAL_HELPER,
        )
    elif "ssh-privatekey" in secret and "known_hosts" in secret:
        session.mask(secret["ssh-privatekey"])
        # ssh refuses a key that others can read, or that lacks its last newline.
        key = session.folder.write("identity", secret["ssh-privatekey"].strip().encode() + b"\n")
        os.chmod(key, 0o600)
        options = ["BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=yes"]
        options.append(f"UserKnownHostsFile={folder}/known_hosts")
        env["GIT_SSH_COMMAND"] = shlex.join(["ssh", "-i", key, *(f"-o{option}" for option in options)])
    elif secret:
        raise BadCode("The Git Secret needs `username` and `password`, or `ssh-privatekey` and `known_hosts`")
    return env
