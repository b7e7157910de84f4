"""The `sync` job as a process, on real repositories and folders. They hold manifests, which need no Airflow."""

import base64
import hashlib
import io
import json
import tarfile
from contextlib import closing

import pytest

from kubedag.airflow import sync
from kubedag.airflow.archive import config_maps, pack
from kubedag.airflow.folder import CodeFolder
from kubedag.resources.supply import Receipt, Supply
from tests.agent.harness import CONTEXT, Pod, TaskApi, job_of, values
from tests.e2e.support.dags import dag, dag_run, manifest
from tests.e2e.support.repository import Repository

from .support import write


class Source:
    def __init__(self, root, api):
        self.root, self.api, self.stored, self.count = root, api, {}, 0
        self.repository = Repository(root / "repository")
        api.methods["code_put"] = self._put

    def _put(self, data):
        digest = hashlib.sha256(data.encode()).hexdigest()
        self.stored[digest] = base64.b64decode(data)
        return {"result": digest}

    def attempt(self, **spec):
        self.count += 1
        self.api.calls.clear()
        (folder := self.root / str(self.count)).mkdir()
        where = {} if "folder" in spec else {"git": {"url": f"file://{self.repository.path}", "path": "flows"}}
        spec = {"variables": str(self.root / "variables")} | where | spec
        with closing(Pod(folder, self.api)) as pod:
            return pod.run(job_of("sync", spec, context=CONTEXT | {"namespace": "team"}))

    def sync(self, known=None, **spec):
        outcome = self.attempt(**spec, **({"known": known.model_dump()} if known else {}))
        assert outcome.verdict == "success", outcome.message
        receipt = Receipt.model_validate(values(outcome)["return_value"])
        return receipt, Supply.model_validate_json(self.stored[receipt.supply])

    def files(self, resource):
        with tarfile.open(fileobj=io.BytesIO(self.stored[resource.archive])) as archive:
            return sorted(archive.getnames())


@pytest.fixture
def source(tmp_path):
    with TaskApi() as api:
        yield Source(tmp_path, api)
        api.shutdown()


def test_a_folder_is_compiled_again_only_when_its_files_or_the_variables_change(source):
    commit = source.repository.commit({"flows/a.json": dag("a")})
    first, supply = source.sync()
    assert (first.revision, [each.name for each in supply.resources]) == (commit, ["a"])
    assert source.sync(first)[0] == first and not source.api.calls

    commit = source.repository.commit({"README": "outside the folder"})
    moved, _ = source.sync(first)
    assert moved.revision == commit and not source.api.calls

    (source.root / "variables").mkdir()
    (source.root / "variables/region").write_text("eu")
    assert source.sync(moved)[0].content != moved.content and source.api.calls


@pytest.mark.parametrize("path", ["dags", "dags/team"])
def test_an_edit_of_the_requirements_beside_the_folder_has_it_compiled_again(source, path):
    files = {"requirements.txt": "-r more/base.txt", "more/base.txt": "-c ../pins.txt\n-r ../../up", "pins.txt": "a<2"}
    source.repository.commit(files | {"dags/team/a.json": dag("a")})
    git = {"url": f"file://{source.repository.path}", "path": path}
    first, _ = source.sync(git=git)
    source.repository.commit({"pins.txt": "a<3"})
    assert source.sync(first, git=git)[0].content != first.content


@pytest.mark.parametrize(
    ("path", "file"),
    [
        *[("dags", "airflow.cfg"), ("dags", "config/airflow.cfg"), ("", "airflow.cfg")],
        *[("dags", "compose.yaml"), ("", ".env"), ("etl/dags", "docker-compose.yml")],
        *[("etl", "compose.yaml"), ("etl/dags/team", "compose.yaml"), ("etl/dags/team", "etl/airflow.cfg")],
        ("etl/dags", "requirements.txt"),
    ],
)
def test_an_edit_of_airflows_settings_has_the_folder_compiled_again(source, path, file):
    source.repository.commit({file: "[core]", f"{path or 'dags'}/a.json": dag("a")})
    git = {"url": f"file://{source.repository.path}", "path": path}
    first, _ = source.sync(git=git)
    source.repository.commit({file: "[core]\ndefault_timezone = Asia/Seoul"})
    assert source.sync(first, git=git)[0].content != first.content


def test_a_volumes_copy_shows_what_is_withheld_so_that_code_which_needs_it_is_told(tmp_path):
    volume = write(tmp_path / "volume", {"a.py": "", "prod.env": "API_KEY=hush", "../pods.env": "API_KEY=hush"})
    (volume / "link.env").symlink_to("../pods.env")
    sync._copy(volume, tmp_path / "copy")
    copy = CodeFolder(tmp_path / "copy")
    assert (copy.files(), copy.withheld) == ([copy.root / "a.py"], [copy.root / "prod.env"])


def test_a_manifest_whose_task_needs_a_withheld_file_is_refused(source):
    tasks = {"inline": "true\nsource prod.env", "script": "python load.py", "free": "true"}
    files = {f"flows/{name}.json": dag(name, {"id": "a", "bash": text, "env": []}) for name, text in tasks.items()}
    files |= dict.fromkeys(["flows/prod.env", "flows/env"], "API_KEY=hush") | {"flows/load.py": "read(f'{stage}.env')"}
    source.repository.commit(files)
    _, supply = source.sync()
    assert [each.name for each in supply.resources] == ["free"]
    assert {each.file: each.message[:23] for each in supply.errors} == dict.fromkeys(
        ["inline.json", "script.json"], "prod.env is not shipped"
    )


def test_a_volumes_copy_keeps_a_link_to_one_of_its_folders(tmp_path):
    volume = write(tmp_path / "volume", {"a.py": "", "shared/q.sql": "1"})
    (volume / "sql").symlink_to(volume / "shared")
    sync._copy(volume, tmp_path / "copy")
    assert (tmp_path / "copy/sql/q.sql").resolve() == tmp_path / "copy/shared/q.sql"


def test_the_files_with_airflows_own_secrets_are_not_shipped(tmp_path):
    (tmp_path / "config").mkdir()
    for name in ("a.py", "airflow.cfg", "config/airflow.cfg", "airflow.db", "standalone_admin_password.txt"):
        (tmp_path / name).write_text("hush")
    for name in ("docker-compose.yaml", "values.yaml", "Dockerfile", "config/airflow.env", "config/prod"):
        (tmp_path / name).write_text("AIRFLOW__CORE__FERNET_KEY: hush")
    (tmp_path / "compose.yaml").write_text("a: {env_file: ./config/prod, environment: [AIRFLOW__A__B=hush]}")
    (tmp_path / "config/values.yaml").write_text("config:\n  email: orders@example.com")
    (tmp_path / "link.txt").symlink_to("airflow.cfg")
    with tarfile.open(fileobj=io.BytesIO(pack(CodeFolder(tmp_path)))) as archive:
        assert archive.getnames() == ["a.py", "config/values.yaml"]


def test_each_file_that_cannot_be_applied_is_named_and_the_rest_are_supplied(source):
    foreign = dag("foreign")
    foreign["metadata"]["namespace"] = "other"
    files = {
        "a.json": dag("a"),
        "broken.yaml": "apiVersion: kubedag.dev/v1alpha1\nkind: Dag\nspec: [",
        "copy.json": dag("a"),
        "foreign.json": foreign,
        "pool.json": manifest("Pool", "database", slots=2),
        "run.json": dag_run("once", "a"),
    }
    source.repository.commit({f"flows/{name}": content for name, content in files.items()})
    _, supply = source.sync()
    assert [(each.kind, each.file, each.archive) for each in supply.resources] == [
        ("Dag", "a.json", None),
        ("Pool", "pool.json", None),
    ]
    assert [each.file for each in supply.errors] == ["broken.yaml", "copy.json", "foreign.json"]
    assert [each.file for each in supply.warnings] == ["run.json"]


def test_a_manifest_on_a_volume_gets_its_folder_or_its_config_map_and_no_hidden_file(source, tmp_path):
    (packed := tmp_path / "packed").mkdir()
    (packed / "helper.py").write_text("")
    [chunk] = config_maps(pack(CodeFolder(packed)))
    compiled = dag("compiled", code={"configMap": chunk["metadata"]["name"]})
    files = {"own/dag.json": dag("own"), "own/load.sh": "true", "own/.env": "KEY=1", "lost+found/x": ""}
    source.repository.commit(files | {"compiled.yaml": f"{json.dumps(chunk)}\n---\n{json.dumps(compiled)}"})
    _, supply = source.sync(folder=str(source.repository.path))
    found = {each.name: source.files(each) for each in supply.resources}
    assert found == {"compiled": ["helper.py"], "own": ["dag.json", "load.sh"]}


def test_a_source_that_is_missing_or_empty_fails_and_so_prunes_nothing(source, tmp_path):
    (tmp_path / "empty").mkdir()
    source.repository.commit({"elsewhere/a.json": dag("a")})
    assert "holds no files" in source.attempt(folder=str(tmp_path / "empty")).message
    assert "cannot be read" in source.attempt(folder=str(tmp_path / "missing")).message
    assert "flows" in source.attempt().message


def test_task_groups_are_supplied_and_a_broken_one_holds_back_the_dags_that_use_it(source):
    group = manifest("TaskGroup", "steps", tasks=[{"id": "a", "empty": {}}])
    users = {f"flows/{name}.json": dag(name, {"id": "u", "uses": name}) for name in ("steps", "applied-elsewhere")}
    source.repository.commit(users | {"flows/group.json": group})
    supplied = {(each.kind, each.name): each.spec for each in source.sync()[1].resources}
    assert supplied == {(each["kind"], each["metadata"]["name"]): each["spec"] for each in (group, *users.values())}

    group["spec"]["tasks"][0]["retrys"] = 1
    source.repository.commit({"flows/group.json": group})
    assert {each.file for each in source.sync()[1].errors} == {"group.json", "steps.json"}
