"""What Airflow 1.10 and 2 called things, and where they are now. Data only: library/ applies it."""

LEGACY = "kubedag.airflow.library.legacy"
_MYSQL = "kubedag.airflow.library.mysql"
_P = "airflow.providers"
_STD = f"{_P}.standard"
_SQL = f"{_P}.common.sql"
_AWS = f"{_P}.amazon.aws"
_GCP = f"{_P}.google.cloud"
_K8S = f"{_P}.cncf.kubernetes"
_HIVE = f"{_P}.apache.hive"
_SPARK = f"{_P}.apache.spark"

# An old module, and the modules in which its names are looked for. Only Airflow 1.10 had these as its own.
MODULES_OF_1 = {
    "airflow.contrib.hooks.aws_athena_hook": f"{_AWS}.hooks.athena",
    "airflow.contrib.hooks.aws_hook": f"{_AWS}.hooks.base_aws",
    "airflow.contrib.hooks.bigquery_hook": f"{_GCP}.hooks.bigquery",
    "airflow.contrib.hooks.emr_hook": f"{_AWS}.hooks.emr",
    "airflow.contrib.hooks.fs_hook": f"{_STD}.hooks.filesystem",
    "airflow.contrib.hooks.ftp_hook": f"{_P}.ftp.hooks.ftp",
    "airflow.contrib.hooks.gcs_hook": f"{_GCP}.hooks.gcs",
    "airflow.contrib.hooks.mongo_hook": f"{_P}.mongo.hooks.mongo",
    "airflow.contrib.hooks.redis_hook": f"{_P}.redis.hooks.redis",
    "airflow.contrib.hooks.sftp_hook": f"{_P}.sftp.hooks.sftp",
    "airflow.contrib.hooks.slack_webhook_hook": f"{_P}.slack.hooks.slack_webhook",
    "airflow.contrib.hooks.snowflake_hook": f"{_P}.snowflake.hooks.snowflake",
    "airflow.contrib.hooks.spark_submit_hook": f"{_SPARK}.hooks.spark_submit",
    "airflow.contrib.hooks.ssh_hook": f"{_P}.ssh.hooks.ssh",
    "airflow.contrib.kubernetes.secret": f"{_K8S}.secret",
    "airflow.contrib.operators.aws_athena_operator": f"{_AWS}.operators.athena",
    "airflow.contrib.operators.bigquery_check_operator": f"{_GCP}.operators.bigquery",
    "airflow.contrib.operators.bigquery_get_data": f"{_GCP}.operators.bigquery",
    "airflow.contrib.operators.bigquery_operator": f"{_GCP}.operators.bigquery",
    "airflow.contrib.operators.bigquery_to_bigquery": f"{_GCP}.transfers.bigquery_to_bigquery",
    "airflow.contrib.operators.bigquery_to_gcs": f"{_GCP}.transfers.bigquery_to_gcs",
    "airflow.contrib.operators.databricks_operator": f"{_P}.databricks.operators.databricks",
    "airflow.contrib.operators.emr_add_steps_operator": f"{_AWS}.operators.emr",
    "airflow.contrib.operators.emr_create_job_flow_operator": f"{_AWS}.operators.emr",
    "airflow.contrib.operators.emr_terminate_job_flow_operator": f"{_AWS}.operators.emr",
    "airflow.contrib.operators.file_to_gcs": f"{_GCP}.transfers.local_to_gcs",
    "airflow.contrib.operators.gcs_to_bq": f"{_GCP}.transfers.gcs_to_bigquery",
    "airflow.contrib.operators.gcs_to_gcs": f"{_GCP}.transfers.gcs_to_gcs",
    "airflow.contrib.operators.kubernetes_pod_operator": f"{_K8S}.operators.pod",
    "airflow.contrib.operators.sftp_operator": f"{_P}.sftp.operators.sftp",
    "airflow.contrib.operators.slack_webhook_operator": f"{_P}.slack.operators.slack_webhook",
    "airflow.contrib.operators.snowflake_operator": LEGACY,
    "airflow.contrib.operators.spark_sql_operator": f"{_SPARK}.operators.spark_sql",
    "airflow.contrib.operators.spark_submit_operator": f"{_SPARK}.operators.spark_submit",
    "airflow.contrib.operators.ssh_operator": f"{_P}.ssh.operators.ssh",
    "airflow.contrib.sensors.bash_sensor": f"{_STD}.sensors.bash",
    "airflow.contrib.sensors.emr_job_flow_sensor": f"{_AWS}.sensors.emr",
    "airflow.contrib.sensors.emr_step_sensor": f"{_AWS}.sensors.emr",
    "airflow.contrib.sensors.file_sensor": f"{_STD}.sensors.filesystem",
    "airflow.contrib.sensors.gcs_sensor": f"{_GCP}.sensors.gcs",
    "airflow.contrib.sensors.python_sensor": f"{_STD}.sensors.python",
    "airflow.contrib.sensors.sftp_sensor": f"{_P}.sftp.sensors.sftp",
    "airflow.contrib.sensors.weekday_sensor": f"{_STD}.sensors.weekday",
    "airflow.hooks.S3_hook": f"{_AWS}.hooks.s3",
    "airflow.hooks.base_hook": "airflow.sdk",
    "airflow.hooks.dbapi_hook": f"{_SQL}.hooks.sql",
    "airflow.hooks.hive_hooks": f"{_HIVE}.hooks.hive",
    "airflow.hooks.http_hook": f"{_P}.http.hooks.http",
    "airflow.hooks.mssql_hook": f"{_P}.microsoft.mssql.hooks.mssql",
    "airflow.hooks.mysql_hook": f"{_P}.mysql.hooks.mysql",
    "airflow.hooks.oracle_hook": f"{_P}.oracle.hooks.oracle",
    "airflow.hooks.postgres_hook": f"{_P}.postgres.hooks.postgres",
    "airflow.hooks.presto_hook": f"{_P}.presto.hooks.presto",
    "airflow.hooks.slack_hook": f"{_P}.slack.hooks.slack",
    "airflow.hooks.sqlite_hook": f"{_P}.sqlite.hooks.sqlite",
    "airflow.operators.bash_operator": f"{_STD}.operators.bash",
    "airflow.operators.branch_operator": "airflow.sdk.bases.branch",
    "airflow.operators.check_operator": f"{_SQL}.operators.sql",
    "airflow.operators.dagrun_operator": f"{_STD}.operators.trigger_dagrun",
    "airflow.operators.docker_operator": f"{_P}.docker.operators.docker",
    "airflow.operators.dummy_operator": f"{_STD}.operators.empty",
    "airflow.operators.email_operator": f"{_P}.smtp.operators.smtp",
    "airflow.operators.hive_operator": f"{_HIVE}.operators.hive",
    "airflow.operators.http_operator": f"{_P}.http.operators.http",
    "airflow.operators.latest_only_operator": f"{_STD}.operators.latest_only",
    "airflow.operators.mssql_operator": LEGACY,
    "airflow.operators.mysql_operator": LEGACY,
    "airflow.operators.oracle_operator": LEGACY,
    "airflow.operators.postgres_operator": LEGACY,
    "airflow.operators.python_operator": f"{_STD}.operators.python",
    "airflow.operators.redshift_to_s3_operator": f"{_AWS}.transfers.redshift_to_s3",
    "airflow.operators.s3_file_transform_operator": f"{_AWS}.operators.s3",
    "airflow.operators.s3_to_redshift_operator": f"{_AWS}.transfers.s3_to_redshift",
    "airflow.operators.sensors": f"airflow.sdk {_STD}.sensors.external_task {_STD}.sensors.time"
    f" {_STD}.sensors.time_delta {_P}.http.sensors.http {_SQL}.sensors.sql {_AWS}.sensors.s3",
    "airflow.operators.slack_operator": f"{_P}.slack.operators.slack",
    "airflow.operators.sqlite_operator": LEGACY,
    "airflow.operators.subdag_operator": LEGACY,
    "airflow.sensors.base_sensor_operator": "airflow.sdk",
    "airflow.sensors.date_time_sensor": f"{_STD}.sensors.date_time",
    "airflow.sensors.external_task_sensor": f"{_STD}.sensors.external_task",
    "airflow.sensors.hive_partition_sensor": f"{_HIVE}.sensors.hive_partition",
    "airflow.sensors.http_sensor": f"{_P}.http.sensors.http",
    "airflow.sensors.s3_key_sensor": f"{_AWS}.sensors.s3",
    "airflow.sensors.sql_sensor": f"{_SQL}.sensors.sql",
    "airflow.sensors.time_delta_sensor": f"{_STD}.sensors.time_delta",
}

# Modules of Airflow 2 and its providers that are gone.
MODULES_OF_2 = {
    "airflow.datasets": "airflow.sdk",
    "airflow.datasets.metadata": "airflow.sdk",
    "airflow.hooks.dbapi": f"{_SQL}.hooks.sql",
    "airflow.kubernetes.secret": f"{_K8S}.secret",
    "airflow.operators.dummy": f"{_STD}.operators.empty",
    "airflow.operators.sql": f"{_SQL}.operators.sql",
    "airflow.operators.subdag": LEGACY,
    "airflow.sensors.sql": f"{_SQL}.sensors.sql",
    "airflow.timetables.datasets": "airflow.sdk",
    "airflow.utils.log.secrets_masker": "airflow.sdk.log",
    "airflow.utils.weekday": f"{_STD}.utils.weekday",
    f"{_AWS}.hooks.redshift": f"{_AWS}.hooks.redshift_cluster {_AWS}.hooks.redshift_sql",
    f"{_AWS}.operators.emr_add_steps": f"{_AWS}.operators.emr",
    f"{_AWS}.operators.emr_create_job_flow": f"{_AWS}.operators.emr",
    f"{_AWS}.operators.emr_terminate_job_flow": f"{_AWS}.operators.emr",
    f"{_AWS}.operators.redshift_sql": LEGACY,
    f"{_AWS}.operators.s3_bucket": f"{_AWS}.operators.s3",
    f"{_AWS}.operators.s3_copy_object": f"{_AWS}.operators.s3",
    f"{_AWS}.operators.s3_delete_objects": f"{_AWS}.operators.s3",
    f"{_AWS}.operators.s3_list": f"{_AWS}.operators.s3",
    f"{_AWS}.sensors.emr_job_flow": f"{_AWS}.sensors.emr",
    f"{_AWS}.sensors.emr_step": f"{_AWS}.sensors.emr",
    f"{_AWS}.sensors.s3_key": f"{_AWS}.sensors.s3",
    f"{_AWS}.transfers.mysql_to_s3": f"{_AWS}.transfers.sql_to_s3",
    f"{_K8S}.operators.kubernetes_pod": f"{_K8S}.operators.pod",
    f"{_P}.mysql.operators.mysql": LEGACY,
    f"{_P}.postgres.operators.postgres": LEGACY,
    f"{_P}.sqlite.operators.sqlite": LEGACY,
}

# Modules that are still there, or may be, but that have lost names.
MODULES_WITH_GAPS = {
    "airflow.exceptions": "airflow.sdk.exceptions",
    "airflow.hooks": f"airflow.sdk {_P}.postgres.hooks.postgres {_P}.http.hooks.http {_P}.mysql.hooks.mysql",
    "airflow.models.baseoperator": "airflow.sdk",
    "airflow.models.dag": "airflow.sdk",
    "airflow.operators": f"{_STD}.operators.bash {_STD}.operators.python {_STD}.operators.empty"
    f" {_P}.smtp.operators.smtp {_P}.http.operators.http {LEGACY}",
    "airflow.operators.python": "airflow.sdk",
    "airflow.sensors": "airflow.operators.sensors",
    "airflow.utils.context": "airflow.sdk",
    "airflow.utils.dates": LEGACY,
    "airflow.utils.decorators": LEGACY,
    "airflow.utils.edgemodifier": "airflow.sdk",
    "airflow.utils.file": "tempfile",
    "airflow.utils.helpers": "airflow.sdk",
    "airflow.utils.operator_helpers": "airflow.sdk.execution_time.context",
    "airflow.utils.task_group": "airflow.sdk.definitions.taskgroup",
    f"{_P}.http.operators.http": "",
    f"{_P}.microsoft.mssql.operators.mssql": LEGACY,
    f"{_P}.mysql.hooks.mysql": _MYSQL,
    f"{_P}.oracle.operators.oracle": LEGACY,
    f"{_P}.snowflake.operators.snowflake": LEGACY,
}
MODULES = MODULES_OF_1 | MODULES_OF_2 | MODULES_WITH_GAPS

# Packages that are made up where they are missing, so that the modules above can be imported.
PACKAGES = (
    "airflow.contrib",
    "airflow.contrib.hooks",
    "airflow.contrib.kubernetes",
    "airflow.contrib.operators",
    "airflow.contrib.sensors",
    "airflow.kubernetes",
    f"{_P}.mysql",
    f"{_P}.mysql.hooks",
    f"{_P}.mysql.operators",
    f"{_P}.postgres.operators",
    f"{_P}.sqlite.operators",
)

NAMES = {
    "AWSAthenaHook": "AthenaHook",
    "AWSAthenaOperator": "AthenaOperator",
    "AwsHook": "AwsBaseHook",
    "BigQueryToCloudStorageOperator": "BigQueryToGCSOperator",
    "CheckOperator": "SQLCheckOperator",
    "Dataset": "Asset",
    "DatasetAlias": "AssetAlias",
    "DatasetAll": "AssetAll",
    "DatasetAny": "AssetAny",
    "DatasetOrTimeSchedule": "AssetOrTimeSchedule",
    "DummyOperator": "EmptyOperator",
    "FileToGoogleCloudStorageOperator": "LocalFilesystemToGCSOperator",
    "GoogleCloudStorageHook": "GCSHook",
    "GoogleCloudStorageObjectSensor": "GCSObjectExistenceSensor",
    "GoogleCloudStorageToBigQueryOperator": "GCSToBigQueryOperator",
    "GoogleCloudStorageToGoogleCloudStorageOperator": "GCSToGCSOperator",
    "IntervalCheckOperator": "SQLIntervalCheckOperator",
    "RedshiftToS3Transfer": "RedshiftToS3Operator",
    "S3ToRedshiftTransfer": "S3ToRedshiftOperator",
    "SimpleHttpOperator": "HttpOperator",
    "ValueCheckOperator": "SQLValueCheckOperator",
}

# Operators that SQLExecuteQueryOperator replaced, and what each called its Connection.
SQL_OPERATORS = {
    "MsSqlOperator": "mssql",
    "MySqlOperator": "mysql",
    "OracleOperator": "oracle",
    "PostgresOperator": "postgres",
    "RedshiftSQLOperator": "redshift",
    "SnowflakeOperator": "snowflake",
    "SqliteOperator": "sqlite",
}

DAG = "airflow.sdk.definitions.dag.DAG"
OPERATOR = "airflow.sdk.bases.operator.BaseOperator"
_SLACK_WEBHOOK: dict[str, str | None] = {"http_conn_id": "slack_webhook_conn_id", "webhook_token": "", "link_names": ""}
_GOOGLE = {"bigquery_conn_id": "gcp_conn_id", "google_cloud_storage_conn_id": "gcp_conn_id", "delegate_to": None}

# For each class, an old keyword and its new name. "" has no effect any more. None had one, so its loss is reported.
KEYWORDS: dict[str, dict[str, str | None]] = {
    DAG: {
        "concurrency": "max_active_tasks",
        "default_view": "",
        "fail_stop": "fail_fast",
        "full_filepath": "",
        "orientation": "",
        "schedule_interval": "schedule",
        "timetable": "schedule",
    },
    OPERATOR: {"provide_context": "", "task_concurrency": "max_active_tis_per_dag", "xcom_push": "do_xcom_push"},
    f"{_GCP}.transfers.bigquery_to_gcs.BigQueryToGCSOperator": _GOOGLE,
    f"{_GCP}.transfers.gcs_to_bigquery.GCSToBigQueryOperator": _GOOGLE,
    f"{_GCP}.transfers.local_to_gcs.LocalFilesystemToGCSOperator": _GOOGLE,
    f"{_K8S}.operators.pod.KubernetesPodOperator": {
        "node_selectors": "node_selector",
        "resources": "container_resources",
    },
    f"{_P}.postgres.hooks.postgres.PostgresHook": {"schema": "database"},
    f"{_P}.slack.hooks.slack_webhook.SlackWebhookHook": _SLACK_WEBHOOK,
    f"{_P}.slack.operators.slack.SlackAPIOperator": {"token": ""},
    f"{_P}.slack.operators.slack_webhook.SlackWebhookOperator": _SLACK_WEBHOOK,
    f"{_STD}.operators.trigger_dagrun.TriggerDagRunOperator": {"execution_date": "logical_date"},
}

# An old keyword that took a token, and the keyword for the Connection that is made of it where the file names none.
TOKENS = {"token": "slack_conn_id", "webhook_token": "slack_webhook_conn_id"}

TRIGGER_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}

# Keys of the context that are gone: the date that each stands for, and its format if it is text.
CONTEXT_DATES = {
    "execution_date": ("execution_date", None),
    "next_ds": ("next_execution_date", "%Y-%m-%d"),
    "next_ds_nodash": ("next_execution_date", "%Y%m%d"),
    "next_execution_date": ("next_execution_date", None),
    "prev_ds": ("prev_execution_date", "%Y-%m-%d"),
    "prev_ds_nodash": ("prev_execution_date", "%Y%m%d"),
    "prev_execution_date": ("prev_execution_date", None),
    "tomorrow_ds": ("tomorrow", "%Y-%m-%d"),
    "tomorrow_ds_nodash": ("tomorrow", "%Y%m%d"),
    "yesterday_ds": ("yesterday", "%Y-%m-%d"),
    "yesterday_ds_nodash": ("yesterday", "%Y%m%d"),
}
CONTEXT_KEYS = (*CONTEXT_DATES, "conf", "prev_execution_date_success", "test_mode", "triggering_dataset_events")

# Modules that Airflow 3 keeps only so that older files go on loading.
DEPRECATED_IN_3 = (
    "airflow.decorators",
    "airflow.hooks",
    "airflow.models",
    "airflow.operators",
    "airflow.sensors",
    "airflow.utils.task_group",
)
ONLY_IN_3 = ("airflow.sdk",)
USUAL_IN_3 = (_STD,)
