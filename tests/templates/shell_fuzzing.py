"""Runs generated scripts in real shells, in a scratch folder whose PATH has only stand-ins and a few harmless tools."""

import re
import shutil
import subprocess

from kubedag.templates.script import RefusedValueError, Value
from kubedag.templates.shell_scanner import assemble
from tests.templates.script_generator import ACCOMPLICES, HOSTILE_VALUES, ORDINARY_VALUES, Generator

SHELLS = ["bash", "dash", "busybox sh"]
# `make test` needs nothing but sh. The end-to-end tests need all three.
INSTALLED = [shell for shell in SHELLS if shutil.which(shell.split()[0])] or ["sh"]
_TOOLS = ["sh", "bash", "dash", "busybox", "cat", "touch", "tee", "cp", "wc", "env", "xargs", "chmod", "printf", "true"]
_STAND_INS = {
    "ssh": 'while [ "${1#-}" != "$1" ]; do shift 2; done; shift; [ $# = 0 ] && exec sh; exec sh -c "$*"',
    "sudo": 'case $1 in -u) shift 2;; -s) shift; exec sh -c "$*";; esac; exec "$@"',
    "runuser": 'exec sh -c "$3"',
    "flock": 'exec sh -c "$3"',
    "timeout": 'shift; exec "$@"',
    "unheard-of": 'shift; exec "$@"',
    "container": 'program=$2; shift 3; exec "$program" "$@"',
    "rm": ":",
}


class Scratch:
    def __init__(self, folder):
        self._bin, self._work = folder / "bin", folder / "work"
        self._bin.mkdir()
        for tool in _TOOLS:
            if path := shutil.which(tool):
                (self._bin / tool).symlink_to(path)
        for name, code in _STAND_INS.items():
            (self._bin / name).write_text(f"#!/bin/sh\n{code}\n")
            (self._bin / name).chmod(0o755)

    def run(self, shell, script):
        """What it printed, and whether a value ran."""
        shutil.rmtree(self._work, ignore_errors=True)
        self._work.mkdir()
        (self._work / "bin").symlink_to(self._bin)
        (self._work / "empty.sh").touch()
        (self._work / "show.sh").write_text("printf '<%s>' \"$1\"")
        (self._work / "script").write_text(script)
        done = subprocess.run(
            [*shell.split(), "script"],
            cwd=self._work,
            env={"PATH": str(self._bin), "HOME": str(self._work), "SHELL": str(self._bin / "sh"), "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        return done.stdout.decode(errors="replace"), (self._work / "ran").exists()


def render(text, first, second):
    values = {"\1": Value(first, 1), "\2": Value(second, 1)}
    return assemble([values.get(part, part) for part in re.split("([\1\2])", text)])


def _shells_for(script, shells):
    return [shell for shell in shells if shell == "bash" or not script.needs_bash]


def misprinted(scratch, shells, seeds):
    """Ordinary scripts that refuse an ordinary value, or print something else."""
    for seed in seeds:
        generator = Generator(seed)
        script = generator.printing()
        value, other = generator.chance.choices(ORDINARY_VALUES, k=2)
        try:
            rendered = render(script.text, value, other)
        except RefusedValueError as error:
            yield f"seed {seed}: {error}\n{script.text}"
            continue
        for shell in _shells_for(script, shells):
            if (output := scratch.run(shell, rendered)[0]) != f"<{value}>":
                yield f"seed {seed}: {shell} printed {output!r} for {value!r}\n{rendered}"


def executed(scratch, shells, seeds, tally):
    """Scripts in which a value ran."""
    for seed in seeds:
        generator = Generator(seed)
        script = generator.evaluating() if seed % 8 else generator.printing()
        for found in attack(scratch, shells, script, generator.chance, tally, runs=3):
            yield f"seed {seed}: {found}"


def attack(scratch, shells, script, chance, tally, runs):
    """Offer the script every hostile value, and run it with some of those that it accepts."""
    accepted = []
    for value in HOSTILE_VALUES:
        for other in chance.sample(ACCOMPLICES, min(runs, len(ACCOMPLICES)) if "\2" in script.text else 1):
            try:
                accepted.append(render(script.text, value, other))
            except RefusedValueError:
                tally["refused"] += 1
    for rendered in chance.sample(accepted, min(runs, len(accepted))):
        for shell in _shells_for(script, shells):
            tally["run"] += 1
            if scratch.run(shell, rendered)[1]:
                yield f"{shell} ran a value in\n{rendered}"
