"""A manifest as its author reads it: plain tasks, their edges, and which setup goes with which teardown."""

from dataclasses import dataclass

WHOLE = -1


@dataclass
class Task:
    id: str
    fields: dict
    upstream: set
    unit: str | None  # the task or group whose forEach gives it instances
    for_each: object

    @property
    def rule(self):
        return "all_done" if self.role == "teardown" else self.fields.get("triggerRule", "all_success")

    @property
    def role(self):
        return self.fields.get("role")

    @property
    def may_fail(self):
        return self.fields.get("allowFailure", False)

    @property
    def has_pod(self):
        return "bash" in self.fields


class Dag:
    def __init__(self, manifest):
        self.manifest = manifest
        self.has_airflow_rules = manifest.get("rules") == "airflow"
        self.tasks = {}  # each after its upstream
        self.named = {}  # the tasks that a task's or a group's id stands for
        self._read(manifest["tasks"], "", set(), None, None)
        self.above = {}
        for task in self.tasks.values():
            self.above[task.id] = task.upstream.union(*(self.above[parent] for parent in task.upstream))
        # A setup called upN has the teardown downN.
        self.teardown_of = {id: id.replace("up", "down") for id, task in self.tasks.items() if task.role == "setup"}
        self.setup_of = {teardown: setup for setup, teardown in self.teardown_of.items()}

    def _read(self, entries, prefix, before, unit, for_each):
        for entry in entries:
            id = prefix + entry["id"]
            upstream = {last for name in entry.get("upstream", ()) for last in self.last_of(self.named[prefix + name])}
            mapping = (id, _in_full(entry["forEach"], prefix)) if "forEach" in entry else (unit, for_each)
            if "tasks" in entry:
                self._read(entry["tasks"], f"{id}.", upstream or before, *mapping)
            else:
                self.tasks[id] = Task(id, entry, upstream or before, *mapping)
            self.named[id] = [each for each in self.tasks if each == id or each.startswith(f"{id}.")]

    def last_of(self, ids):
        """Teardowns are passed over."""
        work = [id for id in ids if self.tasks[id].role != "teardown"] or ids
        return [id for id in work if not any(id in self.tasks[other].upstream for other in work)]

    def children(self, id):
        return [task.id for task in self.tasks.values() if id in task.upstream]

    def below(self, ids):
        return {id for id, above in self.above.items() if not above.isdisjoint(ids)}

    def are_peers(self, one, other):
        return self.tasks[one].unit is not None and self.tasks[one].unit == self.tasks[other].unit

    def work_of(self, setup):
        return self.below([setup]) & self.above[self.teardown_of[setup]]

    def setups_for(self, id):
        return [setup for setup in self.teardown_of if id in self.work_of(setup)]

    def skipped_by_branch(self, id, chosen):
        return set(self.children(id)) - set(chosen) - self.below(chosen) - set(self.setup_of)

    def skipped_by_short_circuit(self, id):
        """Within a forEach group: the rest of its item, and whatever follows it directly from outside."""
        outside = {child for child in self.children(id) if not self.are_peers(id, child)}
        inside = {other for other in self.below([id]) if self.are_peers(id, other)}
        return (inside | outside | self.below(outside)) - set(self.setup_of)


def _in_full(source, prefix):
    if isinstance(source, list):
        return source
    if "zip" in source:
        return {"zip": [_in_full(part, prefix) for part in source["zip"]]}
    return {"task": prefix + source["task"]}
