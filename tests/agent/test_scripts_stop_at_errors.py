"""A script stops at its first error, unless its shebang says how it is to run."""

import subprocess

import pytest

from kubedag.protocol.shebang import BadShebang, check_shebang, read_shebang
from tests.agent.harness import bash

with_and_without_sidecar = pytest.mark.parametrize("xcom", [True, False])


@with_and_without_sidecar
def test_every_shell_stops_at_the_first_error(bare_pod, xcom):
    outcome = bare_pod.run(bash("echo before\n(exit 7)\necho after", xcom=xcom))
    assert (outcome.verdict, outcome.exit_code, bare_pod.log) == ("failed", 7, "before\n")


@with_and_without_sidecar
def test_a_failure_inside_a_pipe_counts_where_the_shell_can_tell(bare_pod, xcom):
    has_pipefail = subprocess.run([*bare_pod.shell, "-c", "set -o pipefail"], capture_output=True).returncode == 0
    assert bare_pod.run(bash("(exit 7) | :\necho after", xcom=xcom)).exit_code == (7 if has_pipefail else 0)


@with_and_without_sidecar
@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("false | cat", "failed"),
        ("rows=$(false; echo 0)", "failed"),
        ("exit 99", "skipped"),
        ('false || true; if false; then :; fi; echo "$unset"; bash -c "false | cat; false; true"', "success"),
        ("set +e; false", "success"),
        ("#!/bin/bash\nfalse", "success"),
        ("#!/bin/bash -e\nfalse", "failed"),
        ("#!/bin/bash -e\nfalse | cat", "success"),
        ("#!/bin/bash -eo pipefail\r\nfalse | cat", "failed"),
        ("#! /bin/sh -u\necho $unset", "failed"),
        ("#!/usr/bin/env -S bash -e -o pipefail\nfalse | cat", "failed"),
        ("#!/usr/bin/env -S A='1 2' bash -e\n[ \"$A\" = '1 2' ]; [ -z \"$KUBEDAG_SHEBANG$1\" ]", "success"),
        ("#!/opt/elsewhere/bash -e\n[[ -n $BASH_VERSION ]]", "success"),
    ],
)
def test_bash_is_strict_unless_a_shebang_decides(pod, xcom, script, verdict):
    assert pod.run(bash(f"{script}\necho reached", xcom=xcom)).verdict == verdict, pod.log
    assert ("reached" in pod.log) == (verdict == "success")


def test_a_shell_that_the_image_lacks_is_named(bare_pod):
    outcome = bare_pod.run(bash("#!/usr/bin/env zsh\necho reached"))
    assert outcome.verdict == "failed" and "asks for zsh" in outcome.message


def test_a_broken_pipe_is_explained(pod):
    assert "| head" in pod.run(bash("yes | head -1")).message


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("#!/usr/bin/env -Sbash -e", ["bash", "-e"]),
        ("#!/usr/bin/env --split-string='sh -e'", ["sh", "-e"]),
        ("#!/bin/busybox sh -e  # small", ["/bin/busybox", "sh", "-e"]),
    ],
)
def test_a_shebang_is_read_in_each_spelling(line, command):
    assert read_shebang(f"{line}\ntrue") == ([], command)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#!/usr/bin/env python3", "Use `python`"),
        ("#!/usr/bin/env -S perl -w", "'perl'"),
        ("#!/usr/bin/fish", "only a shell"),
        ("#!/bin/busybox awk", "'awk'"),
        ("#!/usr/bin/env -i bash", "'-i'"),
        ("#!/usr/bin/env", "names no shell"),
        ("#!/bin/sh 'x", "quotation"),
        ("#!/bin/sh " + "x" * 2000, "over 1,000"),
    ],
)
def test_any_other_shebang_is_refused(line, message):
    with pytest.raises(BadShebang, match=message) as raised:
        read_shebang(f"{line}\ntrue")
    assert check_shebang(f"{line}\ntrue") == str(raised.value)


def test_a_shebang_that_is_still_a_template_is_judged_later():
    assert check_shebang("#!{{ params.shell | raw }}\ntrue") is None
