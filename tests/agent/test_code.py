import base64
import io
import os
import subprocess
import tarfile

import pytest

from kubedag.agent import archive
from kubedag.agent.errors import BadCode
from tests.agent.harness import job_of, values

FILE, LINK, HARD = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def packed(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as target:
        for name, kind, text in entries:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o700
            member.size, member.linkname = (len(text), "") if kind == FILE else (0, text)
            target.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def test_code_keeps_its_inner_links_and_is_open_to_the_tasks_user(tmp_path):
    archive.unpack(packed(("link", LINK, "bin/go"), ("bin/go", FILE, "hi")), str(tmp_path))
    assert (tmp_path / "link").read_text() == "hi"
    assert (tmp_path / "bin/go").stat().st_mode & 0o777 == 0o777


@pytest.mark.parametrize(
    "entries",
    [
        [("../escaped", FILE, "x")],
        [("up", LINK, ".."), ("up/escaped", FILE, "x")],
        [("up", LINK, ".."), ("up/escaped", LINK, "code")],
        [("a", LINK, "b/.."), ("b", LINK, ".")],
        [("hard", HARD, "../escaped")],
        [("pipe", tarfile.FIFOTYPE, "")],
        [("big", FILE, "x" * 101)],
    ],
)
def test_an_archive_cannot_leave_its_folder_or_pass_its_limit(tmp_path, monkeypatch, entries):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(BadCode):
        archive.unpack(packed(*entries), str(tmp_path / "code"))
    assert os.listdir(tmp_path) == ["code"]


@pytest.fixture
def commits(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", "-C", tmp_path / "repo", *identity, *arguments], text=True).strip()

    (tmp_path / "repo/dags").mkdir(parents=True)
    git("init", "-q", "-b", "main")
    ids = {}
    for version in ("v1", "v2"):
        (tmp_path / "repo/dags/version").write_text(version)
        git("add", ".")
        git("commit", "-qm", version)
        git("tag", "-am", version, version)
        ids[version] = git("rev-parse", "HEAD")
    return ids


@pytest.mark.parametrize(("ref", "version"), [("HEAD", "v2"), ("v1", "v1"), ("short id", "v1")])
def test_a_git_job_pins_a_ref_and_uploads_the_folder(pod, commits, ref, version):
    pod.api.answer("code_put", "digest")
    spec = {"url": f"file://{pod.root}/repo", "ref": commits["v1"][:10] if " " in ref else ref, "path": "./dags/"}
    assert values(pod.run(job_of("git", spec))) == {"return_value": {"archive": "digest", "commit": commits[version]}}
    archive.unpack(base64.b64decode(pod.api.calls[0]["params"]["data"]), str(pod.root / "out"))
    assert (pod.root / "out/version").read_text() == version


def test_an_unknown_ref_is_named(pod, commits):
    outcome = pod.run(job_of("git", {"url": f"file://{pod.root}/repo", "ref": "mian"}))
    assert outcome.reason == "BadCode" and "mian" in outcome.message


def test_git_answers_a_servers_challenge_with_the_secret(pod, web):
    web.status = 401
    pod.secret("git", "username", "robot")
    pod.secret("git", "password", "s3cret $x\n")
    outcome = pod.run(job_of("git", {"url": f"http://{web.address}/repo.git", "secret": "deploy"}))
    assert "Authentication failed" in outcome.message
    assert web.requests[-1].headers["Authorization"] == "Basic " + base64.b64encode(b"robot:s3cret $x").decode()
