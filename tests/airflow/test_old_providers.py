"""The providers that the image lacks, as stand-ins that have only the part of today's behaviour that is undone."""

from types import ModuleType, SimpleNamespace
from unittest.mock import Mock

import pytest

from kubedag.airflow.library.current import current
from kubedag.airflow.library.old_providers import changes


@pytest.fixture(autouse=True)
def old_file(monkeypatch):
    monkeypatch.setattr(current, "dialect", 2)
    monkeypatch.setattr(current, "file", "old.py")


def imported(name, *classes, **members):
    module = ModuleType(f"airflow.providers.{name}")
    vars(module).update({cls.__name__: cls for cls in classes}, **members)
    for patched, patch in changes.patches():
        if patched == module.__name__:
            patch(module)
    return module


@pytest.mark.parametrize(
    ("dialect", "file", "result"),
    [(1, "a.py", None), (2, "a.py", None), (3, "a.py", ["gs://b/a"]), (2, "", ["gs://b/a"])],
)
def test_only_an_old_file_loses_a_result_that_is_new(dialect, file, result):
    class GCSToGCSOperator:
        def execute(self, context):
            return ["gs://b/a"]

    current.dialect, current.file = dialect, file
    imported("google.cloud.transfers.gcs_to_gcs", GCSToGCSOperator)
    assert GCSToGCSOperator().execute({}) == result


def test_a_new_keyword_has_its_old_value_unless_the_task_gives_it_or_the_provider_lacks_it():
    class SFTPToS3Operator:
        def __init__(self, replace=False):
            self.replace = replace

    imported("amazon.aws.transfers.sftp_to_s3", SFTPToS3Operator)
    assert (SFTPToS3Operator().replace, SFTPToS3Operator(replace=False).replace) == (True, False)


def test_a_version_that_lacks_a_class_or_its_members_can_be_imported():
    class AnyEmptyClass(ModuleType):
        def __getattr__(self, name):
            return type(name, (), {})

    for name, patch in changes.patches():
        patch(ModuleType(name))
        patch(AnyEmptyClass(name))


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("operators.spanner", "SpannerQueryDatabaseInstanceOperator"),
        *(("sensors.dataflow", f"DataflowJob{of}Sensor") for of in ("AutoScalingEvents", "Messages", "Metrics")),
    ],
)
def test_spanner_and_dataflow_push_no_result(module, name):
    imported(f"google.cloud.{module}", cls := type(name, (), {"execute": lambda *_: [1]}))
    assert cls().execute({}) is None


def test_a_bit_of_mssql_is_a_boolean():
    class MSSQLToGCSOperator:
        type_map = {2: "BOOL", 3: "INTEGER"}  # noqa: RUF012

    imported("google.cloud.transfers.mssql_to_gcs", MSSQLToGCSOperator)
    assert MSSQLToGCSOperator.type_map == {2: "BOOLEAN", 3: "INTEGER"}


def test_a_pod_that_fails_pushes_no_result():
    class KubernetesPodOperator:
        def _push_xcom_with_fan_out(self, ti, value):
            ti.xcom_push("return_value", value)

    imported("cncf.kubernetes.operators.pod", KubernetesPodOperator)
    KubernetesPodOperator()._push_xcom_with_fan_out(ti := Mock(), 1)
    ti.xcom_push.assert_not_called()


def test_a_tolerance_multiplies_its_bound_whatever_the_version_does_with_it():
    class SQLColumnCheckOperator:
        def _get_match(self, check, record, tolerance=None):
            return record >= check["geq_to"] * (1 - (tolerance or 0))

    imported("common.sql.operators.sql", SQLColumnCheckOperator)
    assert not SQLColumnCheckOperator()._get_match({"geq_to": -10}, -10, 0.1)


def test_ftp_files_are_chosen_by_any_part_of_their_path():
    class FTPToS3Operator(Mock):
        def execute(self, context): ...

    server = Mock(**{"list_directory.return_value": ["in/day.csv", "in/notes"]})
    imported("amazon.aws.transfers.ftp_to_s3", FTPToS3Operator, FTPHook=lambda _: server, S3Hook=Mock())
    (task := FTPToS3Operator(ftp_filenames=".csv", s3_filenames=".dat", s3_key="raw/")).execute({})
    task._FTPToS3Operator__upload_to_s3_from_ftp.assert_called_once_with("in/day.csv", "raw/in/day.dat")


def test_folder_markers_are_copied():
    class S3ToGCSOperator: ...

    imported("google.cloud.transfers.s3_to_gcs", S3ToGCSOperator)
    to_s3 = imported("amazon.aws.transfers.gcs_to_s3")
    for strip in (S3ToGCSOperator()._strip_overlapping_folder_markers, to_s3.strip_overlapping_folder_markers):
        assert strip(["f/", "f/a"]) == (["f/", "f/a"], [])


def test_an_empty_ftp_file_has_no_size():
    class FTPHook:
        def get_size(self, path):
            return 0

    assert imported("ftp.hooks.ftp", FTPHook).FTPHook().get_size("empty") is None


def test_an_sftp_hook_keeps_its_session_and_fails_on_a_missing_folder():
    session = Mock(**{"listdir.side_effect": FileNotFoundError})

    class SFTPHook:
        def get_conn(self):
            return session

        def list_directory(self, path, recursive=False): ...

    imported("sftp.hooks.sftp", SFTPHook)
    with SFTPHook().get_managed_conn() as used:
        assert used is session
    with pytest.raises(FileNotFoundError):
        SFTPHook().list_directory("missing")


def test_sftp_tasks_find_a_folder_and_use_their_remote_host():
    class SFTPSensor:
        hook = Mock(isfile=lambda _: False, path_exists=lambda _: True)

        def _get_files(self):
            return self.hook.isfile("folder")

    class SFTPOperator:
        sftp_hook, remote_host = SimpleNamespace(remote_host="of the hook"), "of the task"

        def execute(self, context):
            return self.sftp_hook.remote_host

    assert imported("sftp.sensors.sftp", SFTPSensor).SFTPSensor()._get_files()
    assert imported("sftp.operators.sftp", SFTPOperator).SFTPOperator().execute({}) == "of the task"


def test_a_bigquery_connection_overrides_the_hook_and_a_job_is_named_by_its_date():
    class BigQueryHook(SimpleNamespace):
        api_resource_configs = labels = priority = None
        _get_field = {"location": "EU", "use_legacy_sql": False}.get

        def generate_job_id(self, run_after, try_number=None):
            return run_after, try_number

    hook = imported("google.cloud.hooks.bigquery", BigQueryHook).BigQueryHook(location="US")
    assert (hook.location, hook.use_legacy_sql) == ("EU", True)
    date = hook.get_run_after_or_logical_date({"logical_date": "1 May"})
    assert hook.generate_job_id(date, try_number=2) == ("1 May", None)


def test_a_snowflake_session_parameter_does_not_decide_commits():
    class SnowflakeHook:
        def _has_autocommit_session_parameter(self):
            return True

    assert not imported("snowflake.hooks.snowflake", SnowflakeHook).SnowflakeHook()._has_autocommit_session_parameter()


def test_a_containers_output_is_not_split_into_lines():
    def fetch_logs(stream, log):
        return b"".join(stream).decode().splitlines()

    docker = imported("docker.operators.docker", fetch_logs=fetch_logs, stringify=bytes.decode)
    assert docker.fetch_logs([b"a\n", b"b\nc\n"], None) == ["a", "b\nc"]
