"""Where Amazon's operators get their region, their check of certificates and their role."""

import re
from contextlib import suppress
from types import ModuleType
from typing import Any

from kubedag.airflow.library.old_providers.wrapping import around

# The operators and sensors, as `module.Class`, that have gained the keywords of a common base class.
_REBASED = re.compile(
    r"(batch|ec2|eks|emr|rds|redshift_cluster|sagemaker)\.(?!\w+Session|SageMakerCondition)"
    r"|glue\.GlueJob|s3\.(?!S3CopyPrefix|S3ReadObject)"
)
# Those of them that already had a keyword.
_HAD = {
    "botocore_config": (),
    "region_name": ("Batch", "EC2", "EmrCreateJobFlow", "GlueJobOperator", r"Rds\w+Operator", "S3CreateBucket"),
    "verify": ("S3CopyObject", "S3CreateObject", "S3DeleteObjects", "S3Key", "S3List"),
}


def keep_default_args_from_client(module: ModuleType) -> None:
    """A `region_name` in `default_args`, meant for other operators, would send these to another region."""

    @around(getattr(module, "AwsBaseOperator", None) or module.AwsBaseSensor, "__init__")
    def init(as_today: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        cls = next(each for each in type(self).__mro__ if each.__module__.startswith("airflow.providers.amazon."))
        if _REBASED.match(f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"):
            new = [name for name, had in _HAD.items() if not any(re.match(each, cls.__name__) for each in had)]
            kwargs = dict.fromkeys(new) | kwargs
        as_today(self, *args, **kwargs)


def pass_default_role_to_redshift(module: ModuleType) -> None:
    """Today Redshift gets the `role_arn` of `aws_default` only if the task names that Connection."""

    @around(getattr(module, "S3ToRedshiftOperator", None) or module.RedshiftToS3Operator, "execute")
    def execute(as_today: Any, self: Any, context: Any) -> Any:
        from airflow.exceptions import AirflowNotFoundException

        is_named = self.conn_set if hasattr(self, "conn_set") else isinstance(self.aws_conn_id, str | None)
        if not is_named:
            with suppress(AirflowNotFoundException):  # then the pod's own credentials apply
                module.S3Hook.get_connection("aws_default")
                self.conn_set, self.aws_conn_id = True, "aws_default"
        return as_today(self, context)
