"""Manifests just past each limit, read by a process that is killed if it takes much memory or CPU."""

import json
import resource
import subprocess
import sys

from kubedag.resources.loader import MAX_FILE_BYTES
from kubedag.resources.parsing import MAX_BYTES, MAX_DEPTH
from kubedag.resources.task import MAX_TASKS, MAX_WIDTH

TASK = {"id": "a", "empty": {}}


def manifest(name, **spec):
    metadata = {"name": name}
    return json.dumps({"apiVersion": "kubedag.dev/v1alpha1", "kind": "Dag", "metadata": metadata, "spec": spec})


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))


def test_each_manifest_past_a_limit_is_refused_by_name_and_the_good_one_is_not(tmp_path):
    deep = json.loads("[" * MAX_DEPTH + "]" * MAX_DEPTH)
    aliases = "".join(f"a{level}: &a{level} [*a{level - 1}, *a{level - 1}]\n" for level in range(1, 60))
    cases = {
        "file.yaml": ("kind: Dag\n" + "#" * MAX_FILE_BYTES, "over 16 MiB"),
        "aliases.yaml": (f"apiVersion: kubedag.dev/v1alpha1\nkind: Dag\na0: &a0 x\n{aliases}", "aliases"),
        "spec.json": (manifest("spec", tasks=[TASK], description="x" * MAX_BYTES), "over 8 MiB"),
        "depth.json": (manifest("depth", tasks=[TASK], params={"deep": deep}), "more than 64 levels"),
        "tasks.json": (manifest("tasks", tasks=[TASK] * (MAX_TASKS + 1)), "at most 10,000"),
        "width.json": (manifest("width", tasks=[TASK | {"forEach": [0] * (MAX_WIDTH + 1)}]), "at most 20,000"),
        "schedule.json": (manifest("schedule", tasks=[TASK], schedule="999ms"), "between 1s and"),
    }
    for name, (text, _) in cases.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "good.json").write_text(manifest("good", tasks=[TASK]))
    command = [sys.executable, "-m", "kubedag", "validate", "."]
    ended = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True, check=False)
    lines = (ended.stdout + ended.stderr).splitlines()
    assert ended.returncode == 2, lines
    for name, (_, words) in cases.items():
        assert any(name in line and words in line for line in lines), (name, lines)
    assert not any("good.json" in line for line in lines)
