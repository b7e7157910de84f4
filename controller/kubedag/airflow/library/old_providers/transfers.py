"""The operators that copy data to a bucket: which objects they write, and under which keys."""

from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from kubedag.airflow.library.old_providers.wrapping import around

_LATER_EXPORT_KEYWORDS = {"df_kwargs", "df_type", "read_kwargs", "read_pd_kwargs"}


def export_under_given_key(module: ModuleType) -> None:
    """Today's operator changes the key's ending, turns Parquet's nulls into text, and ignores pandas' `encoding`."""
    operator = module.SqlToS3Operator
    operator.pd_kwargs = property(lambda self: self.df_kwargs, lambda self, value: setattr(self, "df_kwargs", value))

    @around(operator, "_partition_dataframe")
    def partition(as_today: Any, self: Any, df: Any) -> Any:
        """Today a group by several columns is labelled by the first alone."""
        if _is_for_later_provider(self) or self.max_rows_per_file or not self.groupby_kwargs:
            return as_today(self, df)
        groups = df.groupby(**self.groupby_kwargs)
        return ((label, groups.get_group(label).reset_index(drop=True)) for label in groups.groups)

    @around(operator, "execute")
    def execute(as_today: Any, self: Any, context: Any) -> Any:
        if _is_for_later_provider(self):
            return as_today(self, context)
        frame = self._get_hook().get_pandas_df(self.query, parameters=self.parameters)
        self._fix_dtypes(frame, module.FILE_FORMAT.CSV)  # for this format it only restores integers
        kind = self.file_format.name.lower()
        bucket = module.S3Hook(aws_conn_id=self.aws_conn_id, verify=self.verify)
        with TemporaryDirectory() as folder:
            file = str(Path(folder, f"rows.{kind}"))
            for label, rows in self._partition_dataframe(df=frame):
                getattr(rows, f"to_{kind}")(file, **self.pd_kwargs)
                key = f"{self.s3_key}_{label}" if label else self.s3_key
                bucket.load_file(file, key, self.s3_bucket, replace=self.replace)
        return None


def _is_for_later_provider(export: Any) -> bool:
    return bool(_LATER_EXPORT_KEYWORDS & export._BaseOperator__init_kwargs.keys())


def call_bits_boolean(module: ModuleType) -> None:
    """The schema file said BOOLEAN for MSSQL's bits, where today it says BOOL."""
    module.MSSQLToGCSOperator.type_map[2] = "BOOLEAN"


def match_anywhere_in_name(module: ModuleType) -> None:
    """`ftp_filenames=".csv"` chose the files that have it in their path. Today a name must start with it."""

    @around(module.FTPToS3Operator, "execute")
    def execute(as_today: Any, self: Any, context: Any) -> Any:
        part, new_part = self.ftp_filenames, self.s3_filenames
        if not (part and isinstance(part, str)):
            return as_today(self, context)
        self.ftp_hook, self.s3_hook = module.FTPHook(self.ftp_conn_id), module.S3Hook(self.aws_conn_id)
        for path in self.ftp_hook.list_directory(self.ftp_path):
            if part == "*" or part in path:
                name = path.replace(part, new_part) if new_part and isinstance(new_part, str) else path
                self._FTPToS3Operator__upload_to_s3_from_ftp(path, self.s3_key + name)
        return None


def copy_folder_markers(module: ModuleType) -> None:
    """The empty objects that stand for folders were copied too, and were in the task's result."""

    def keep_all(keys: list[str]) -> tuple[list[str], list[str]]:
        return keys, []

    if operator := getattr(module, "S3ToGCSOperator", None):
        operator._strip_overlapping_folder_markers = staticmethod(keep_all)
    else:
        vars(module)["strip_overlapping_folder_markers"] = keep_all
