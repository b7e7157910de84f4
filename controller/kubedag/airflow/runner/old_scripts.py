"""Runs a BashOperator's script from a file, as Airflow 2.10 did.

Today its text goes to `bash -c`. There `$0` is bash itself and `BASH_SOURCE` is empty, so a script that compares the
two before it calls its main function succeeds without doing anything.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, chdir
from functools import cache
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from kubedag.airflow.import_scan import OLD_PATH
from kubedag.airflow.library.old_providers.changes import is_old_file
from kubedag.airflow.library.old_providers.wrapping import around


def run_script_from_file(task: Any) -> None:
    """Call it before the task's templates are read, while its command is still the script's name."""
    module = sys.modules.get("airflow.providers.standard.operators.bash")
    cls = task.operator_class if task.is_mapped else type(task)
    if not (is_old_file() and module and issubclass(cls, module.BashOperator)):
        return
    commands = [task.partial_kwargs.get("bash_command") if task.is_mapped else task.bash_command]
    files = ExitStack()

    @around(cls, "render_template")
    def render_template(render: Any, self: Any, content: Any, *args: Any, **kwargs: Any) -> Any:
        if content is self.bash_command:  # such as the one that `@task.bash` has just returned
            commands.append(content)
        return render(self, content, *args, **kwargs)

    @around(cls, "_run_inline_command")
    def run(inline: Any, self: Any, bash_path: str, env: dict[str, str]) -> Any:
        is_script = any(isinstance(each, str) and each.endswith(tuple(self.template_ext)) for each in commands)
        if not is_script or (self.cwd and not os.access(self.cwd, os.W_OK)):
            return inline(self, bash_path, env)
        with files:
            folder = _led_folder(self.cwd) if self.cwd else files.enter_context(TemporaryDirectory(prefix="airflowtmp"))
            text = OLD_PATH.sub(lambda path: _led_path(path[0]), self.bash_command)
            script = files.enter_context(NamedTemporaryFile("w", suffix=".sh", dir=folder))  # noqa: SIM115
            print(text, end="", file=script, flush=True)
            command = [bash_path, os.path.basename(script.name)]
            return self.subprocess_hook.run_command(command, env, self.output_encoding, folder)

    @around(cls, "on_kill")
    def on_kill(kill: Any, self: Any) -> None:
        """The process ends right after this, and the rendered script may hold secrets."""
        with files:
            kill(self)


def _led_folder(folder: str) -> str:
    """Paths of the old server are led to the code folder in `chdir` and in a command line, but not in a file's text."""
    with chdir(folder):
        return os.getcwd()


@cache
def _led_path(path: str) -> str:
    return subprocess.check_output(["printf", "%s", path], text=True)
