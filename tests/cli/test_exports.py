import json

import pytest

from kubedag.agent.connection import Connection
from kubedag.messages import CliError
from kubedag.project.exports import read_connections, read_variables
from kubedag.resources.entries import Entry

FIELDS = {"conn_type": "postgres", "host": "db", "login": "etl", "password": "p#'w", "port": 5432, "schema": None}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", json.dumps({"db": FIELDS | {"extra": "", "description": None}})),
        ("c.json", "\ufeff" + json.dumps({"db": "postgres://etl:p%23%27w@db:5432"})),
        ("c.yaml", "db:\r\n  conn_type: postgres\r\n  host: db\r\n  password: p#'w\r\n  port: 5432\r\n"),
        ("c.env", "# exported\ndb=postgres://etl:p%23%27w@db:5432\n"),
        ("c.env", 'db = "postgres://etl:p%23%27w@db:5432"  # checked\n'),
        ("c.env", f"db={json.dumps(FIELDS)}\n"),
        (".env", "OTHER=1\nexport AIRFLOW_CONN_DB='postgres://etl:p%23%27w@db:5432'\n"),
    ],
)
def test_each_form_of_export_gives_the_same_connection(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    ((key, entry),) = read_connections(tmp_path / name).items()
    found = Connection(key, entry.value)
    assert (key, found.conn_type, found.host, found.password, found.port) == ("db", "postgres", "db", "p#'w", 5432)


def test_variables_that_airflow_exported_as_json_become_its_text_again(tmp_path):
    export = {"a": "한", "b": {"x": [1]}, "c": {"value": 2, "description": "Two"}, "d": {"value": 1}, "e": True}
    (tmp_path / "v.json").write_text(json.dumps(export))
    assert read_variables(tmp_path / "v.json") == {
        "a": Entry("한"),
        "b": Entry('{"x": [1]}'),
        "c": Entry("2", "Two"),
        "d": Entry('{"value": 1}'),
        "e": Entry("true"),
    }


def test_a_yaml_key_with_nothing_after_it_is_an_empty_variable(tmp_path):
    (tmp_path / "v.yaml").write_text("suffix:\nlimits:\n  rows:\n")
    assert read_variables(tmp_path / "v.yaml") == {"suffix": Entry(""), "limits": Entry('{"rows": null}')}


def test_yaml_does_not_turn_a_password_into_a_number(tmp_path):
    (tmp_path / "c.yaml").write_text("db: {conn_type: mysql, password: 0123, login: no, schema: 1.10, port: 1}")
    found = Connection("db", read_connections(tmp_path / "c.yaml")["db"].value)
    assert (found.password, found.login, found.schema, found.port) == ("0123", "no", "1.10", 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", '{"db": hunter2}'),
        ("c.yaml", "db: [hunter2"),
        ("c.env", "hunter2"),
        ("c.yaml", "db: {host: hunter2}"),
    ],
)
def test_an_error_names_the_file_and_quotes_no_value(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(CliError, match=name) as error:
        read_connections(tmp_path / name)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        ('AIRFLOW_VAR_B="hunter2\nAIRFLOW_VAR_C=1\nAIRFLOW_VAR_D="2"', "a quote is not closed"),
        ('OTHER="hunter2\nAIRFLOW_VAR_C=1\nSIZE=5"', "a quote is not closed"),
        ("AIRFLOW_VAR_B='hunter2's'", "a quote is not closed"),
        ("AIRFLOW_VAR_B: hunter2", "write KEY=VALUE"),
        ('AIRFLOW_VAR_B="D:\\temp\\hunter2"', "single quotes"),
    ],
)
def test_an_env_file_of_which_a_part_would_be_lost_is_refused_with_the_line(tmp_path, wrong, told):
    (tmp_path / ".env").write_text(f"AIRFLOW_VAR_A=1\n\n{wrong}\n")
    with pytest.raises(CliError, match=rf"\.env:3: .*{told}") as error:
        read_variables(tmp_path / ".env")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", [".env", ".env.prod", "settings.txt"])
def test_an_env_file_is_read_whole_among_other_programs_lines(tmp_path, name, encoding):
    lines = ["source ./other", 'AIRFLOW_VAR_A={"x": "a #b"} # note', 'AIRFLOW_VAR_B="한', 'two"', "AIRFLOW_VAR_C=1 # n"]
    (tmp_path / name).write_bytes("\r\n".join(lines).encode(encoding))
    assert read_variables(tmp_path / name) == {"a": Entry('{"x": "a #b"}'), "b": Entry("한\ntwo"), "c": Entry("1")}
