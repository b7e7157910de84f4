"""Airflow's settings, wherever a project keeps them."""

import pytest

from kubedag.airflow.findings import links_not_followed
from kubedag.airflow.import_scan import ImportScan
from kubedag.airflow.project_settings import settings_of
from kubedag.airflow.secret_files import holds_secrets
from kubedag.airflow.settings_files import project_folders

from .support import write

ZONE = "AIRFLOW__CORE__DEFAULT_TIMEZONE"
SEOUL = {
    "mapping": {
        "docker-compose.yaml": f"x-common: &common\n  environment:\n    {ZONE}: 'Asia/Seoul'  # ours\n"
        f"    # {ZONE}: UTC\n    AIRFLOW__CORE__FERNET_KEY: hush\nservices:\n  a: {{<<: *common}}\n  b: *common"
    },
    "list": {"compose.yml": f'services:\n  a:\n    ports: !reset []\n    environment: ["{ZONE}=Asia/Seoul", OTHER]'},
    "default": {"compose.yaml": f"environment:\n  {ZONE}: ${{ZONE:-Asia/Seoul}}"},
    "from .env": {"compose.yaml": f"environment:\n  {ZONE}: ${{ZONE:-UTC}}", ".env": "ZONE=Asia/Seoul"},
    ".env": {".env": f'\ufeffexport {ZONE}="Asia/Seoul"\r\nAIRFLOW__CORE__FERNET_KEY=hush\r\n'},
    "Dockerfile": {"Dockerfile": f'FROM a\nRUN echo it\'s\nENV A="b c" \\\n# why\n    {ZONE}=Asia/Seoul\n'},
    "old Dockerfile": {"Dockerfile": f"FROM a\nENV {ZONE} Asia/Seoul"},
    "chart's config": {
        "values.yaml": "airflowVersion: 2\nconfig:\n  core: {default_timezone: Asia/Seoul, a: '{{ b }}'}"
    },
    "chart's env": {"values.yaml": f"env:\n- name: {ZONE}\n  value: Asia/Seoul"},
    "over airflow.cfg": {".env": f"{ZONE}=Asia/Seoul", "airflow.cfg": "[core]\ndefault_timezone = Europe/Oslo"},
    "required": {"compose.yaml": f"environment:\n  {ZONE}: ${{ZONE:?set it}}\t# why", ".env": "ZONE=Asia/Seoul"},
    "passed through": {"compose.yaml": f"environment: [{ZONE}]", ".env": f"{ZONE}=Asia/Seoul"},
    "not passed": {"compose.yaml": f"environment: [{ZONE}]", "airflow.cfg": "[core]\ndefault_timezone = Asia/Seoul"},
    "env_file": {"compose.yaml": "a: {env_file: [gone.env, {path: env/a}]}", "env/a": f"{ZONE}=Asia/Seoul"},
    "Astro": {"docker-compose.override.yml": "services: {}", ".env": f"{ZONE}=Asia/Seoul"},
    "extraEnv": {"values.yaml": f"extraEnv: |\n  - name: {ZONE}\n    value: Asia/Seoul\n---\n"},
    "subchart": {"values.yaml": "ours:\n  config:\n    core:\n      default_timezone: Asia/Seoul"},
    "further up": {"../compose.yaml": f"volumes: [./etl/dags:/opt/airflow/dags]\nenvironment: {{{ZONE}: Asia/Seoul}}"},
}
REFUSED = {
    "has different values in": {".env": f"{ZONE}=Asia/Seoul", "Dockerfile": f"ENV {ZONE}=UTC"},
    "compose.yaml is not known here": {"compose.yaml": f"environment:\n  {ZONE}: ${{ZONE}}"},
    "values.yaml is not known here": {"values.yaml": f"env:\n- name: {ZONE}\n  valueFrom: {{secretKeyRef: hush}}"},
    "compose.yml is not known here": {"compose.yml": f"environment:\n  {ZONE}: ${{A:-${{B:-UTC}}}}"},
    ".env is not known here": {".env": f'A="hush\n{ZONE}=Asia/Seoul\nB="'},
    "core.xcom_backend in": {"compose.yaml": "environment:\n  AIRFLOW__CORE__XCOM_BACKEND: mine.Backend"},
    "Set AIRFLOW__SECRETS__BACKEND": {".env": "AIRFLOW__SECRETS__BACKEND=hush"},
    "compose.yaml cannot be read: line 1 is not valid YAML": {"compose.yaml": f"{ZONE}: [hush"},
}


def settings(tmp_path, files):
    folder = write(tmp_path / "etl", {"dags/a.py": "", **files}) / "dags"
    return settings_of(ImportScan().with_helpers(folder / "a.py", folder), project_folders(folder, folder), dialect=2)


def test_other_variables_that_the_file_reads_are_named_without_their_values(tmp_path):
    compose = "environment: {STAGE: hush, UNREAD: hush, AIRFLOW_VAR_TARGET: hush, EMPTY: '${EMPTY:-}'}"
    text = 'os.getenv("STAGE", "dev"), os.getenv("EMPTY"), Variable.get("target", "dev")'
    (note,) = settings(tmp_path, {"compose.yaml": compose, "dags/a.py": text}).notes
    assert "sets AIRFLOW_VAR_TARGET, STAGE, which tasks do not get" in note and "hush" not in note


@pytest.mark.parametrize("where", SEOUL)
def test_a_setting_applies_from_where_the_project_gave_it_to_airflow(tmp_path, where):
    found = settings(tmp_path, SEOUL[where])
    assert (found.env, found.refusals, found.lacking) == ({ZONE: "Asia/Seoul"}, [], [])


@pytest.mark.parametrize("message", REFUSED)
def test_a_setting_that_is_in_doubt_or_cannot_apply_is_refused(tmp_path, message):
    found = settings(tmp_path, REFUSED[message])
    (error,) = found.refusals + found.lacking
    assert message in error and "hush" not in error


@pytest.mark.parametrize("message", list(REFUSED)[:2])
def test_the_environment_settles_a_doubt(tmp_path, monkeypatch, message):
    monkeypatch.setenv(ZONE, "Europe/Oslo")
    found = settings(tmp_path, REFUSED[message])
    assert (found.env, found.refusals) == ({ZONE: "Europe/Oslo"}, [])


def test_files_that_say_nothing_of_this_airflow_are_passed_over(tmp_path):
    files = {"../compose.yaml": f"volumes: [./old_etl/dags:/opt/etl/dags]\nenvironment: {{{ZONE}: Asia/Seoul}}"}
    files |= {"values.yaml": "airflow: [", "compose.yml": "AIRFLOW__CORE__EXECUTOR: [", ".env": f"{ZONE}=Asia/Seoul"}
    found = settings(tmp_path, files | {"compose.yaml": "environment:\n  AIRFLOW__SMTP__SMTP_MAIL_FROM: ${FROM}"})
    assert (found.env, found.refusals) == ({}, [])


@pytest.mark.parametrize(
    ("command", "is_refused"),
    [
        ("find $AIRFLOW_HOME/dags -name '*.sql'", True),
        ('tar czf /tmp/a.tgz "${AIRFLOW_HOME}/include"', True),
        ('run(f"cp -r {AIRFLOW_HOME}/dags /tmp/copy")', True),
        ('Bash(bash_command="find $AIRFLOW_HOME/dags"),', True),
        ("echo $(du -sh $AIRFLOW_HOME/dags)", True),
        ("# Airflow will find this in $AIRFLOW_HOME/dags", False),
        ("cp -r out $AIRFLOW_HOME/include; tar xzf a.tgz -C $AIRFLOW_HOME/dags", False),
        ('tar -czhf a.tgz $AIRFLOW_HOME/dags; find "$AIRFLOW_HOME/dags"/sql', False),
        ("find $AIRFLOW_HOME/dags/ -name '*.sql'", False),
        ("find -L $AIRFLOW_HOME/dags", False),
        ("find $AIRFLOW_HOME/dags/sql", False),
        ("find /tmp | wc -l; ls $AIRFLOW_HOME/dags", False),
    ],
)
def test_a_command_that_would_not_follow_the_link_to_the_code_is_refused(tmp_path, command, is_refused):
    source = ImportScan().read(write(tmp_path, {"a.sh": command}) / "a.sh")
    assert bool(list(links_not_followed([source]))) == is_refused


@pytest.mark.parametrize("name", ["docker-compose.prod.yml", "values-prod.yaml", "Dockerfile.dev"])
def test_a_variant_of_a_deployments_file_holds_settings_too(tmp_path, name):
    assert holds_secrets(write(tmp_path, {name: "AIRFLOW__CORE__FERNET_KEY: abc"}) / name)
    assert not holds_secrets(write(tmp_path, {name: "rows: 3"}) / name)
