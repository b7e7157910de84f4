"""What stands in for the cluster's Variables and Connections: the environment, and `.env` files."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from kubedag.agent import layout
from kubedag.agent.secrets import CONNECTION_PREFIX, VARIABLE_PREFIX, env_name, look_up
from kubedag.engine.ports.runtime import Launch, Refused

ENV_FILE = ".env"
_PREFIXES = (CONNECTION_PREFIX, VARIABLE_PREFIX)


class LocalEnvironment:
    def __init__(self, files: Sequence[Path], variables: Mapping[str, str]) -> None:
        """Our environment comes first, then the files in order, then `variables`. Edits need no restart."""
        self._files = files
        self._variables = variables
        self.secrets: dict[str, str] = {}  # by their names in the environment; templates do not see these

    def variable(self, key: str) -> str | None:
        value = look_up(self.outside(), VARIABLE_PREFIX, key)
        return self._variables.get(key) if value is None else value

    def inherited_by(self, launch: Launch) -> dict[str, str]:
        """Our own environment, but with only the Connections and Variables that a pod would get."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(_PREFIXES)}
        if sys.prefix != sys.base_prefix:
            # As in the image, a script's `python` is the one that runs Python tasks.
            env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", os.defpath)])
        defined = self.secrets | self.outside()
        named = (layout.connection_ids(launch.job), launch.job.get("secretVariables", []))
        for prefix, keys in zip(_PREFIXES, named, strict=True):
            if keys is None:
                env |= {name: value for name, value in defined.items() if name.startswith(prefix)}
            for key in keys or ():
                if (value := look_up(defined, prefix, key)) is not None:
                    env[env_name(prefix, key)] = value
        return env

    def outside(self) -> dict[str, str]:
        """The Variables and Connections of our environment and the files."""
        values: dict[str, str | None] = {}
        for file in reversed(self._files):
            if file.is_file():
                from dotenv import dotenv_values

                try:
                    values |= dotenv_values(file, interpolate=False, encoding="utf-8-sig")
                except (OSError, ValueError) as error:
                    raise Refused("BadEnvFile", f"{file} cannot be read: {error}") from None
        values |= os.environ
        return {name: value for name, value in values.items() if name.startswith(_PREFIXES) and value is not None}


def declared_by(launch: Launch) -> dict[str, str]:
    """The task's own `env`. What only a cluster could look up is taken from our environment, under the same name."""
    env = {}
    for variable in launch.env:
        name = variable["name"]
        if variable.get("valueFrom") is None:
            env[name] = variable.get("value") or ""
        elif name in os.environ:
            env[name] = os.environ[name]
        elif not any(isinstance(source, dict) and source.get("optional") for source in variable["valueFrom"].values()):
            message = f"env {name} has valueFrom, which needs a cluster. To run locally, set {name} in your environment"
            raise Refused("NeedsCluster", message)
    return env
