"""Has each run post what became of its tasks, from a hook, so that the Dag's own graph stays as it is."""

_SOURCE = """
import json
from urllib.request import urlopen

def main(ti, dag_run, state, url):
    tasks = {each.task_id: each for each in dag_run.get_task_instances()}
    report = {
        "state": state,
        "tries": {id: each.try_number for id, each in tasks.items()},
        "results": {id: ti.xcom_pull(id) if each.state == "success" else each.state for id, each in tasks.items()},
    }
    urlopen(f"{url}/{dag_run.dag_id}", json.dumps(report).encode())
"""
_POST = """
import json
from urllib.request import urlopen

def main(url, value):
    urlopen(url, json.dumps(value).encode())
"""


def reporting(inbox):
    """Fields for a Dag. In the report, a task's result is its XCom if it succeeded, and otherwise its state."""
    hook = {"python": {"source": _SOURCE, "kwargs": {"url": inbox.url}}}
    return {"onSuccess": hook, "onFailure": hook}


def posting(id, inbox, path, value, **fields):
    """A task that posts this template."""
    function = {"source": _POST, "kwargs": {"url": inbox.url + path, "value": value}}
    return {"id": id, "python": function, "xcom": False, **fields}


def python(id, source, **fields):
    return {"id": id, "python": {"source": source}, **fields}
