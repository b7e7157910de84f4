"""The sidecar's part in one attempt: it starts the task in `main`, carries its output, and says how it ended.

`caller` holds the variables with which the attempt calls the task API.
"""

from __future__ import annotations

import json
import os

from kubedag.agent import inputs
from kubedag.agent.api import Api
from kubedag.agent.environment import task_environment
from kubedag.agent.errors import FileProblem, Problem
from kubedag.agent.main_container import make_fifo, reopen_for_writing
from kubedag.agent.masking import Masker
from kubedag.agent.relay import Relay, write_all
from kubedag.agent.secrets import Secrets
from kubedag.agent.timeouts import Deadline
from kubedag.protocol import paths, result
from kubedag.protocol.result import Result
from kubedag.protocol.usage import SAMPLE_EVERY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kubedag.agent.folder import Folder
    from kubedag.agent.main_container import MainContainer
    from kubedag.protocol.job import Job

    Begin = Callable[[], Callable[[bytes], None]]  # tells of the start, and gives what takes the output

_KILLED = "The task's container was killed"


def attend_function(job: Job, caller: dict[str, str], folder: Folder, main: MainContainer, begin: Begin) -> Result:
    """The runner masks its own output, since a task can name more secrets as it goes, and keeps its own time."""
    refusal = None
    try:
        if paths.ENV_TOKEN in caller:
            inputs.bring_code(job, Api.from_environment(more=caller), folder)
        if inputs.has_files(job):
            job["note"] = inputs.fetch_files(job, Api.from_environment(more=caller), folder)
    except Problem as problem:
        refusal = inputs.refusal_for(problem)
        job["refusal"] = [problem.reason, str(problem)]
    folder.write(paths.JOB, json.dumps(job).encode())
    if "packages" in job and os.path.isdir(folder / paths.LIBRARY):
        from kubedag.agent.library import add_for_packages

        add_for_packages(folder / paths.LIBRARY)
    if "watched" in job and os.path.isdir(folder / paths.LIBRARY):
        from kubedag.agent.library import add_for_cache

        add_for_cache(folder / paths.LIBRARY)
    copy = make_fifo(folder / paths.LOG, os.O_RDONLY)
    main.wait_until_ready()
    secrets = Secrets(job, os.environ)
    # What only other containers are given may reach the task, but must not be handed to it.
    own, masker = secrets.by_other_routes(of_others=False), Masker(secrets.by_other_routes(of_others=True))
    relay = Relay(copy, None, begin(), masker)
    relay.before_masking = lambda: secrets.mask_renewed(masker)
    main.run(json.dumps({"secrets": [*own, caller.get(paths.ENV_TOKEN, "")], "env": caller}))
    while not main.has_ended:
        if relay.wait([main.control]):
            main.listen()
    relay.finish(linger=0)
    os.close(copy)
    unreported, report = _unreported(main), None if main.exit_code is None else folder.read_report()
    if report and refusal:
        report.outcome = refusal.outcome
    if report:
        report.message = masker.hide_text(report.message)
    if report and "peak_memory" in unreported.usage:  # the runner knows only its largest process
        report.usage["peak_memory"] = max(report.usage.get("peak_memory", 0), unreported.usage["peak_memory"])
    return report or unreported


def attend_script(job: Job, caller: dict[str, str], folder: Folder, main: MainContainer, begin: Begin) -> Result:
    out, err = (make_fifo(folder / name, os.O_RDONLY) for name in (paths.OUT, paths.ERR))
    held_log = make_fifo(folder / paths.LOG, os.O_RDWR)
    secrets, refusal = None, None
    try:
        if "refusal" in job:
            raise FileProblem(*job["refusal"])
        folder.write(paths.SCRIPT, job["spec"]["script"].encode())
        api = Api.from_environment(more=caller)
        code, note = inputs.fetch_code(job, api, folder), inputs.fetch_files(job, api, folder)
        main.wait_until_ready()
        given = job.get("env", {})
        secrets = Secrets(job, {**os.environ, **main.environment, **given})
        env = given | task_environment(job, folder.path) | secrets.for_shell()
        commands = [f"export {name}={_quote(value)}" for name, value in env.items()]
        if copies := [name for name in main.environment if name.startswith(paths.ENV_SECRET)]:
            commands.append(" ".join(["unset", *copies]))
        if "packages" in job:
            commands += _enter_packages(Api.from_environment(more=caller), folder)
        if code:
            commands += [f"export {paths.ENV_CODE}={_quote(code)}", f"cd {_quote(code)}"]
        if note:
            commands.append(f"printf '%s\\n' {_quote(note)} >&2")
    except Problem as problem:
        refusal = inputs.refusal_for(problem)
        commands = [f"printf '%s\\n' {_quote(str(problem))} >&2", "exit 1"]
        main.wait_until_ready()

    keep = begin()
    main.run(" && ".join(commands))
    while not (main.has_started or main.has_ended):
        main.listen()
    log = reopen_for_writing(folder / paths.LOG, held_log)

    def write(data: bytes) -> None:
        keep(data)
        write_all(log, data)

    masker = Masker(secrets.to_mask() if secrets else ())
    relay = Relay(out, err, write, masker)
    if secrets:
        relay.before_masking = lambda: secrets.mask_renewed(masker)
    has_timed_out = _follow(main, relay, Deadline(job.get("timeout"), job.get("grace")))
    ending = _unreported(main)
    relay.finish()
    for descriptor in (out, err, log):
        os.close(descriptor)
    if has_timed_out:
        ending.outcome, ending.reason, ending.message = result.TIMED_OUT, "", ""
    elif main.exit_code is not None and not main.was_stopped:
        if "packages" in job and main.exit_code:
            refusal = refusal or folder.read_report()
        usage, ending = ending.usage, refusal or relay.script_ending(main.exit_code, secrets)
        ending.usage = usage
    return ending


def _enter_packages(api: Api, folder: Folder) -> list[str]:
    """The commands with which `main` fetches them. If it cannot, it leaves a report."""
    from kubedag.agent.library import add_for_packages, copy_library

    copy_library(folder / paths.LIBRARY)
    add_for_packages(folder / paths.LIBRARY)
    source = f"import sys; sys.path[0] = {folder / paths.LIBRARY!r}; from kubedag.agent.packages import before_script"
    caller = " ".join(f"{name}={_quote(value)}" for name, value in api.as_variables().items())
    return [
        f"VIRTUAL_ENV=$({caller} python3 -c {_quote(f'{source}; before_script()')})",
        'export VIRTUAL_ENV PATH="$VIRTUAL_ENV/bin:$PATH"',
    ]


def _follow(main: MainContainer, relay: Relay, deadline: Deadline) -> bool:
    """Until the script ends. Returns whether its time ran out."""
    sample_at = SAMPLE_EVERY
    while not main.has_ended:
        if order := deadline.due(main.was_stopped):
            main.order(order)
        if main.meter.seconds >= sample_at:
            main.order("sample")
            sample_at = main.meter.seconds + SAMPLE_EVERY
        if relay.wait([main.control], min(deadline.seconds_left, max(0.0, sample_at - main.meter.seconds))):
            main.listen()
    return deadline.has_passed


def _unreported(main: MainContainer) -> Result:
    ending = Result(result.STOPPED) if main.was_stopped else Result(result.FAILED, _KILLED, reason="Killed")
    ending.usage = main.meter.usage()
    return ending


def _quote(text: str) -> str:
    """One word for the wrapper's shell, on one line."""
    return "'" + text.replace("'", "'\\''").replace("\n", "'\"$kd_newline\"'") + "'"
