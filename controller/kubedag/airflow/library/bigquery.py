"""BigQuery operators that Google's provider has removed, each as its successor with the old keywords."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

Arguments = dict[str, Any]

_QUERY_FIELDS = {
    "allow_large_results": "allowLargeResults",
    "create_disposition": "createDisposition",
    "encryption_configuration": "destinationEncryptionConfiguration",
    "flatten_results": "flattenResults",
    "maximum_billing_tier": "maximumBillingTier",
    "maximum_bytes_billed": "maximumBytesBilled",
    "priority": "priority",
    "query_params": "queryParameters",
    "schema_update_options": "schemaUpdateOptions",
    "sql": "query",
    "time_partitioning": "timePartitioning",
    "udf_config": "userDefinedFunctionResources",
    "use_legacy_sql": "useLegacySql",
    "write_disposition": "writeDisposition",
}
_TABLE_FIELDS = {
    "encryption_configuration": "encryptionConfiguration",
    "labels": "labels",
    "materialized_view": "materializedView",
    "time_partitioning": "timePartitioning",
    "view": "view",
}
_DESTINATION = "destination_dataset_table"
_PART = r"(?:\{\{.*?\}\}|[^.:])+"  # a template may have dots of its own


def query(old: Arguments) -> Arguments:
    """For BigQueryInsertJobOperator."""
    if not isinstance(old.get("sql"), str):
        raise TypeError("`sql` must be one text. Join its statements with semicolons, or give each a task")
    fields = {"useLegacySql": True} | _renamed(old, _QUERY_FIELDS)
    if old.get(_DESTINATION):
        fields["destinationTable"] = _reference(old[_DESTINATION])
    return {"configuration": {"query": fields} | _renamed(old, {"labels": "labels"})}


def table(old: Arguments) -> Arguments:
    """For BigQueryCreateTableOperator."""
    resource = old.get("table_resource") or _renamed(old, _TABLE_FIELDS)
    if old.get("schema_fields") and not old.get("table_resource"):
        resource["schema"] = {"fields": old["schema_fields"]}
    named = _renamed(
        resource.get("tableReference", {}),
        {"projectId": "project_id", "datasetId": "dataset_id", "tableId": "table_id"},
    )
    if old.get("exists_ok") is not None:
        named["if_exists"] = "ignore" if old["exists_ok"] else "log"
    return named | {"table_resource": resource}


def _renamed(old: Arguments, names: dict[str, str]) -> Arguments:
    renamed = {new: old[name] for name, new in names.items() if old.get(name) is not None}
    if old.get("cluster_fields") and names in (_QUERY_FIELDS, _TABLE_FIELDS):
        renamed["clustering"] = {"fields": old["cluster_fields"]}
    return renamed


def _reference(name: str) -> Arguments:
    parts = re.findall(_PART, name)
    if len(parts) not in (2, 3):
        raise ValueError(f"{_DESTINATION} must read [PROJECT.]DATASET.TABLE before its templates are rendered")
    return dict(zip(("projectId", "datasetId", "tableId")[-len(parts) :], parts, strict=True))


_TABLE_KEYWORDS = (*_TABLE_FIELDS, "cluster_fields", "exists_ok", "schema_fields", "table_resource")
# The successor, what makes its arguments, and the keywords that this is made from.
_OPERATORS: dict[str, tuple[str, Callable[[Arguments], Arguments], tuple[str, ...]]] = {
    "BigQueryCreateEmptyTableOperator": ("BigQueryCreateTableOperator", table, _TABLE_KEYWORDS),
    "BigQueryCreateExternalTableOperator": ("BigQueryCreateTableOperator", table, ("table_resource",)),
    "BigQueryExecuteQueryOperator": (
        "BigQueryInsertJobOperator",
        query,
        (*_QUERY_FIELDS, _DESTINATION, "cluster_fields", "labels"),
    ),
}


@cache
def __getattr__(name: str) -> type:
    if name not in _OPERATORS:
        raise AttributeError(name)
    from airflow.providers.google.cloud.operators import bigquery

    successor, translate, keywords = _OPERATORS[name]
    base = getattr(bigquery, successor)

    def __init__(self: Any, **kwargs: Any) -> None:
        given = kwargs["default_args"] | kwargs
        new = translate({key: given[key] for key in keywords if key in given})
        if given.get("bigquery_conn_id"):
            kwargs["gcp_conn_id"] = given["bigquery_conn_id"]
        base.__init__(self, **new | {key: kwargs[key] for key in kwargs.keys() - {*keywords, "bigquery_conn_id"}})

    def execute(self: Any, context: Any) -> Any:
        destination = getattr(self, "configuration", {}).get("query", {}).get("destinationTable")
        if destination and "projectId" not in destination:  # the API wants one, and the old operator found it
            hook = bigquery.BigQueryHook(gcp_conn_id=self.gcp_conn_id, impersonation_chain=self.impersonation_chain)
            destination["projectId"] = self.project_id or hook.project_id
        return base.execute(self, context)

    operator: type = type(base)(name, (base,), {"__init__": __init__, "execute": execute, "__module__": __name__})
    return operator
