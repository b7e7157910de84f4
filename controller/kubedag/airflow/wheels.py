"""Finds the pins that the image could not install. It has no compiler, and its Python may be newer than this one."""

import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from kubedag.agent import installer

IMAGE_PYTHON = "3.12"
_PLATFORM = "x86_64-manylinux_2_36"  # on any machine, so that all give the same manifests
_OF_INDEX = re.compile(r"-i|-f|--(extra-)?index-url|--find-links|--no-index")


@dataclass(frozen=True)
class Wheels:
    requirements: list[str]  # for their options
    env: Mapping[str, str]

    def successors(self, lines: list[str]) -> dict[str, str]:
        """For each of these that would have to be compiled, the first later version that need not. Raises Problem."""
        pins = {f"{pin.name}{pin.specifier}": (line, pin) for line in lines if (pin := _capped(line))}
        found = {}
        for line, pin in map(pins.__getitem__, self._lacking(list(pins))):
            later = self._resolve([f"{pin.name}>={_cap(pin)}"], "--resolution=lowest-direct")
            # A package whose wheel fits any platform is plain Python, which the image can build.
            if later and not any("-none-any.whl" in str(wheel) for wheel in later[0]["wheels"]):
                found[line] = later[0]["version"]
        return found

    def _lacking(self, pins: list[str]) -> Iterator[str]:
        """By halves, since uv names only one at a time."""
        if pins and self._resolve(pins) is None:
            half = len(pins) // 2
            yield from [*self._lacking(pins[:half]), *self._lacking(pins[half:])] if half else pins

    def _resolve(self, lines: list[str], *options: str) -> list[dict[str, Any]] | None:
        command = [installer.find_uv(), "pip", "compile", "-", "--quiet", "--color=never", "--format=pylock.toml"]
        command += ["--no-deps", "--only-binary=:all:", f"--python={sys.executable}", *options]
        command += [f"--python-version={IMAGE_PYTHON}", f"--python-platform={_PLATFORM}"]
        done = subprocess.run(
            command + installer.uv_options(self.requirements),
            input="\n".join([*filter(_OF_INDEX.match, self.requirements), *lines]),
            env={**os.environ, "UV_PYTHON_DOWNLOADS": "never", **self.env},
            cwd="/",  # a project's own settings for uv do not apply in a pod
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode and isinstance(problem := installer.failure(done.stderr), installer.IndexUnavailable):
            raise problem
        return None if done.returncode else list(tomllib.loads(done.stdout).get("packages", ()))


def _capped(line: str) -> Requirement | None:
    try:
        pin = Requirement(line.partition(" --")[0])
    except InvalidRequirement:
        return None
    target = {"python_version": IMAGE_PYTHON, "python_full_version": f"{IMAGE_PYTHON}.0", "sys_platform": "linux"}
    return pin if _cap(pin) and (not pin.marker or pin.marker.evaluate(target)) else None


def _cap(pin: Requirement) -> Version | None:
    caps = [each.version.removesuffix(".*") for each in pin.specifier if each.operator in ("==", "~=", "<", "<=")]
    return min(map(Version, caps), default=None)
