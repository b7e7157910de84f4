"""What has changed in the providers, by module. Each change is undone when an old file first imports that module."""

import importlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from kubedag.airflow.library.current import current
from kubedag.airflow.library.imports import Patch
from kubedag.airflow.library.old_providers.wrapping import around

_AWS, _GCP = "amazon.aws", "google.cloud"
_NEW_JOB_FOR_EACH_TRY = {"durable": False}
_CONNECTIONS_PROJECT = {"project_id": None}

# Keywords that an operator has gained, with the values that make it act as before. `default_args` did not reach them.
NEW_KEYWORDS: dict[str, dict[str, Any]] = {
    f"{_AWS}.operators.ec2.EC2CreateInstanceOperator": {"terminate_instance_on_failure": False},
    f"{_AWS}.operators.ecs.EcsRunTaskOperator": {"stop_task_on_failure": False, "skip_on_exit_code": None},
    f"{_AWS}.operators.eks.EksCreateClusterOperator": {"delete_nodegroup_on_failure": False},
    f"{_AWS}.operators.eks.EksCreateNodegroupOperator": {"delete_nodegroup_on_failure": False},
    f"{_AWS}.operators.emr.EmrCreateJobFlowOperator": {"terminate_job_flow_on_failure": False},
    f"{_AWS}.operators.glue.GlueJobOperator": _NEW_JOB_FOR_EACH_TRY,
    f"{_AWS}.operators.redshift_cluster.RedshiftCreateClusterOperator": {"delete_cluster_on_failure": False},
    f"{_AWS}.operators.redshift_data.RedshiftDataOperator": _NEW_JOB_FOR_EACH_TRY,
    f"{_AWS}.transfers.sftp_to_s3.SFTPToS3Operator": {
        "acl_policy": None,
        "aws_conn_id": "aws_default",
        "encrypt": False,
        "gzip": False,
        "replace": True,
    },
    "common.sql.operators.sql.SQLTableCheckOperator": {"accept_none": False},
    "common.sql.operators.sql.SQLValueCheckOperator": {"parameters": None},
    f"{_GCP}.operators.bigquery.BigQueryCheckOperator": _CONNECTIONS_PROJECT,
    f"{_GCP}.operators.bigquery.BigQueryColumnCheckOperator": _CONNECTIONS_PROJECT,
    f"{_GCP}.operators.bigquery.BigQueryInsertJobOperator": _NEW_JOB_FOR_EACH_TRY,
    f"{_GCP}.operators.bigquery.BigQueryTableCheckOperator": _CONNECTIONS_PROJECT,
    f"{_GCP}.operators.bigquery.BigQueryValueCheckOperator": _CONNECTIONS_PROJECT,
    f"{_GCP}.transfers.bigquery_to_bigquery.BigQueryToBigQueryOperator": _CONNECTIONS_PROJECT,
    f"{_GCP}.transfers.bigquery_to_gcs.BigQueryToGCSOperator": {"cancel_on_kill": False},
    "snowflake.operators.snowflake.SnowflakeSqlApiOperator": {
        "cancel_on_kill": False,
        "durable": False,
        "timeout": None,
    },
}

# Methods that returned nothing. A result would be an XCom, which an `xcom_pull` that names no task would find.
NO_RESULT: dict[str, tuple[str, ...]] = {
    "google.ads.transfers.ads_to_gcs.GoogleAdsToGcsOperator": ("execute",),
    f"{_GCP}.operators.spanner.SpannerQueryDatabaseInstanceOperator": ("execute",),
    f"{_GCP}.sensors.dataflow.DataflowJobAutoScalingEventsSensor": ("execute",),
    f"{_GCP}.sensors.dataflow.DataflowJobMessagesSensor": ("execute",),
    f"{_GCP}.sensors.dataflow.DataflowJobMetricsSensor": ("execute",),
    f"{_GCP}.transfers.bigquery_to_gcs.BigQueryToGCSOperator": ("execute", "execute_complete"),
    f"{_GCP}.transfers.facebook_ads_to_gcs.FacebookAdsReportToGcsOperator": ("execute",),
    f"{_GCP}.transfers.gcs_to_gcs.GCSToGCSOperator": ("execute",),
    f"{_GCP}.transfers.gdrive_to_gcs.GoogleDriveToGCSOperator": ("execute",),
    f"{_GCP}.transfers.local_to_gcs.LocalFilesystemToGCSOperator": ("execute",),
    f"{_GCP}.transfers.s3_to_gcs.S3ToGCSOperator": ("execute_complete",),
    "http.sensors.http.HttpSensor": ("execute",),
    "slack.operators.slack.SlackAPIFileOperator": ("execute",),
    "slack.operators.slack.SlackAPIOperator": ("execute",),
}

# The other changes, and the function of this package that undoes each.
REPAIRS = {
    f"{_AWS}.operators.base_aws": "amazon.keep_default_args_from_client",
    f"{_AWS}.operators.emr": "jobs.wait_for_emr_cluster",
    f"{_AWS}.sensors.base_aws": "amazon.keep_default_args_from_client",
    f"{_AWS}.transfers.azure_blob_to_s3": "transfers.copy_folder_markers",
    f"{_AWS}.transfers.ftp_to_s3": "transfers.match_anywhere_in_name",
    f"{_AWS}.transfers.gcs_to_s3": "transfers.copy_folder_markers",
    f"{_AWS}.transfers.redshift_to_s3": "amazon.pass_default_role_to_redshift",
    f"{_AWS}.transfers.s3_to_redshift": "amazon.pass_default_role_to_redshift",
    f"{_AWS}.transfers.sql_to_s3": "transfers.export_under_given_key",
    "cncf.kubernetes.operators.pod": "jobs.push_nothing_for_failed_pod",
    "common.sql.dialects.dialect": "databases.keep_quoted_columns",
    "common.sql.hooks.sql": "databases.inspect_anew",
    "common.sql.operators.sql": "databases.scale_bounds_by_tolerance",
    "docker.operators.docker": "jobs.keep_docker_output_in_chunks",
    "ftp.hooks.ftp": "servers.give_empty_file_no_size",
    f"{_GCP}.hooks.bigquery": "jobs.configure_bigquery_jobs",
    f"{_GCP}.transfers.mssql_to_gcs": "transfers.call_bits_boolean",
    f"{_GCP}.transfers.s3_to_gcs": "transfers.copy_folder_markers",
    "http.hooks.http": "servers.send_with_options_of_call",
    "postgres.hooks.postgres": "databases.read_frames_on_own_connection",
    "sftp.hooks.sftp": "servers.keep_sftp_session",
    "sftp.operators.sftp": "servers.prefer_remote_host",
    "sftp.sensors.sftp": "servers.sense_folders",
    "smtp.notifications.smtp": "servers.notify_from_configured_sender",
    "snowflake.hooks.snowflake": "databases.commit_as_the_call_says",
}


def patches() -> Iterator[tuple[str, Patch]]:
    for table, undo in ((NEW_KEYWORDS, _give_keywords), (NO_RESULT, _drop_results)):
        for path, change in table.items():
            module, _, name = path.rpartition(".")
            yield f"airflow.providers.{module}", partial(_for_old_file, partial(undo, name, change))
    for module, repair in REPAIRS.items():
        yield f"airflow.providers.{module}", partial(_for_old_file, partial(_repair, repair))


def is_old_file() -> bool:
    """An operator in a manifest has Airflow 2's context, but no file, and was written for today's provider."""
    return current.dialect < 3 and bool(current.file)


def _for_old_file(patch: Patch, module: ModuleType) -> None:
    if is_old_file():
        patch(module)


def _give_keywords(name: str, values: Any, module: ModuleType) -> None:
    if cls := getattr(module, name, None):
        known = inspect.signature(cls.__init__).parameters
        old = {key: value for key, value in values.items() if key in known}
        around(cls, "__init__")(lambda init, *args, **kwargs: init(*args, **old | kwargs))


def _drop_results(name: str, methods: Any, module: ModuleType) -> None:
    def call(method: Any, /, *args: Any, **kwargs: Any) -> None:
        method(*args, **kwargs)

    for method in methods:
        around(getattr(module, name, None), method)(call)


def _repair(path: str, module: ModuleType) -> None:
    file, _, function = path.partition(".")
    repair = getattr(importlib.import_module(f"{__package__}.{file}"), function)
    with suppress(AttributeError):  # another version of the provider, which lacks the class
        repair(module)
