"""The settings of a project's Airflow that can change a result: each goes to its tasks, or is refused."""

import os
import re
from collections.abc import Iterator
from configparser import ConfigParser, Error
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kubedag.airflow.deployment import READ_ERRORS, UNKNOWN, settings_in, unreadable, variables_in
from kubedag.airflow.import_scan import Source
from kubedag.airflow.settings_files import CONFIG_FILES, deployment_files

_OF_DIALECT = "true before Airflow 3"
# By section and key, with Airflow's defaults. The SDK heeds these, and none holds a secret.
_CARRIED = {
    "core.allowed_deserialization_classes": r"airflow.*|airflow\..*",
    "core.allowed_deserialization_classes_regexp": "",
    "core.check_slas": "true",
    "core.dag_run_conf_overrides_params": "true",
    "core.default_task_execution_timeout": "",
    "core.default_task_retries": "0",
    "core.default_task_retry_delay": "300",
    "core.default_task_weight_rule": "downstream",
    "core.default_timezone": "utc",
    "core.enable_xcom_pickling": "false",
    "core.max_active_runs_per_dag": "16",
    "core.max_active_tasks_per_dag": "16",
    "core.max_consecutive_failed_dag_runs_per_dag": "0",
    "email.default_email_on_failure": "true",
    "email.default_email_on_retry": "true",
    "email.email_backend": "airflow.utils.email.send_email_smtp",
    "email.email_conn_id": "smtp_default",
    "email.from_email": "",
    "operators.default_deferrable": "false",
    "operators.default_owner": "airflow",
    "scheduler.catchup_by_default": _OF_DIALECT,
    "scheduler.create_cron_data_intervals": _OF_DIALECT,
    "sensors.default_timeout": "604800",
    "smtp.smtp_mail_from": "airflow@example.com",
}
# The defaults, and what to do instead.
_REFUSED = {
    "core.default_impersonation": ("", "Set runAsUser with executor_config and a pod_override"),
    "core.max_task_retry_delay": ("86400", "Give the tasks a max_retry_delay"),
    "core.xcom_backend": (
        "airflow.models.xcom.basexcom|airflow.sdk.execution_time.xcom.basexcom|airflow.sdk.bases.xcom.basexcom",
        "Pass large values as files between tasks",
    ),
    "email.html_content_template": ("", "Send the mail from an on_failure_callback"),
    "email.subject_template": ("", "Send the mail from an on_failure_callback"),
    "scheduler.ignore_first_depends_on_past_by_default": (
        "true",
        "Accept that a new task's first instance waits for none",
    ),
    "scheduler.use_job_schedule": ("true", "Pause the Dags"),
}
# Their sections may hold secrets, so nothing of them goes into a manifest.
_BACKENDS = ("secrets.backend", "workers.secrets_backend")
_MAIL_SERVER = "smtp.smtp_host"
_OF_MAIL = ("email.from_email", "smtp.smtp_mail_from")
_OURS = ("core.dags_folder", "core.plugins_folder", "core.sql_alchemy_conn", "logging.base_log_folder")
_RENAMED = {"core.dag_concurrency": "core.max_active_tasks_per_dag"}
_READ = re.compile(r"""\.get\w*\(\s*(?:section\s*=\s*)?["'](\w+)["']\s*,\s*(?:key\s*=\s*)?["'](\w+)["']""")


@dataclass
class ProjectSettings:
    env: dict[str, str] = field(default_factory=dict)  # for the file as it loads, and for its tasks
    refusals: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)  # what only the user can give to tasks in pods
    notes: list[str] = field(default_factory=list)


def settings_of(sources: list[Source], projects: list[Path], dialect: int) -> ProjectSettings:
    """As in Airflow, an environment goes before airflow.cfg. Ours goes before those that the project's files give."""
    read = {f"{section}.{key}".lower() for source in sources for section, key in _READ.findall(source.text)}
    keys = frozenset({*_CARRIED, *_REFUSED, *_RENAMED, *_BACKENDS, *read, _MAIL_SERVER})
    settings = ProjectSettings()
    files = list(deployment_files(projects, partial(_is_readable, settings.notes)))
    settings.notes[:] = dict.fromkeys([*settings.notes, *_variables_left_behind(files, sources)])
    try:
        given = _given(projects, files, keys)
    except _Unreadable as error:
        return ProjectSettings(refusals=[str(error)])
    for key in sorted({*_CARRIED, *_REFUSED}):
        name, places = _variable(key), given.get(key, {})
        if name in os.environ:
            places = {os.environ[name]: "the environment"}
        default = _CARRIED[key] if key in _CARRIED else _REFUSED[key][0]
        if all(_is_default(value, default, dialect) for value in places):
            continue
        (value, place), *_ = places.items()
        if len({each.lower() for each in places}) > 1:
            where = " and ".join(dict.fromkeys(places.values()))
            settings.refusals.append(f"{key} has different values in {where}. Export {name} with the one that counts")
        elif value == UNKNOWN:
            if key not in _OF_MAIL or _sends_mail(sources):
                settings.refusals.append(f"the value of {key} in {place} is not known here. Export {name} with it")
        elif key in _CARRIED:
            settings.env[name] = value
        else:
            where = name if name in os.environ else f"{key} in {place}"
            settings.refusals.append(f"{where} would not apply. {_REFUSED[key][1]}, and remove it")
    settings.lacking += [
        f"tasks would lack {key} of {place}, which may hold a secret. Set {_variable(key)} in their environment "
        "and in this one, with the settings that go with it, or remove it"
        for key in sorted(read - {*_CARRIED, *_OURS} | {*_BACKENDS})
        for place in [place for value, place in given.get(key, {}).items() if value][:1]
        if _variable(key) not in os.environ
    ]
    servers = [place for host, place in given.get(_MAIL_SERVER, {}).items() if host != "localhost"]
    if servers and _sends_mail(sources):
        settings.notes.append(f"define the mail server of {servers[0]} as the Connection smtp_default")
    return settings


class _Unreadable(Exception):
    pass


def _is_readable(notes: list[str], path: Path) -> bool:
    if (is_file := os.path.isfile(path)) and not os.access(path, os.R_OK):
        notes.append(f"{path} may not be read, so any of Airflow's settings in it do not apply")
        return False
    return is_file


def _variables_left_behind(files: list[Path], sources: list[Source]) -> Iterator[str]:
    """They may hold secrets, so they go into no manifest."""
    words = {word for source in sources for word in re.findall(r"""[$"'{.](\w+)""", source.text)}
    asked = {*words, "TZ", *(f"AIRFLOW_VAR_{word}".upper() for word in words)} - {"AIRFLOW_HOME", "PATH", "PYTHONPATH"}
    for file in files:
        if names := sorted((variables_in(file) & asked) - os.environ.keys()):
            yield (
                f"{file} sets {', '.join(names)}, which tasks do not get from there, so they would use a default or "
                "fail. Define each as a Variable, or in the tasks' environment"
            )


def _given(projects: list[Path], files: list[Path], keys: frozenset[str]) -> dict[str, dict[str, str]]:
    """For each key, its values and where each stands."""
    given: dict[str, dict[str, str]] = {}
    for path in files:
        for key, value in _read(path, keys):
            given.setdefault(_RENAMED.get(key, key), {}).setdefault(value, str(path))
    config = next(filter(Path.is_file, _config_files(projects)), None)
    return {key: {value: str(config)} for key, value in (_read(config) if config else ())} | given


def _config_files(projects: list[Path]) -> Iterator[Path]:
    if given := os.environ.get("AIRFLOW_CONFIG"):
        yield Path(given).expanduser()
    if home := os.environ.get("AIRFLOW_HOME"):
        yield Path(home).expanduser() / "airflow.cfg"
    for folder in projects:
        yield from map(folder.joinpath, CONFIG_FILES)


def _read(file: Path, keys: frozenset[str] | None = None) -> list[tuple[str, str]]:
    """With no `keys`, all of an airflow.cfg."""
    try:
        return list(_parse(file).items() if keys is None else settings_in(file, keys))
    except (Error, *READ_ERRORS) as error:
        raise _Unreadable(unreadable(file, error)) from None


def _parse(file: Path) -> dict[str, str]:
    parser = ConfigParser(interpolation=None, strict=False)
    parser.read_string(file.read_text())
    found = {f"{section}.{key}".lower(): value for section in parser for key, value in parser[section].items()}
    return {_RENAMED[key]: found[key] for key in _RENAMED if key in found} | found


def _sends_mail(sources: list[Source]) -> bool:
    return any("email" in source.text.lower() for source in sources)


def _variable(key: str) -> str:
    return f"AIRFLOW__{key.replace('.', '__')}".upper()


def _is_default(value: str, default: str, dialect: int) -> bool:
    defaults = [str(dialect < 3).lower()] if default == _OF_DIALECT else default.split("|")
    return value.strip().lower() in ("", *defaults)
