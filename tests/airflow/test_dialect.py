from pathlib import Path

import pytest

from kubedag.airflow.dialect import choose_dialect
from kubedag.airflow.import_scan import ImportScan
from kubedag.airflow.project_setup import setup_of
from kubedag.airflow.requirements_file import airflow_major_of

from .support import write


def dialect_of(folder, text, flag=None, **helpers):
    write(folder, {"dag.py": text} | {f"{name}.py": helper for name, helper in helpers.items()})
    return choose_dialect(ImportScan().with_helpers(folder / "dag.py", folder), flag)


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("from airflow.operators.python_operator import PythonOperator", 1),
        ("from airflow.operators import bash_operator", 1),
        ("from airflow.operators.dummy_operator import D\nfrom airflow.providers.http.hooks.http import H", 2),
        ("from airflow import DAG\nDAG('a', schedule_interval='@daily')", 2),
        ("from airflow.utils.dates import days_ago", 2),
        ("from airflow import DAG\ncommand = 'echo {{ next_ds }}'", 2),
        ("from airflow.providers.standard.operators.bash import B\nDAG('a', schedule_interval=None)", 2),
        ("from airflow.decorators import dag", 2),
        ("from airflow.sdk import dag\nfrom airflow.models import Variable", 3),
        ("from airflow import DAG\nfrom airflow.providers.standard.operators.bash import B", 3),
        ("from airflow.decorators import dag\nfrom sqlalchemy.orm import (\n  DeclarativeBase)", 3),
        ("from airflow.decorators import dag\nif TYPE_CHECKING:\n  from sqlalchemy import Engine", 2),
        ("from airflow.decorators import dag\nfrom sqlalchemy import text  # and no URL", 2),
        ("from airflow.sdk import DAG\ncommand = '{{ params.next_ds }}'", 3),
        ("from airflow.sdk import DAG\ncommand = 'echo {{ yesterday_ds }}'", 3),
        ("# kubedag: dialect=3\nfrom airflow.decorators import dag", 3),
    ],
)
def test_a_file_shows_its_dialect(tmp_path, text, version):
    dialect = dialect_of(tmp_path, text)
    assert (dialect.version, dialect.is_guess) == (version, False)


@pytest.mark.parametrize(
    "text",
    [
        "from airflow import DAG",
        "import airflow.sdk\nimport airflow.datasets",
        "try:\n import airflow.sdk\nexcept ImportError:\n command = '{{ next_ds }}'",
        "def (",
    ],
)
def test_a_file_that_shows_none_or_both_is_a_guess_until_the_flag_decides(tmp_path, text):
    assert dialect_of(tmp_path, text).is_guess
    assert dialect_of(tmp_path, text, flag=3).version == 3


def test_the_flag_does_not_overrule_what_only_one_version_can_run(tmp_path):
    assert dialect_of(tmp_path, "from airflow.sdk import DAG", flag=2).version == 3
    assert dialect_of(tmp_path, "import airflow.operators.dummy", flag=3).version == 2
    assert dialect_of(tmp_path, "import airflow.operators.bash", flag=3).version == 3


def test_a_factory_in_a_helper_counts(tmp_path):
    assert dialect_of(tmp_path, "import factory", factory="import inner", inner="import airflow.sdk").version == 3


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"Dockerfile": "FROM apache/airflow:3.0.6"}, 3),
        ({"Dockerfile": "FROM astro.example.com/runtime:3.1-12"}, 3),
        ({"Dockerfile": "FROM astronomer/astro-runtime:3.0.1"}, 2),
        ({"requirements.txt": "apache-airflow==3.1.0"}, 3),
        ({"requirements.txt": "apache-airflow==2.10.5"}, 2),
    ],
)
def test_its_project_decides_for_a_file_that_both_versions_run(tmp_path, files, version):
    major = airflow_major_of(setup_of(write(tmp_path, files), None, Path.is_file))
    for module in ("operators.bash", "providers.standard.operators.bash", "utils.dates.days_ago"):
        sources = [ImportScan().read(write(tmp_path, {"a.py": f"import airflow.{module}"}) / "a.py")]
        assert choose_dialect(sources, None, major).version == (2 if "days_ago" in module else version)
        assert choose_dialect(sources, 2, major).version == 2
