"""What Airflow 1.10 and 2 called things, and where they are now. Data only: library/ applies it."""

from kubedag.protocol.dates import AIRFLOW_2_DATES, DAY_PATTERNS

LEGACY = "kubedag.airflow.library.legacy"
_MYSQL = "kubedag.airflow.library.mysql"
_BIGQUERY = "kubedag.airflow.library.bigquery"
_PODS = "kubedag.airflow.library.old_pods"
_CONTEXTS = "airflow.sdk.definitions._internal.contextmanager"
_P = "airflow.providers"
_STD = f"{_P}.standard"
_SQL = f"{_P}.common.sql"
_AWS = f"{_P}.amazon.aws"
_GCP = f"{_P}.google.cloud"
_K8S = f"{_P}.cncf.kubernetes"
_HIVE = f"{_P}.apache.hive"
_SPARK = f"{_P}.apache.spark"
_DECORATORS = ["python", "bash", "sensor", "short_circuit", "external_python", "python_virtualenv"]
_DECORATORS += ["branch_python", "branch_external_python", "branch_virtualenv"]

# An old module, and the modules in which its names are looked for. Only Airflow 1.10 had these as its own.
MODULES_OF_1 = {
    "airflow.contrib.hooks.aws_athena_hook": f"{_AWS}.hooks.athena",
    "airflow.contrib.hooks.aws_dynamodb_hook": f"{_AWS}.hooks.dynamodb",
    "airflow.contrib.hooks.aws_hook": f"{_AWS}.hooks.base_aws",
    "airflow.contrib.hooks.aws_lambda_hook": f"{_AWS}.hooks.lambda_function",
    "airflow.contrib.hooks.aws_sns_hook": f"{_AWS}.hooks.sns",
    "airflow.contrib.hooks.aws_sqs_hook": f"{_AWS}.hooks.sqs",
    "airflow.contrib.hooks.bigquery_hook": f"{_GCP}.hooks.bigquery",
    "airflow.contrib.hooks.databricks_hook": f"{_P}.databricks.hooks.databricks",
    "airflow.contrib.hooks.emr_hook": f"{_AWS}.hooks.emr",
    "airflow.contrib.hooks.fs_hook": f"{_STD}.hooks.filesystem",
    "airflow.contrib.hooks.ftp_hook": f"{_P}.ftp.hooks.ftp",
    "airflow.contrib.hooks.gcp_api_base_hook": f"{_P}.google.common.hooks.base_google",
    "airflow.contrib.hooks.gcp_pubsub_hook": f"{_GCP}.hooks.pubsub",
    "airflow.contrib.hooks.gcs_hook": f"{_GCP}.hooks.gcs",
    "airflow.contrib.hooks.mongo_hook": f"{_P}.mongo.hooks.mongo",
    "airflow.contrib.hooks.redis_hook": f"{_P}.redis.hooks.redis",
    "airflow.contrib.hooks.redshift_hook": f"{_AWS}.hooks.redshift_cluster",
    "airflow.contrib.hooks.sftp_hook": f"{_P}.sftp.hooks.sftp",
    "airflow.contrib.hooks.slack_webhook_hook": f"{_P}.slack.hooks.slack_webhook",
    "airflow.contrib.hooks.snowflake_hook": f"{_P}.snowflake.hooks.snowflake",
    "airflow.contrib.hooks.spark_submit_hook": f"{_SPARK}.hooks.spark_submit",
    "airflow.contrib.hooks.ssh_hook": f"{_P}.ssh.hooks.ssh",
    "airflow.contrib.kubernetes.pod": _PODS,
    "airflow.contrib.kubernetes.secret": f"{_K8S}.secret",
    "airflow.contrib.kubernetes.volume": _PODS,
    "airflow.contrib.kubernetes.volume_mount": _PODS,
    "airflow.contrib.operators.aws_athena_operator": f"{_AWS}.operators.athena",
    "airflow.contrib.operators.bigquery_check_operator": f"{_GCP}.operators.bigquery",
    "airflow.contrib.operators.bigquery_get_data": f"{_GCP}.operators.bigquery",
    "airflow.contrib.operators.bigquery_operator": f"{_GCP}.operators.bigquery",
    "airflow.contrib.operators.bigquery_table_delete_operator": f"{_GCP}.operators.bigquery",
    "airflow.contrib.operators.bigquery_to_bigquery": f"{_GCP}.transfers.bigquery_to_bigquery",
    "airflow.contrib.operators.bigquery_to_gcs": f"{_GCP}.transfers.bigquery_to_gcs",
    "airflow.contrib.operators.databricks_operator": f"{_P}.databricks.operators.databricks",
    "airflow.contrib.operators.dataflow_operator": f"{_GCP}.operators.dataflow",
    "airflow.contrib.operators.dataproc_operator": f"{_GCP}.operators.dataproc",
    "airflow.contrib.operators.ecs_operator": f"{_AWS}.operators.ecs",
    "airflow.contrib.operators.emr_add_steps_operator": f"{_AWS}.operators.emr",
    "airflow.contrib.operators.emr_create_job_flow_operator": f"{_AWS}.operators.emr",
    "airflow.contrib.operators.emr_terminate_job_flow_operator": f"{_AWS}.operators.emr",
    "airflow.contrib.operators.file_to_gcs": f"{_GCP}.transfers.local_to_gcs",
    "airflow.contrib.operators.gcp_container_operator": f"{_GCP}.operators.kubernetes_engine",
    "airflow.contrib.operators.gcs_delete_operator": f"{_GCP}.operators.gcs",
    "airflow.contrib.operators.gcs_download_operator": f"{_GCP}.transfers.gcs_to_local",
    "airflow.contrib.operators.gcs_list_operator": f"{_GCP}.operators.gcs",
    "airflow.contrib.operators.gcs_operator": f"{_GCP}.operators.gcs",
    "airflow.contrib.operators.gcs_to_bq": f"{_GCP}.transfers.gcs_to_bigquery",
    "airflow.contrib.operators.gcs_to_gcs": f"{_GCP}.transfers.gcs_to_gcs",
    "airflow.contrib.operators.kubernetes_pod_operator": f"{_K8S}.operators.pod",
    "airflow.contrib.operators.mysql_to_gcs": f"{_GCP}.transfers.mysql_to_gcs",
    "airflow.contrib.operators.postgres_to_gcs_operator": f"{_GCP}.transfers.postgres_to_gcs",
    "airflow.contrib.operators.s3_to_gcs_operator": f"{_GCP}.transfers.s3_to_gcs",
    "airflow.contrib.operators.sftp_operator": f"{_P}.sftp.operators.sftp",
    "airflow.contrib.operators.slack_webhook_operator": f"{_P}.slack.operators.slack_webhook",
    "airflow.contrib.operators.snowflake_operator": LEGACY,
    "airflow.contrib.operators.sns_publish_operator": f"{_AWS}.operators.sns",
    "airflow.contrib.operators.spark_sql_operator": f"{_SPARK}.operators.spark_sql",
    "airflow.contrib.operators.spark_submit_operator": f"{_SPARK}.operators.spark_submit",
    "airflow.contrib.operators.ssh_operator": f"{_P}.ssh.operators.ssh",
    "airflow.contrib.sensors.bash_sensor": f"{_STD}.sensors.bash",
    "airflow.contrib.sensors.bigquery_sensor": f"{_GCP}.sensors.bigquery",
    "airflow.contrib.sensors.emr_job_flow_sensor": f"{_AWS}.sensors.emr",
    "airflow.contrib.sensors.emr_step_sensor": f"{_AWS}.sensors.emr",
    "airflow.contrib.sensors.file_sensor": f"{_STD}.sensors.filesystem",
    "airflow.contrib.sensors.ftp_sensor": f"{_P}.ftp.sensors.ftp",
    "airflow.contrib.sensors.gcs_sensor": f"{_GCP}.sensors.gcs",
    "airflow.contrib.sensors.python_sensor": f"{_STD}.sensors.python",
    "airflow.contrib.sensors.sftp_sensor": f"{_P}.sftp.sensors.sftp",
    "airflow.contrib.sensors.weekday_sensor": f"{_STD}.sensors.weekday",
    "airflow.hooks.S3_hook": f"{_AWS}.hooks.s3",
    "airflow.hooks.base_hook": "airflow.sdk",
    "airflow.hooks.dbapi_hook": f"{_SQL}.hooks.sql",
    "airflow.hooks.hive_hooks": f"{_HIVE}.hooks.hive",
    "airflow.hooks.http_hook": f"{_P}.http.hooks.http",
    "airflow.hooks.jdbc_hook": f"{_P}.jdbc.hooks.jdbc",
    "airflow.hooks.mssql_hook": f"{_P}.microsoft.mssql.hooks.mssql",
    "airflow.hooks.mysql_hook": f"{_P}.mysql.hooks.mysql",
    "airflow.hooks.oracle_hook": f"{_P}.oracle.hooks.oracle",
    "airflow.hooks.postgres_hook": f"{_P}.postgres.hooks.postgres",
    "airflow.hooks.presto_hook": f"{_P}.presto.hooks.presto",
    "airflow.hooks.slack_hook": f"{_P}.slack.hooks.slack",
    "airflow.hooks.sqlite_hook": f"{_P}.sqlite.hooks.sqlite",
    "airflow.hooks.webhdfs_hook": f"{_P}.apache.hdfs.hooks.webhdfs",
    "airflow.operators.bash_operator": f"{_STD}.operators.bash",
    "airflow.operators.branch_operator": "airflow.sdk.bases.branch",
    "airflow.operators.check_operator": f"{_SQL}.operators.sql",
    "airflow.operators.dagrun_operator": "kubedag.airflow.library.old_trigger",
    "airflow.operators.docker_operator": f"{_P}.docker.operators.docker",
    "airflow.operators.dummy_operator": f"{_STD}.operators.empty",
    "airflow.operators.email_operator": f"{_P}.smtp.operators.smtp",
    "airflow.operators.hive_operator": f"{_HIVE}.operators.hive",
    "airflow.operators.http_operator": f"{_P}.http.operators.http",
    "airflow.operators.latest_only_operator": f"{_STD}.operators.latest_only",
    "airflow.operators.mssql_operator": LEGACY,
    "airflow.operators.mysql_operator": LEGACY,
    "airflow.operators.oracle_operator": LEGACY,
    "airflow.operators.papermill_operator": f"{_P}.papermill.operators.papermill",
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
    "airflow.sensors.named_hive_partition_sensor": f"{_HIVE}.sensors.named_hive_partition",
    "airflow.sensors.s3_key_sensor": f"{_AWS}.sensors.s3",
    "airflow.sensors.sql_sensor": f"{_SQL}.sensors.sql",
    "airflow.sensors.time_delta_sensor": f"{_STD}.sensors.time_delta",
}

# Modules of Airflow 2 and its providers that are gone.
MODULES_OF_2 = {
    "airflow.api.common.experimental.get_task_instance": "kubedag.airflow.runner.old_models",
    "airflow.compat.functools": "functools",
    "airflow.datasets": "airflow.sdk airflow.sdk.definitions.asset",
    "airflow.datasets.metadata": "airflow.sdk",
    "airflow.decorators.python": f"{_STD}.decorators.python",
    "airflow.decorators.task_group": "airflow.sdk.definitions.decorators.task_group",
    "airflow.hooks.dbapi": f"{_SQL}.hooks.sql",
    "airflow.kubernetes.pod": _PODS,
    "airflow.kubernetes.secret": f"{_K8S}.secret",
    "airflow.kubernetes.volume": _PODS,
    "airflow.kubernetes.volume_mount": _PODS,
    "airflow.lineage.entities": f"{_P}.common.compat.lineage.entities",
    "airflow.models.dataset": "airflow.sdk",
    "airflow.operators.dummy": f"{_STD}.operators.empty",
    "airflow.operators.sql": f"{_SQL}.operators.sql",
    "airflow.operators.subdag": LEGACY,
    "airflow.sensors.sql": f"{_SQL}.sensors.sql",
    "airflow.timetables.datasets": "airflow.sdk",
    "airflow.utils.log.secrets_masker": "airflow.sdk.log",
    "airflow.utils.python_virtualenv": f"{_STD}.utils.python_virtualenv",
    "airflow.utils.weekday": f"{_STD}.utils.weekday",
    f"{_AWS}.hooks.redshift": f"{_AWS}.hooks.redshift_cluster {_AWS}.hooks.redshift_sql",
    f"{_AWS}.operators.aws_lambda": f"{_AWS}.operators.lambda_function",
    f"{_AWS}.operators.emr_add_steps": f"{_AWS}.operators.emr",
    f"{_AWS}.operators.emr_create_job_flow": f"{_AWS}.operators.emr",
    f"{_AWS}.operators.emr_terminate_job_flow": f"{_AWS}.operators.emr",
    f"{_AWS}.operators.redshift": f"{_AWS}.operators.redshift_cluster {LEGACY}",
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
    "MySQLdb": "pymysql",
    "MySQLdb.constants": "pymysql.constants",
    "MySQLdb.cursors": "pymysql.cursors",
    "airflow.decorators": "airflow.sdk.bases.decorator airflow.sdk.definitions.decorators"
    + "".join(f" {_STD}.decorators.{name}" for name in _DECORATORS),
    "airflow.decorators.base": "airflow.sdk.bases.decorator",
    "airflow.exceptions": f"airflow.sdk.exceptions {LEGACY}",
    "airflow.hooks": f"airflow.sdk {_P}.postgres.hooks.postgres {_P}.http.hooks.http {_P}.mysql.hooks.mysql",
    "airflow.models.baseoperator": "airflow.sdk airflow.sdk.bases.operator",
    "airflow.models.dag": f"airflow.sdk {_CONTEXTS}",
    "airflow.models.mappedoperator": "airflow.sdk.definitions.mappedoperator",
    "airflow.models.param": "airflow.sdk.definitions.param",
    "airflow.models.taskinstance": "airflow.sdk airflow.sdk.execution_time.context",
    "airflow.models.taskmixin": "airflow.sdk.definitions._internal.mixins",
    "airflow.models.xcom": "airflow.sdk.execution_time.lazy_sequence",
    "airflow.models.xcom_arg": "airflow.sdk.definitions.xcom_arg",
    "airflow.operators": f"{_STD}.operators.bash {_STD}.operators.python {_STD}.operators.empty"
    f" {_P}.smtp.operators.smtp {_P}.http.operators.http {LEGACY}",
    "airflow.hooks.subprocess": f"{_STD}.hooks.subprocess",
    "airflow.operators.python": f"airflow.sdk {LEGACY}",
    "airflow.operators.trigger_dagrun": f"{_STD}.operators.trigger_dagrun",
    "airflow.timetables.simple": "",
    "airflow.sensors": "airflow.operators.sensors",
    "airflow.utils": LEGACY,
    "airflow.utils.context": "airflow.sdk",
    "airflow.utils.dag_parsing_context": "airflow.sdk.definitions.context",
    "airflow.utils.dates": LEGACY,
    "airflow.utils.db": "airflow.utils.session",
    "airflow.utils.decorators": LEGACY,
    "airflow.utils.edgemodifier": "airflow.sdk",
    "airflow.utils.file": f"tempfile {LEGACY}",
    "airflow.utils.helpers": "airflow.sdk",
    "airflow.utils.module_loading": "airflow.sdk.module_loading",
    "airflow.utils.operator_helpers": "airflow.sdk.execution_time.context",
    "airflow.utils.task_group": f"airflow.sdk.definitions.taskgroup {_CONTEXTS}",
    "airflow.utils.template": "airflow.sdk",
    "airflow.utils.timezone": "airflow.sdk._shared.timezones.timezone",
    f"{_AWS}.hooks.lambda_function": "",
    f"{_AWS}.hooks.sqs": "",
    f"{_AWS}.operators.athena": "",
    f"{_AWS}.operators.batch": "",
    f"{_AWS}.operators.ecs": "",
    f"{_AWS}.operators.glue": "",
    f"{_AWS}.operators.glue_crawler": "",
    f"{_GCP}.operators.bigquery": _BIGQUERY,
    f"{_P}.http.operators.http": "",
    f"{_P}.microsoft.mssql.operators.mssql": LEGACY,
    f"{_P}.mysql.hooks.mysql": _MYSQL,
    f"{_P}.oracle.operators.oracle": LEGACY,
    f"{_P}.snowflake.operators.snowflake": LEGACY,
}
MODULES = MODULES_OF_1 | MODULES_OF_2 | MODULES_WITH_GAPS

# Packages that are made up where they are missing, so that the modules above can be imported.
PACKAGES = (
    "airflow.api.common.experimental",
    "airflow.compat",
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
    "AwsBatchOperator": "BatchOperator",
    "AwsDynamoDBHook": "DynamoDBHook",
    "AwsGlueCrawlerOperator": "GlueCrawlerOperator",
    "AwsGlueJobOperator": "GlueJobOperator",
    "AwsHook": "AwsBaseHook",
    "AwsLambdaHook": "LambdaHook",
    "AwsLambdaInvokeFunctionOperator": "LambdaInvokeFunctionOperator",
    "AwsSnsHook": "SnsHook",
    "BaseDataset": "BaseAsset",
    "BigQueryOperator": "BigQueryExecuteQueryOperator",
    "BigQueryTableDeleteOperator": "BigQueryDeleteTableOperator",
    "BigQueryTableSensor": "BigQueryTableExistenceSensor",
    "BigQueryToCloudStorageOperator": "BigQueryToGCSOperator",
    "CheckOperator": "SQLCheckOperator",
    "DataflowTemplateOperator": "DataflowTemplatedJobStartOperator",
    "DataprocClusterCreateOperator": "DataprocCreateClusterOperator",
    "DataprocClusterDeleteOperator": "DataprocDeleteClusterOperator",
    "Dataset": "Asset",
    "DatasetAlias": "AssetAlias",
    "DatasetAll": "AssetAll",
    "DatasetAny": "AssetAny",
    "DatasetOrTimeSchedule": "AssetOrTimeSchedule",
    "DatasetTriggeredTimetable": "AssetTriggeredTimetable",
    "DummyOperator": "EmptyOperator",
    "ECSOperator": "EcsRunTaskOperator",
    "EcsOperator": "EcsRunTaskOperator",
    "FileToGoogleCloudStorageOperator": "LocalFilesystemToGCSOperator",
    "GKEPodOperator": "GKEStartPodOperator",
    "GoogleCloudBaseHook": "GoogleBaseHook",
    "GoogleCloudStorageCreateBucketOperator": "GCSCreateBucketOperator",
    "GoogleCloudStorageDeleteOperator": "GCSDeleteObjectsOperator",
    "GoogleCloudStorageDownloadOperator": "GCSToLocalFilesystemOperator",
    "GoogleCloudStorageHook": "GCSHook",
    "GoogleCloudStorageListOperator": "GCSListObjectsOperator",
    "GoogleCloudStorageObjectSensor": "GCSObjectExistenceSensor",
    "GoogleCloudStoragePrefixSensor": "GCSObjectsWithPrefixExistenceSensor",
    "GoogleCloudStorageToBigQueryOperator": "GCSToBigQueryOperator",
    "GoogleCloudStorageToGoogleCloudStorageOperator": "GCSToGCSOperator",
    "GoogleCloudStorageToS3Operator": "GCSToS3Operator",
    "IntervalCheckOperator": "SQLIntervalCheckOperator",
    "LazyXComAccess": "LazyXComSequence",
    "MySqlToGoogleCloudStorageOperator": "MySQLToGCSOperator",
    "PostgresToGoogleCloudStorageOperator": "PostgresToGCSOperator",
    "PubSubPublishOperator": "PubSubPublishMessageOperator",
    "RedshiftToS3Transfer": "RedshiftToS3Operator",
    "S3ToGoogleCloudStorageOperator": "S3ToGCSOperator",
    "S3ToRedshiftTransfer": "S3ToRedshiftOperator",
    "SQSHook": "SqsHook",
    "SimpleHttpOperator": "HttpOperator",
    "TaskMixin": "DependencyMixin",
    "ThresholdCheckOperator": "SQLThresholdCheckOperator",
    "ValueCheckOperator": "SQLValueCheckOperator",
}

# What changed in many names at once, as patterns. Case does not count.
NAME_PARTS = {
    "^Aws": "",
    "^Gce": "ComputeEngine",
    "^Gcf": "Cloud",
    "^Gcp": "Cloud",
    "GoogleCloudStorage|CloudStorage": "GCS",
    "Transfer(Operator)?$": "Operator",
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
_DILL: dict[str, str | None] = {"use_dill": "serializer"}
_DOCKER = f"{_P}.docker.operators.docker.DockerOperator"
_GOOGLE: dict[str, str | None] = {
    "bigquery_conn_id": "gcp_conn_id",
    "google_cloud_storage_conn_id": "gcp_conn_id",
    "delegate_to": None,
}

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
    "airflow.sdk.bases.hook.BaseHook": {"source": "", "context": "", "delegate_to": None},
    "airflow.sdk.definitions.asset.metadata.Metadata": {"target": "asset"},
    "airflow.sdk.definitions.timetables.assets.AssetOrTimeSchedule": {"datasets": "assets"},
    OPERATOR: {
        "delegate_to": None,
        "provide_context": "",
        "task_concurrency": "max_active_tis_per_dag",
        "xcom_push": "do_xcom_push",
    },
    f"{_GCP}.transfers.bigquery_to_gcs.BigQueryToGCSOperator": _GOOGLE,
    f"{_GCP}.transfers.gcs_to_bigquery.GCSToBigQueryOperator": _GOOGLE,
    f"{_GCP}.transfers.local_to_gcs.LocalFilesystemToGCSOperator": _GOOGLE,
    f"{_GCP}.operators.bigquery.BigQueryCheckOperator": _GOOGLE,
    f"{_GCP}.operators.bigquery.BigQueryDeleteTableOperator": _GOOGLE,
    f"{_GCP}.operators.gcs.GCSDeleteObjectsOperator": _GOOGLE,
    f"{_GCP}.hooks.bigquery.BigQueryHook": _GOOGLE,
    f"{_GCP}.hooks.gcs.GCSHook": _GOOGLE,
    f"{_GCP}.operators.dataproc.DataprocSubmitJobOperator": {"location": "region"},
    f"{_GCP}.operators.gcs.GCSListObjectsOperator": _GOOGLE,
    f"{_GCP}.transfers.bigquery_to_bigquery.BigQueryToBigQueryOperator": _GOOGLE,
    f"{_GCP}.transfers.gcs_to_gcs.GCSToGCSOperator": _GOOGLE,
    f"{_GCP}.transfers.gcs_to_local.GCSToLocalFilesystemOperator": _GOOGLE | {"object": "object_name"},
    f"{_GCP}.transfers.mysql_to_gcs.MySQLToGCSOperator": _GOOGLE,
    f"{_GCP}.transfers.postgres_to_gcs.PostgresToGCSOperator": _GOOGLE,
    f"{_K8S}.operators.pod.KubernetesPodOperator": {
        "node_selectors": "node_selector",
        "resources": "container_resources",
    },
    _DOCKER: {"skip_exit_code": "skip_on_exit_code"},
    f"{_P}.postgres.hooks.postgres.PostgresHook": {"schema": "database"},
    f"{_P}.slack.hooks.slack_webhook.SlackWebhookHook": _SLACK_WEBHOOK,
    f"{_P}.slack.operators.slack.SlackAPIOperator": {"token": ""},
    f"{_P}.slack.operators.slack_webhook.SlackWebhookOperator": _SLACK_WEBHOOK,
    f"{_STD}.operators.bash.BashOperator": {"skip_exit_code": "skip_on_exit_code"},
    f"{_STD}.sensors.external_task.ExternalTaskMarker": {"execution_date": "logical_date"},
    f"{_STD}.operators.python.PythonVirtualenvOperator": _DILL,
    f"{_STD}.operators.python.ExternalPythonOperator": _DILL,
    f"{_STD}.operators.datetime.BranchDateTimeOperator": {"use_task_execution_date": "use_task_logical_date"},
    f"{_STD}.operators.weekday.BranchDayOfWeekOperator": {"use_task_execution_day": "use_task_logical_date"},
    f"{_STD}.sensors.weekday.DayOfWeekSensor": {"use_task_execution_day": "use_task_logical_date"},
    f"{_STD}.operators.trigger_dagrun.TriggerDagRunOperator": {"execution_date": "logical_date"},
}

# For a class of KEYWORDS, a keyword whose old values have new names.
VALUES: dict[str, dict[str, dict[bool, str | None]]] = {
    _DOCKER: {"auto_remove": {True: "success", False: "never"}},
    **{path: {"serializer": {True: "dill", False: None}} for path, table in KEYWORDS.items() if table is _DILL},
}

# An old keyword that took a token, and the keyword for the Connection that is made of it where the file names none.
TOKENS = {"token": "slack_conn_id", "webhook_token": "slack_webhook_conn_id"}

TRIGGER_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}

# Keys of the context that are gone: the date that each stands for, and its format if it is text.
_AROUND_THE_LOGICAL_DATE = {-1: "yesterday", 0: "execution_date", 1: "tomorrow"}
CONTEXT_DATES = {
    name: (_AROUND_THE_LOGICAL_DATE[days] if key == "logical_date" else key, style and DAY_PATTERNS[style])
    for name, (key, days, style) in AIRFLOW_2_DATES.items()
}
CONTEXT_KEYS = (*CONTEXT_DATES, "conf", "prev_execution_date_success", "test_mode", "triggering_dataset_events")
CONTEXT_KEYS_OF_3 = (
    *("asset_state_store", "partition_date", "partition_key"),
    *("task_reschedule_count", "task_state_store", "triggering_asset_events"),
)
