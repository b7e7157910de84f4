import base64
from concurrent.futures import ThreadPoolExecutor

import yaml

from tests.local.harness import dag, python


def test_the_list_filters_pages_and_gives_the_latest_runs(dev):
    task = {"id": "a", "empty": {}}
    dev.write(*(dag(task, name=f"listed-{n}", tags=["listed", f"t{n % 2}"], owner=f"o{n}") for n in range(4)))
    names = [dev.run("listed-1").rpartition("/")[2] for _ in range(3)]
    dev.call("PUT", "dags/listed-2/paused", {"is_paused": True})

    def listed(**query):
        return [each["name"][-1] for each in dev.get("/dags", search="LISTED", **query)["dags"]]

    assert listed(limit=2, offset=1) == ["1", "2"]
    assert listed(tag=["listed", "t1"]) == ["1", "3"]
    assert (listed(owner="o0"), listed(paused=True), listed(state="success")) == (["0"], ["2"], ["1"])
    recent = dev.get("dags", owner="o1", recent=2)["dags"][0]["recent_runs"]
    assert [run["name"] for run in recent] == names[:0:-1]
    first = dev.get("dags/listed-1/runs", limit=2)
    rest = dev.get("dags/listed-1/runs", before=first["next_before"])
    assert ([run["name"] for run in rest["runs"]], rest["next_before"]) == (names[:1], None)


def test_the_latest_run_is_the_one_with_the_latest_logical_date(dev):
    dev.write(dag({"id": "a", "bash": "test {{ ds }} != 2024-09-30"}, name="dated"))
    dates = ["2024-09-30", "2024-06-02", "2024-06-01", "2024-06-03"]
    names = [dev.run("dated", logical_date=date).rpartition("/")[2] for date in dates]
    expected = [names[index] for index in (0, 3, 1, 2)]
    assert dev.get("dags/dated/runs/latest")["name"] == names[0]
    (listed,) = dev.get("dags", search="dated", state="failed")["dags"]
    pages = [listed["recent_runs"], *(dev.get(f"dags/dated/{part}")["runs"] for part in ("runs", "grid", "durations"))]
    assert [[run["name"] for run in runs] for runs in pages] == [expected] * 4
    before = dev.get("dags/dated/grid", limit=2)["next_before"]
    assert [run["name"] for run in dev.get("dags/dated/grid", before=before)["runs"]] == expected[2:]


def test_a_run_keeps_the_tasks_of_its_own_version(dev):
    dev.write(dag({"id": "old", "empty": {}}, {"id": "both", "empty": {}}, name="edited"))
    first = dev.run("edited").rpartition("/")[2]
    dev.write(dag({"id": "both", "empty": {}}, {"id": "new", "empty": {}, "upstream": ["both"]}, name="edited"))
    dev.run("edited")
    grid = dev.get("dags/edited/grid")
    assert [task["id"] for task in grid["tasks"]] == ["both", "new", "old"]
    assert grid["states"] == [["success", "success", None], ["success", None, "success"]]
    assert 'data-task="old"' in dev.request("GET", "dags/edited/graph", run=first).text
    assert yaml.safe_load(dev.get("dags/edited/source", run=first)["manifest"])["spec"]["tasks"][0]["id"] == "old"
    assert not dev.get(f"dags/edited/runs/{first}")["is_latest_version"]


def test_a_log_comes_whole_in_pieces_that_split_no_character(dev):
    dev.write(dag(python("talk", "def main():\n    for n in range(9000): print(n, '한' * 100)"), name="talkative"))
    path = f"{dev.run('talkative')}/tasks/talk/log"
    pieces = [dev.get(path)]
    while not pieces[-1]["is_complete"]:
        pieces.append(dev.get(path, start=pieces[-1]["next"]))
    assert len(pieces) > 1
    assert "".join(piece["text"] for piece in pieces) == "".join(f"{n} {'한' * 100}\n" for n in range(9000))
    assert dev.get(path, start=-400)["text"] == f"8999 {'한' * 100}\n"


def test_xcoms_are_cut_in_the_list_and_exact_when_asked_for(dev):
    source = "def main(ti, item):\n    ti.xcom_push(key='long', value='x' * 20000)\n    return 2**70 + item"
    dev.write(dag(python("each", source, forEach=[0, 1]), name="pushing"))
    task = f"{dev.run('pushing')}/tasks/each"
    assert dev.get(f"{task}/xcom") == [2**70, 2**70 + 1]
    assert dev.get(f"{task}/xcom", key="long", map_index=1) == "x" * 20000
    assert [each["is_truncated"] for each in dev.get(f"{task}/xcoms", map_index=0)["xcoms"]] == [True, False]
    assert dev.get(task, instance_offset=1)["instance_counts"] == {"success": 2}


def test_a_waiting_request_hears_of_a_change(dev):
    dev.write(dag({"id": "a", "empty": {}}, name="watched"))
    dev.run("watched")
    scope = {"namespace": "default", "dag": "watched"}
    revision = dev.get("/changes", **scope)["revision"]
    assert dev.get("/changes", since=revision, wait=0.05, **scope)["revision"] == revision
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(dev.get, "/changes", since=revision, **scope)
        dev.run("watched")
    assert waiting.result()["revision"] != revision


def test_the_python_source_comes_out_of_the_code_archive(dev):
    files = {"binaryData": {"sales.py": base64.b64encode("# 판매\n".encode()).decode()}}
    code = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sales-code"}, **files}
    task = {"id": "a", "airflow": {"file": "sales.py", "dagId": "sales", "taskId": "a"}}
    dev.write(dag(task, name="compiled", code={"configMap": "sales-code"}), code)
    assert dev.get("dags/compiled/source")["files"] == [{"path": "sales.py", "text": "# 판매\n"}]
