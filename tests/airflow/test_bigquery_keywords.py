import pytest

from kubedag.airflow.library import bigquery


def test_an_old_query_becomes_a_job_and_stays_legacy_sql_unless_told():
    old = {"sql": "q.sql", "destination_dataset_table": "{{ params.project }}:sales.day${{ ds }}", "labels": {"a": "b"}}
    table = {"projectId": "{{ params.project }}", "datasetId": "sales", "tableId": "day${{ ds }}"}
    query = {"query": "q.sql", "useLegacySql": True, "destinationTable": table}
    assert bigquery.query(old) == {"configuration": {"query": query, "labels": {"a": "b"}}}
    plain = bigquery.query({"sql": "SELECT 1", "use_legacy_sql": False, "cluster_fields": ["a"]})
    assert plain["configuration"] == {
        "query": {"query": "SELECT 1", "useLegacySql": False, "clustering": {"fields": ["a"]}}
    }


def test_a_destination_that_cannot_be_split_is_refused():
    with pytest.raises(ValueError, match=r"DATASET\.TABLE"):
        bigquery.query({"sql": "SELECT 1", "destination_dataset_table": "{{ params.table }}"})


def test_an_old_table_is_named_by_its_resource_or_built_from_its_keywords():
    resource = {"tableReference": {"projectId": "p", "datasetId": "d", "tableId": "t"}}
    names = {"project_id": "p", "dataset_id": "d", "table_id": "t"}
    assert bigquery.table({"table_resource": resource}) == names | {"table_resource": resource}
    built = bigquery.table({"schema_fields": [{"name": "a"}], "exists_ok": True})
    assert built == {"table_resource": {"schema": {"fields": [{"name": "a"}]}}, "if_exists": "ignore"}
