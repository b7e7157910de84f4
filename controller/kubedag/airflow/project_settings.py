"""The settings of a project's Airflow that can change a result: each goes to its tasks, or is refused."""

import os
import re
from collections.abc import Iterator
from configparser import ConfigParser, Error
from dataclasses import dataclass, field
from pathlib import Path

from kubedag.airflow.folder import SETTINGS_FILES
from kubedag.airflow.import_scan import Source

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
_OURS = ("core.dags_folder", "core.plugins_folder", "core.sql_alchemy_conn", "logging.base_log_folder")
_RENAMED = {"core.dag_concurrency": "core.max_active_tasks_per_dag"}
_READ = re.compile(r"""\.get\w*\(\s*(?:section\s*=\s*)?["'](\w+)["']\s*,\s*(?:key\s*=\s*)?["'](\w+)["']""")


@dataclass
class ProjectSettings:
    env: dict[str, str] = field(default_factory=dict)  # for the file as it loads, and for its tasks
    refusals: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)  # what only the user can give to tasks in pods
    notes: list[str] = field(default_factory=list)


def settings_of(sources: list[Source], root: Path, dialect: int) -> ProjectSettings:
    """As in Airflow, the environment goes before the file."""
    file = next((path for path in _places(sources[0].path, root) if path.is_file()), None)
    try:
        in_file = _parse(file) if file else {}
    except (Error, OSError, UnicodeError) as error:  # its text may quote a line with a secret
        return ProjectSettings(refusals=[f"{file} cannot be read: {type(error).__name__}"])
    in_env = {key: os.environ[name] for key in (*_CARRIED, *_REFUSED) if (name := _variable(key)) in os.environ}
    settings = ProjectSettings()
    for key, value in sorted((in_file | in_env).items()):
        if key in _CARRIED and not _is_default(value, _CARRIED[key], dialect):
            settings.env[_variable(key)] = value
        elif key in _REFUSED and not _is_default(value, _REFUSED[key][0], dialect):
            where = _variable(key) if key in in_env else f"{key} in {file}"
            settings.refusals.append(f"{where} would not apply. {_REFUSED[key][1]}, and remove it")
    read = {f"{section}.{key}".lower() for source in sources for section, key in _READ.findall(source.text)}
    settings.lacking += [
        f"tasks would lack {key} of {file}, which may hold a secret. Set {_variable(key)} in their environment "
        "and in this one, with the settings that go with it, or remove it"
        for key in sorted(read - {*_CARRIED, *_OURS} | {*_BACKENDS})
        if in_file.get(key) and _variable(key) not in os.environ
    ]
    if in_file.get("smtp.smtp_host", "localhost") != "localhost" and any("email" in it.text.lower() for it in sources):
        settings.notes.append(f"define the mail server of {file} as the Connection smtp_default")
    return settings


def _places(file: Path, root: Path) -> Iterator[Path]:
    if given := os.environ.get("AIRFLOW_CONFIG"):
        yield Path(given).expanduser()
    if home := os.environ.get("AIRFLOW_HOME"):
        yield Path(home).expanduser() / "airflow.cfg"
    for folder in (root, *[each.parent for each in file.parents if each.name == "dags"][:1]):
        yield from map(folder.joinpath, SETTINGS_FILES)


def _parse(file: Path) -> dict[str, str]:
    parser = ConfigParser(interpolation=None, strict=False)
    parser.read_string(file.read_text())
    found = {f"{section}.{key}".lower(): value for section in parser for key, value in parser[section].items()}
    return {_RENAMED[key]: found[key] for key in _RENAMED if key in found} | found


def _variable(key: str) -> str:
    return f"AIRFLOW__{key.replace('.', '__')}".upper()


def _is_default(value: str, default: str, dialect: int) -> bool:
    defaults = [str(dialect < 3).lower()] if default == _OF_DIALECT else default.split("|")
    return value.strip().lower() in ("", *defaults)
