import base64
import io
import os
import random
import tarfile

import pytest

from kubedag.agent.archive import unpack
from kubedag.airflow import archive
from kubedag.airflow.folder import CodeFolder, code_folder, dag_files
from kubedag.airflow.import_scan import ImportScan

from .support import write

DAG = "from airflow import DAG\n"


def shipped(code, leave_out=None):
    with tarfile.open(fileobj=io.BytesIO(archive.pack(code, leave_out))) as tar:
        return tar.getnames()


def test_hidden_and_ignored_files_are_not_shipped(tmp_path):
    names = [".env", "a.py", "key.pem", "public.pem", "sql/a.sql", "sql/local.sql", "out/x", ".aws/x", "__pycache__/a"]
    write(tmp_path, {".git/info/exclude": "mine", ".gitignore": "*.pem\n/dags/out/", "dags/mine": ""})
    dags = write(
        tmp_path / "dags", dict.fromkeys(names, "") | {".gitignore": "!public.pem", "sql/.gitignore": "local.*"}
    )
    assert shipped(CodeFolder(dags)) == ["a.py", "public.pem", "sql/a.sql"]


def test_a_link_ships_nothing_that_is_left_out(tmp_path):
    dags = write(tmp_path, {"secret": "", "dags/.env": "", "dags/a.py": ""}) / "dags"
    for name, target in {"outside": "../secret", "hidden": ".env", "up": "..", "b.py": "a.py"}.items():
        (dags / name).symlink_to(target)
    assert shipped(CodeFolder(dags)) == ["a.py", "b.py"]


def test_the_variables_file_is_not_shipped(tmp_path):
    write(tmp_path, {"a.py": "", "variables.json": "{}"})
    assert shipped(CodeFolder(tmp_path), tmp_path / "variables.json") == ["a.py"]


def test_a_folder_that_git_ignores_as_a_whole_is_still_shipped(tmp_path):
    write(tmp_path, {".git/HEAD": "", ".gitignore": "build/", "build/a.py": ""})
    assert shipped(CodeFolder(tmp_path / "build")) == ["a.py"]


def test_only_the_folder_that_was_named_is_spared_from_gitignore(tmp_path):
    write(tmp_path, {".git/HEAD": "", ".gitignore": "include/\ndags/team/\ncreds.json", "include/gcp.json": ""})
    write(tmp_path, {"dags/team/flow.py": DAG + "import helper", "dags/team/creds.json": "", "plugins/helper.py": ""})
    code = code_folder([tmp_path / "dags/team/flow.py"], tmp_path / "dags/team", ImportScan())
    assert shipped(code) == ["dags/team/flow.py", "plugins/helper.py"]


@pytest.mark.parametrize("head", [b"\xef\xbb\xbf", b"# donn\xe9es\r\n", b"logs\\\n", b"!\n", b"a[z-a]\n"])
def test_an_ignore_file_is_read_as_git_reads_it(tmp_path, head):
    write(tmp_path, dict.fromkeys(["a.py", "b.py", "c.py"], DAG))
    (tmp_path / ".gitignore").write_bytes(head + b"b.py")
    (tmp_path / ".airflowignore").write_bytes(head + b"c.py")
    assert (shipped(CodeFolder(tmp_path)), dag_files(tmp_path)) == (["a.py", "c.py"], [tmp_path / "a.py"])


def test_a_link_to_a_folder_leads_there_in_a_pod_and_its_dag_files_count_once(tmp_path):
    root = write(tmp_path / "project", {"dags/own/a.py": DAG, "team/b.py": DAG, "team/.env": "", "shared/q.sql": "1"})
    for name, target in {"team": "../team", "sql": root / "shared", "again": "own", "loop": ".", "z": "team"}.items():
        (root / "dags" / name).symlink_to(target)
    assert dag_files(root) == [root / "dags/own/a.py", root / "dags/team/b.py"]
    unpack(archive.pack(CodeFolder(root)), tmp_path / "pod")
    assert (tmp_path / "pod/dags/sql/q.sql").read_text() == "1"
    assert os.listdir(tmp_path / "pod/dags/team") == ["b.py"]


def test_the_archive_depends_on_content_alone(tmp_path):
    first, second = (write(tmp_path / name, {"a.py": "x", "b/c.sh": "y"}) for name in "12")
    os.utime(second / "a.py", (1, 1))
    (second / "a.py").chmod(0o600)
    assert archive.pack(CodeFolder(first)) == archive.pack(CodeFolder(second))
    (second / "b/c.sh").chmod(0o700)
    assert archive.pack(CodeFolder(first)) != archive.pack(CodeFolder(second))


def test_chunks_fit_a_client_side_apply_and_join_again():
    data = random.Random(1).randbytes(500_000)
    maps = archive.config_maps(data)
    name = maps[0]["metadata"]["name"]
    assert [each["metadata"]["name"] for each in maps] == [name, f"{name}-1", f"{name}-2"]
    assert maps[0]["data"] == {"kubedag-chunks": "3"}
    assert max(len(str(each)) for each in maps) < 256 * 1024
    assert b"".join(base64.b64decode(each["binaryData"]["kubedag-archive"]) for each in maps) == data


def test_too_much_to_ship_names_the_largest_file(tmp_path):
    with (tmp_path / "dump.csv").open("wb") as file:
        file.truncate(archive.MAX_UNPACKED_BYTES + 1)
    with pytest.raises(archive.TooLarge, match=r"dump\.csv"):
        archive.pack(CodeFolder(tmp_path))


def test_airflowignore_is_read_in_both_of_its_syntaxes(tmp_path):
    write(tmp_path, dict.fromkeys(["latest.py", "test_a.py", "old/a.py", "tenant_1.py"], DAG))
    write(tmp_path, {"helper.py": "x = 1", ".airflowignore": "test_*\nold/\ntenant_\\d  # comment"})
    assert dag_files(tmp_path) == [tmp_path / "latest.py"]


def test_the_code_folder_widens_only_as_far_as_the_imports_need(tmp_path):
    files = {"alone": "", "shared": "import common.x", "plugged": "from include import y"}
    write(tmp_path, {f"dags/team/{name}.py": DAG + text for name, text in files.items()})
    write(tmp_path, {"dags/common/x.py": "", "include/y.py": "", "passwords.txt": ""})
    team = tmp_path / "dags/team"
    alone, shared, plugged = (code_folder([team / f"{name}.py"], team, ImportScan()) for name in files)
    assert (alone.root, shared.root, plugged.root) == (team, tmp_path / "dags", tmp_path)
    assert "include/y.py" in shipped(plugged)
    assert "passwords.txt" not in shipped(plugged)


def test_of_a_folder_above_only_what_is_imported_ships(tmp_path):
    flow = DAG + "import utils.gcp, settings, hidden_keys, json"
    others = ["utils/gcp.py", "utils/query.sql", "settings.py", "hidden_keys.py", "json.py", "notes.txt"]
    write(tmp_path, dict.fromkeys([*others, ".git/HEAD"], "") | {".gitignore": "hidden_keys.py"})
    for folder in ("dags", "teams/sales"):
        start = write(tmp_path / folder, {"flow.py": flow})
        code = code_folder([start / "flow.py"], start, ImportScan())
        assert sorted(shipped(code)) == sorted([f"{folder}/flow.py", "settings.py", "utils/gcp.py", "utils/query.sql"])


def test_a_folder_that_imports_itself_by_name_ships_as_a_package(tmp_path):
    start = write(tmp_path / "pipeline", {"flow.py": DAG + "from pipeline import tools", "tools.py": ""})
    write(tmp_path, {"other.py": ""})
    assert shipped(code_folder([start / "flow.py"], start, ImportScan())) == ["pipeline/flow.py", "pipeline/tools.py"]


def test_a_project_that_is_a_package_ships_from_the_folder_above(tmp_path):
    write(
        tmp_path,
        {".git/HEAD": "", "shop/plugins/tools.py": "from . import more", "shop/plugins/more.py": "import conf"},
    )
    write(tmp_path, {"conf.py": "", "notes.txt": "", "shop/dags/a/flow.py": DAG + "from shop.plugins import tools"})
    code = code_folder([tmp_path / "shop/dags/a/flow.py"], tmp_path / "shop/dags/a", ImportScan())
    assert sorted(shipped(code)) == ["conf.py", "shop/dags/a/flow.py", "shop/plugins/more.py", "shop/plugins/tools.py"]


@pytest.mark.parametrize(
    ("text", "extra"),
    [
        ("open('include/a.sql')", "include/a.sql"),
        ("path = '/usr/local/airflow/include'", "include/a.sql"),
        ("sys.path.append('/opt/airflow/scripts')\nimport load", "scripts/load.py"),
        ("folders = ['/opt/airflow/sql', '/opt/airflow/keys']", "sql/daily/a.sql"),
    ],
)
def test_a_folder_beside_dags_ships_when_a_file_needs_it(tmp_path, text, extra):
    write(tmp_path, {"sql/daily/a.sql": "", "keys/make.sh": ""})
    write(tmp_path, {"dags/flow.py": DAG + text, "include/a.sql": "", "scripts/load.py": "", "keys/a.pem": ""})
    names = shipped(code_folder([tmp_path / "dags/flow.py"], tmp_path / "dags", ImportScan()))
    assert extra in names
    assert "keys/a.pem" not in names
