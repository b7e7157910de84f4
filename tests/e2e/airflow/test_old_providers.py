"""The image's providers in a file for Airflow 2. Each expected value is what Airflow 2.10.5's providers give."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.airflow.support import write

from .support import run

# Most operators are called inside one task, since each task costs a process.
FILE = """
# kubedag: dialect=2
from unittest import mock

from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator

@task
def exports():
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from airflow.providers.amazon.aws.transfers.sql_to_s3 import SqlToS3Operator

    def export(key, query="SELECT * FROM (VALUES ('é', 1), ('b', NULL)) AS rows (a, n)", **options):
        options = {"pd_kwargs": {"index": False, "header": False}} | options
        SqlToS3Operator(task_id="x", sql_conn_id="db", query=query, s3_bucket="lake", s3_key=key, **options).execute({})

    class OwnExport(SqlToS3Operator):
        def _partition_dataframe(self, df):
            self.pd_kwargs["sep"] = ";"
            yield "first", df.head(1)

    (s3 := S3Hook()).create_bucket("lake")
    OwnExport(task_id="x", sql_conn_id="db", query="SELECT 1 AS a", s3_bucket="lake", s3_key="own").execute({})
    export("plain.txt")
    export("pair", query="SELECT 'x' AS a, 'y' AS b", groupby_kwargs={"by": ["a", "b"]})
    export("latin.csv", pd_kwargs={"index": False, "encoding": "latin-1"})
    export("group.csv", groupby_kwargs={"by": "a"})
    export("part", max_rows_per_file=1)
    export("lines.jsonl", file_format="json", pd_kwargs={"orient": "values"})
    with mock.patch("pandas.DataFrame.to_parquet", lambda rows, file: rows.to_json(file, orient="values")):
        export("nulls", file_format="parquet", pd_kwargs={}, query="VALUES ('a'), (NULL)")
    return {key: s3.get_key(key, "lake").get()["Body"].read().decode("latin-1") for key in s3.list_keys("lake")}

@task
def databases():
    from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    hook = PostgresHook("db", options="-c search_path=shop")
    hook.inspector.get_table_names("shop")
    hook.run("CREATE TABLE debts (new int, off int)")
    hook.insert_rows("debts", [(-10, 0)], ["New, Off"])
    frame = hook.get_pandas_df("SELECT new, lpad('a', 32, '0')::uuid AS id FROM debts WHERE 'a' LIKE 'a%'")
    check = SQLColumnCheckOperator(task_id="x", table="debts", column_mapping={"new": {"min": {"geq_to": -10}}})
    return {
        "frame": [int(frame.new[0]), frame.id[0][-2:]],
        "tables": hook.inspector.get_table_names("shop"),
        "within tolerance": [check._get_match({"geq_to": bound}, -10, 0.1) for bound in (-10, -12)],
    }

@task
def requests():
    from airflow.providers.http.hooks.http import HttpHook
    from airflow.providers.http.sensors.http import HttpSensor
    from airflow.providers.slack.operators.slack import SlackAPIPostOperator
    from airflow.sensors.base import BaseSensorOperator
    from requests import Request, Session

    class OwnHook(HttpHook):
        def get_conn(self, headers):
            return super().get_conn(headers)

    class OwnSession(HttpHook):
        def get_conn(self, headers=None, **options):
            self.base_url = lenient.base_url
            return Session()

    (with_port := HttpHook("GET", "with_port")).get_conn()
    (lenient := HttpHook("GET", "plain")).run("missing", extra_options={"check_response": False})
    try:
        second = lenient.run("missing").status_code
    except Exception:
        second = "checked"
    session, proxies = lenient.get_conn(), {"http": lenient.base_url}
    request = session.prepare_request(Request("GET", f"{lenient.base_url}/far"))
    with mock.patch.object(BaseSensorOperator, "execute", return_value="found"):
        sensed = HttpSensor(task_id="x", endpoint="").execute({})
    return {
        "second call": second,
        "own hook": OwnHook("GET", "plain").run("missing", extra_options={"check_response": False}).status_code,
        "own session": OwnSession("GET").run("missing", extra_options={"check_response": False}).status_code,
        "with a port": with_port.base_url,
        "redirected": HttpHook("GET", "no_redirects").run("moved").json()["path"],
        "with a path": HttpHook("GET", "with_path").run("orders").json()["path"],
        "by proxy": lenient.run_and_check(session, request, {"proxies": proxies}).json()["path"].startswith("http"),
        "results": [sensed, SlackAPIPostOperator(task_id="x", slack_conn_id="slack", text="done").execute({})],
    }

@task
def jobs(**context):
    from airflow.providers.amazon.aws.operators.emr import EmrCreateJobFlowOperator
    from airflow.providers.amazon.aws.operators.redshift_data import RedshiftDataOperator

    overrides = {"Name": "x", "Instances": {"InstanceCount": 1, "MasterInstanceType": "m5.large"}}
    cluster = EmrCreateJobFlowOperator(task_id="x", emr_conn_id=None, job_flow_overrides=overrides, deferrable=True)
    with mock.patch.object(cluster, "defer") as defer:
        cluster.execute(context)
    query = RedshiftDataOperator(task_id="x", sql="SELECT 1")
    return {"waits": defer.called, "resumes": getattr(query, "durable", False)} | settings()

def settings():
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from airflow.providers.amazon.aws.operators import s3
    from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
    from airflow.providers.amazon.aws.transfers.redshift_to_s3 import RedshiftToS3Operator
    from airflow.providers.amazon.aws.transfers.s3_to_redshift import S3ToRedshiftOperator
    from airflow.providers.smtp.notifications.smtp import SmtpNotifier

    def client(cls, **options):
        made = cls(task_id="x", default_args={"region_name": "eu-west-1", "verify": False}, **options)
        return [getattr(made, "region_name", None), getattr(made, "verify", None)]

    def has_role(cls):
        with mock.patch(f"{cls.__module__}.RedshiftSQLHook") as redshift:
            cls(task_id="x", schema="s", table="t", s3_bucket="lake", s3_key="k").execute({})
        return "aws_iam_role=loader" in str(redshift().run.call_args)

    class OwnDelete(s3.S3DeleteBucketOperator): ...

    with mock.patch.object(S3Hook, "get_connection", return_value=mock.Mock(extra_dejson={"role_arn": "loader"})):
        roles = [has_role(RedshiftToS3Operator), has_role(S3ToRedshiftOperator)]
    by_place = SmtpNotifier("from@example.com", "to@example.com", template=__file__)
    return {
        "region and verify": [
            client(s3.S3CreateBucketOperator, bucket_name="b"),
            client(s3.S3ListOperator, bucket="b"),
            client(S3KeySensor, bucket_key="k"),
            client(OwnDelete, bucket_name="b"),
        ],
        "roles": roles,
        "sender": SmtpNotifier(from_email=None, to="to@example.com").from_email,
        "by place": [by_place.from_email, by_place.to, len(by_place.html_content.splitlines()) > 1],
    }

with DAG("old", schedule=None):
    exports(), databases(), requests(), jobs()
    BashOperator(task_id="script", bash_command="main.sh")
    task.bash(task_id="returned")(lambda: "main.sh")()
"""
SCRIPT = 'main() { echo "ran in $(dirname "$0")"; }\nif [[ "${BASH_SOURCE[0]}" == "$0" ]]; then main; fi\n'
RESULTS = {
    "exports": {
        "group.csv_b": "b,\n",
        "group.csv_é": "Ã©,1\n",
        "latin.csv": "a,n\né,1\nb,\n",
        "lines.jsonl": '[["\\u00e9",1],["b",null]]',
        "nulls": '[["a"],[null]]',
        "own_first": ";a\n0;1\n",
        "pair_('x', 'y')": "x,y\n",
        "part": "Ã©,1\n",
        "part_1": "b,\n",
        "plain.txt": "Ã©,1\nb,\n",
    },
    "databases": {"frame": [-10, "0a"], "tables": ["debts"], "within tolerance": [False, True]},
    "requests": {
        "second call": "checked",
        "own hook": 404,
        "own session": 404,
        "with a port": "http://127.0.0.1",
        "redirected": "/here",
        "with a path": "/v1/orders",
        "by proxy": True,
        "results": [None, None],
    },
    "jobs": {
        "waits": True,
        "resumes": False,
        "region and verify": [["eu-west-1", None], [None, False], [None, False], [None, None]],
        "roles": [True, True],
        "sender": "etl@example.com",
        "by place": ["from@example.com", "to@example.com", True],
    },
    "script": "ran in .",
    "returned": "ran in .",
}


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response({"/missing": 404, "/moved": 302}.get(self.path, 200))
        self.send_header("Location", "/here")
        self.end_headers()
        self.wfile.write(json.dumps({"ok": True, "path": self.path}).encode())

    do_POST = do_GET


@pytest.fixture
def connections(postgres, s3):
    postgres.execute("CREATE SCHEMA shop")
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        of_http = {
            "PLAIN": {"host": url},
            "NO_REDIRECTS": {"host": url, "extra": {"allow_redirects": False}},
            "WITH_PATH": {"host": f"{url}/v1", "port": server.server_port},
            "WITH_PORT": {"host": "http://127.0.0.1", "port": server.server_port},
            "SLACK": {"conn_type": "slack", "password": "xoxb-testing", "extra": {"base_url": f"{url}/"}},
        }
        known = {name: json.dumps({"conn_type": "http"} | fields) for name, fields in of_http.items()}
        yield {f"AIRFLOW_CONN_{name}": text for name, text in (known | {"DB": postgres.url, "AWS_DEFAULT": s3}).items()}
        server.shutdown()


def test_providers_give_an_old_file_the_results_that_they_gave_in_airflow_2(connections, tmp_path):
    file = write(tmp_path, {"old.py": FILE, "main.sh": SCRIPT})
    ran = run(file, AIRFLOW__SMTP__SMTP_MAIL_FROM="etl@example.com", **connections)
    assert {name: ran.result(name) for name in ran.tasks} == RESULTS


def test_a_script_may_be_longer_than_a_command_line_and_is_removed_when_its_task_is_stopped(tmp_path):
    (cwd := tmp_path / "cwd").mkdir()
    dag = f"""
# kubedag: dialect=2
from airflow import DAG
from airflow.operators.bash import BashOperator

with DAG("old", schedule=None):
    params = {{"file": "/opt/airflow/dags/old.py"}}
    BashOperator(task_id="stopped", bash_command="stop.sh", cwd="{cwd}", params=params)
"""
    script = "#" * 140_000 + "\ncp {{ params.file }} copy\nsleep 0.2\nkill $PPID\nsleep 30\n"
    run(write(tmp_path / "dags", {"old.py": dag, "stop.sh": script}), exit_code=1)
    assert [path.name for path in cwd.iterdir()] == ["copy"]
