import json

import pytest
import yaml

from kubedag.resources.documents import ReadError
from kubedag.resources.loader import MAX_FILE_BYTES, load
from kubedag.resources.problems import Problem
from kubedag.resources.reader import read

from .samples import SCALARS, dag, manifest

DAG = dag(description="매출 😀")
AS_YAML = yaml.safe_dump(DAG, allow_unicode=True)
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def bodies(path):
    loaded = load(path)
    assert loaded.findings == []
    return [each.body for each in loaded.manifests]


@pytest.mark.parametrize("text", SCALARS)
def test_unquoted_values_mean_what_they_mean_to_kubectl(text):
    assert json.dumps(read(f"key: {text}").documents[0].value["key"], sort_keys=True) == json.dumps(
        SCALARS[text], sort_keys=True
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", AS_YAML),
        ("a.yml", f"# first\n---\n{AS_YAML}...\n---\n".replace("\n", "\r\n")),
        ("a.yaml", yaml.safe_dump(DAG, default_flow_style=True)),
        ("a.json", json.dumps(DAG, indent="\t")),
        ("a.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": [CONFIG_MAP, DAG]})),
        ("a.json", json.dumps(CONFIG_MAP) + "\n" + json.dumps(DAG)),
    ],
    ids=["yaml", "crlf", "flow", "json", "list", "stream"],
)
def test_however_a_file_was_saved_it_gives_the_same_manifest(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert bodies(tmp_path) == bodies(tmp_path / name) == [DAG]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a: 1\nb: 2\na: 3", 3, "already on line 1"),
        ('{"a": 1,\n"a": 2}', 2, "already on line 1"),
        ("a:\n\tb: 1", 2, "tab"),
        ("a: 1\nschedule: @daily", 2, "in quotes"),
        ("a: 1\nschedule: * * * * *", 2, "such as a cron"),
        ("a: 1\nbash: echo a: b", 2, "in quotes"),
        ("a: 1\nbash: {{ ds }}", 2, "begins with {{"),
        ('a: "open\nb: 2\nc: 3\n', 1, "end of stream"),
        ("a:\xa01\nb: 2", 1, "no-break space"),
        ("```yaml\na: 1", 1, "code fence"),
        ("a: 1\nb: \x1b", 2, "control characters"),
        ("a: &a [*a]", 1, "no anchor &a"),
        ("a: {<<: 1}", 1, "takes a mapping"),
        (BOMB, 19, "aliases are expanded"),
        ("[" * 100_000, 1, "nest"),
        ("- " * 100_000, 1, "nested more than"),
        ('{"a":' * 100_000, 1, "nested more than"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_text_that_cannot_be_read_gets_its_line_and_its_cause(text, line, words):
    with pytest.raises(ReadError) as refusal:
        read(text)
    assert words in str(refusal.value)
    assert refusal.value.line == line


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.yaml", b"kind: Dag\n# caf\xe9", "a.yaml:2: this is not UTF-8"),
        ("a.yaml", b"kind: Dag\n" + b"#" * MAX_FILE_BYTES, "over 16 MiB"),
        ("a.json", b'{"kind": "Dag",\n"a": [}', "a.json:2: not valid JSON"),
    ],
    ids=["encoding", "size", "syntax"],
)
def test_a_broken_file_does_not_hide_the_others(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    (tmp_path / "b.yaml").write_bytes(AS_YAML.encode())
    loaded = load(tmp_path)
    (finding,) = loaded.findings
    assert words in str(finding)
    assert [each.body for each in loaded.manifests] == [DAG]


def test_a_folder_gives_only_what_is_meant_for_kubedag(tmp_path):
    files = {
        "deep/er/dag.yaml": AS_YAML,
        ".hidden.yaml": AS_YAML,
        ".git/dag.yaml": AS_YAML,
        "env/pyvenv.cfg": "",
        "env/dag.yaml": AS_YAML,
        "kustomization.yaml": "patches: [{target: {kind: Dag}}]",
        "data.json": "[1, 2",
        "chart.yaml": "kind: ConfigMap\n{{- if .Values.a }}",
        "code.yaml": json.dumps(CONFIG_MAP),
        "theirs.yaml": json.dumps(manifest("Pool", {}) | {"apiVersion": "other.io/v1"}),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    assert bodies(tmp_path) == [DAG]
    assert CONFIG_MAP in [each.body for each in load(tmp_path).others]


@pytest.mark.parametrize(
    ("path", "within", "line"),
    [(("b", 1, "c"), None, 7), (("b", 1, "absent"), None, 7), (("b", 0, "k"), None, 3), (("b", 1, "d"), 2, 10)],
)
def test_a_problem_is_placed_on_the_line_that_holds_it(tmp_path, path, within, line):
    (tmp_path / "a.yaml").write_text(
        "kind: Dag\na: &a\n  k: 1\nb:\n  - <<: *a\n\n  - c: 1\n    d: |\n      x\n      y\n"
    )
    (loaded,) = load(tmp_path / "a.yaml").manifests
    assert loaded.locate(Problem(path, "", line=within)).line == line
