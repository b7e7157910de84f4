"""Writes random manifests, and edits them as people do."""

import copy

from tests.histories.rules import MAY_START

# Work that does not wait for its setup is its author's own affair.
_WAITING_RULES = sorted(set(MAY_START) - {"always"})
HOOK = {"bash": "hook"}
_WORK = {"id": "work", "bash": "work"}
_BRACKET = [
    {"id": "up", "bash": "work", "role": "setup"},
    _WORK | {"upstream": ["up"]},
    {"id": "down", "bash": "work", "role": "teardown", "upstream": ["work"]},
]
CHILDREN = [{"tasks": [_WORK]}, {"tasks": [_WORK], "maxActiveRuns": 1}, {"tasks": _BRACKET}]
CONSUMER = {"assets": ["data"], "tasks": [{"id": "read", "empty": {}}]}


class Author:
    def __init__(self, rng):
        self.rng = rng
        self._count = 0
        self._may_leave_setup_out = True

    def manifest(self):
        rng = self.rng
        manifest = {
            "rules": rng.choice(["kubedag", "kubedag", "airflow"]),
            "schedule": "@daily",
            "startDate": "2024-01-01",
            "maxActiveRuns": rng.choice([1, 2, 16]),
            "history": {"runs": rng.choice([2, 1000])},
            "tasks": self._level(rng.randint(2, 4), depth=0, is_mapped=False),
        }
        extras = [
            (0.6, {"onSuccess": HOOK, "onFailure": HOOK}),
            (0.15, {"runTimeout": rng.choice([3, 12])}),
            (0.4, {"workspace": {"keep": rng.choice([20, 3600])}}),
        ]
        return manifest | self._some_of(extras)

    def edited(self, manifest):
        rng, manifest = self.rng, copy.deepcopy(manifest)
        level = rng.choice([manifest["tasks"], *(each["tasks"] for each in manifest["tasks"] if "tasks" in each)])
        entry = rng.choice(level)
        match rng.choice(["add", "add", "add", "drop", "allow", "items", "rule", "spread"]):
            case "drop" if level is manifest["tasks"] and level[1:] and "role" not in level[-1]:
                level.pop()
            case "allow" if "tasks" not in entry and not _decides(entry):
                entry["allowFailure"] = not entry.get("allowFailure")
            case "items" if isinstance(entry.get("forEach"), list):
                entry["forEach"] = self._list()
            case "rule" if "triggerRule" in entry:
                entry["triggerRule"] = rng.choice(_WAITING_RULES)
            case "spread" if level is manifest["tasks"] and entry.get("bash") == "work" and "role" not in entry:
                entry.setdefault("forEach", self._list())
            case _:
                level.append(self._task([entry["id"]], is_work=level is not manifest["tasks"]))
        return manifest

    def _level(self, size, depth, is_mapped, is_work=False):
        entries = []
        for _ in range(size):
            names = [each["id"] for each in entries]
            upstream = [name for name in names if self.rng.random() < (0.75 if name == names[-1] else 0.2)]
            members = [f"{each['id']}.{inner['id']}" for each in entries for inner in each.get("tasks", ())]
            if members and self.rng.random() < 0.3:
                upstream = [self.rng.choice(members), *upstream[:-1]]
            shapes = [self._plain] * 4 + [self._bracket, self._group] * (2 - depth) + [self._fan] * 2 * (not is_mapped)
            entries += self.rng.choice(shapes)(upstream, depth, is_mapped, is_work)
        return entries

    def _plain(self, upstream, depth, is_mapped, is_work):
        return [self._task(upstream, is_work)]

    def _bracket(self, upstream, depth, is_mapped, is_work):
        """A setup, its work and its teardown."""
        number = self._id("")
        extras = [(0.2, {"retries": 1, "retryDelay": 2}), (0.1, {"allowFailure": True})]
        entries = [{"id": f"up{number}", "bash": "work", "role": "setup", "upstream": upstream} | self._some_of(extras)]
        for _ in range(self.rng.randint(1, 2)):
            shapes = [self._plain] * 4 + [self._group] * (not depth) + [self._fan] * (not is_mapped)
            entries += self.rng.choice(shapes)([entries[-1]["id"]], depth + 1, is_mapped, True)
        entries[1].pop("triggerRule", None)
        ends = [entries[0]["id"], entries[-1]["id"]]
        if self._may_leave_setup_out and self.rng.random() < 0.3:  # with two such, the pairs would be a guess
            self._may_leave_setup_out, ends = False, ends[1:]
        teardown = {"id": f"down{number}", "bash": "work", "role": "teardown", "upstream": ends}
        return [*entries, teardown | self._some_of(extras)]

    def _group(self, upstream, depth, is_mapped, is_work):
        before, group = [], {"id": self._id("g"), "upstream": upstream}
        if not is_mapped and self.rng.random() < 0.75:
            before, mapping = self._items(upstream)
            group |= mapping
        tasks = self._level(self.rng.randint(1, 3 - depth), depth + 1, is_mapped or "forEach" in group, is_work)
        return [*before, group | {"tasks": tasks}]

    def _fan(self, upstream, depth, is_mapped, is_work):
        before, mapping = self._items(upstream)
        return [*before, self._task(upstream, is_work) | mapping]

    def _items(self, upstream):
        """The tasks that make a forEach's items, and the fields of what takes them."""
        way = self.rng.choice(["list", "list", "xcom", "instances", "zip"])
        items = self._list()
        if way == "list":
            return [], {"forEach": items}
        source = {"id": self._id("t"), "upstream": upstream}
        is_one_list = way == "xcom" or (way == "zip" and self.rng.random() < 0.2)  # whose length may not fit
        source |= {"bash": "list"} if is_one_list else {"bash": "work", "forEach": items}
        for_each = {"zip": [items, {"task": source["id"]}]} if way == "zip" else {"task": source["id"]}
        return [source], {"upstream": [source["id"]], "forEach": for_each}

    def _task(self, upstream, is_work):
        rng, id = self.rng, self._id("t")
        waits_for_child = {"trigger": {"dag": "child", "wait": True, "conf": {"by": id}}}
        kinds = [
            *[{"bash": "work"}] * 6,
            {"bash": "work", "pool": "narrow"},
            {"bash": "work", "timeout": 4},
            {"bash": "work", "outlets": ["data"]},
            {"bash": "work", "sensor": {"interval": 2, "timeout": 5, "softFail": rng.random() < 0.5}},
            {"bash": "branch", "branch": True},
            {"bash": "gate", "shortCircuit": True},
            {"empty": {}},
            {"wait": {"for": 4}},
            waits_for_child,
            waits_for_child | {"timeout": 2, "retries": 2, "retryDelay": 1},
        ]
        rules = _WAITING_RULES if is_work else sorted(MAY_START)
        extras = [
            (0.35 * bool(upstream), {"triggerRule": rng.choice(["all_done", "none_failed", *rng.sample(rules, 3)])}),
            (0.15, {"allowFailure": True}),
            (0.2, {"retries": 1, "retryDelay": rng.choice([0, 5])}),
            (0.1, {"onFailure": HOOK}),
        ]
        task = {"id": id, "upstream": upstream} | self._some_of(extras) | rng.choice(kinds)
        return task | {"allowFailure": False} if _decides(task) else task

    def _list(self):
        return [self._id("item") for _ in range(self.rng.choice([0, 1, 2, 2, 2, 3, 3, 3]))]

    def _some_of(self, extras):
        return {key: value for chance, fields in extras if self.rng.random() < chance for key, value in fields.items()}

    def _id(self, kind):
        self._count += 1
        return f"{kind}{self._count}"


def _decides(task):
    return "branch" in task or "shortCircuit" in task
