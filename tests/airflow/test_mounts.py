import pytest

from kubedag.airflow.folder import code_folder
from kubedag.airflow.import_scan import ImportScan
from kubedag.airflow.mounts import named_folders

from .support import write
from .test_code_folder import shipped


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("run('cd /opt/airflow/dbt && dbt run')", {"dbt": "dbt"}),
        ("run('cat /opt/airflow/sql/a.sql')", {"sql": "etl/sql"}),
        ("run('cat $AIRFLOW_HOME/sql/a.sql ${AIRFLOW_HOME}/dbt')", {"dbt": "dbt", "sql": "etl/sql"}),
        ("HOME = os.getenv('AIRFLOW_HOME', '/opt/airflow')\nrun(f'cd {HOME}/dbt')", {"dbt": "dbt"}),
        ("base: Path = Path(os.environ['AIRFLOW_HOME'])\nread(base / 'sql' / name)", {"sql": "etl/sql"}),
        ("base = '/usr/local/airflow/'\nread(os.path.join(base, 'sql', name))", {"sql": "etl/sql"}),
        ("run('ls /opt/airflow/dags/models/a.sql')", {"dags/models": "dbt"}),
        ("run(cwd='/opt/project/dbt')", {"/opt/project/dbt": "dbt"}),
        ("ROOT = '/opt/project'\nrun(ROOT + '/dbt')", {"/opt/project/dbt": "dbt"}),
        ("run('spark-submit /jobs/a.py')", {"/jobs": "dbt"}),
        ("sys.path.append('/opt/project')\nrun('/opt/airflow/dags/own/a.sql /opt/airflow/logs /opt/airflow/new')", {}),
        ("HOME = os.environ['AIRFLOW_HOME']\nread(f's3://{bucket}/sql', 'http://a/jobs', '/jobs2')  # /jobs", {}),
    ],
)
def test_a_folder_is_found_however_the_code_spells_its_place(tmp_path, code, expected):
    write(tmp_path, dict.fromkeys(["dbt/a", "etl/sql/a", "etl/logs/a", "etl/dags/own/a"], "") | {"etl/dags/a.py": code})
    places = {"dags": "etl/dags", "dbt": "dbt", "dags/models": "dbt", "/opt/project": ".", "/jobs": "dbt"}
    mounts = {place: tmp_path / name for place, name in places.items()}
    found = named_folders([ImportScan().read(tmp_path / "etl/dags/a.py")], mounts, tmp_path / "etl/dags")
    assert found == {place: tmp_path / name for place, name in expected.items()}


@pytest.mark.parametrize("place", ["dbt", "etl/dbt"])
@pytest.mark.parametrize(
    ("more", "ships"),
    [
        ({"profiles.yml": "password: \"{{ env_var('PASSWORD') }}\"", "seeds/a.csv": ""}, True),
        ({"profiles.yml": "dev: {aws_secret_access_key: hunter2}"}, False),
        ({"target/dev.duckdb": ""}, False),
        ({"profiles.yml": "dev: {password: hunter2}"}, False),
        ({"key.json": ""}, False),
    ],
)
def test_a_dbt_project_ships_unasked_unless_it_may_hold_a_key(tmp_path, place, more, ships):
    write(tmp_path, {".git/HEAD": "", "etl/dags/a.py": "", "notes.txt": ""})
    project = write(tmp_path / place, {"dbt_project.yml": "name: shop", "models/a.sql": ""} | more)
    names = shipped(code_folder([tmp_path / "etl/dags/a.py"], tmp_path / "etl/dags", ImportScan(), [project]))
    assert (any(name.endswith("dbt/models/a.sql") for name in names), "notes.txt" in names) == (ships, False)
