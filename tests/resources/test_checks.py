import pytest

from kubedag.resources.check_manifest import check_manifest
from kubedag.resources.checks import check_dag, parse_spec
from kubedag.resources.requests import BackfillSpec, DagSourceSpec

from .samples import ACCEPTED, NOTIFY, REFUSED, bash, dag


def problems_of(manifest):
    spec, problems = check_dag(manifest["spec"])
    assert (spec is None) == bool(problems)
    return problems


def task(id, *upstream, **fields):
    return {"id": id, "upstream": list(upstream), "bash": "true", **fields}


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_the_api_server_accepts_is_accepted(name):
    assert check_manifest(ACCEPTED[name])[1] == []


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_api_server_refuses_is_refused(name):
    assert check_manifest(REFUSED[name])[1]


@pytest.mark.parametrize("name", [name for name, manifest in ACCEPTED.items() if manifest["kind"] == "Dag"])
@pytest.mark.parametrize("is_sparse", [True, False])
def test_the_stored_dump_of_a_spec_is_valid_again(name, is_sparse):
    spec, _ = check_dag(ACCEPTED[name]["spec"])
    dump = spec.model_dump(mode="json", exclude_unset=is_sparse, warnings="error")
    again, problems = check_dag(dump)
    assert problems == []
    assert again.model_dump(mode="json", exclude_unset=is_sparse) == dump


FROM_A = {"task": "a"}
MISTAKES = [
    (bash(retrys=1), "UnknownField", 'tasks[0].retrys: unknown field. Did you mean "retries"?'),
    (bash(retry_delay=1), "UnknownField", 'Did you mean "retryDelay"?'),
    (bash(execution_timeout=1), "UnknownField", 'Did you mean "timeout"?'),
    (bash(schedule="@daily"), "UnknownField", "as spec.schedule"),
    (dag(schedule_interval="@daily"), "UnknownField", 'Did you mean "schedule"?'),
    (dag(retries=1), "UnknownField", 'Did you mean "defaults.retries"?'),
    (dag({"task_id": "a", "empty": {}}, task("b", "a")), "UnknownField", 'Did you mean "id"?'),
    (bash(forEach={"zip": [{"tsk": "a"}]}), "UnknownField", 'forEach.zip[0].tsk: unknown field. Did you mean "task"?'),
    (bash(onFailure={"notify": {}}), "MissingField", "tasks[0].onFailure.notify.connection:"),
    (bash(onFailure=[NOTIFY, {}]), "InvalidKind", "tasks[0].onFailure[1]: has no kind"),
    (dag(onSuccess={"bash": "true", **NOTIFY}), "InvalidKind", "spec.onSuccess: has the kinds bash and notify"),
    (bash(upstream="b"), "InvalidType", 'Write ["b"]'),
    (bash(env={"A": "b"}), "InvalidType", "Write [{name: NAME, value: VALUE}]"),
    (bash(triggerRule="all_sucess"), "InvalidValue", 'Did you mean "all_success"?'),
    (dag(task("extract"), task("b", "extrct")), "UnknownUpstream", 'no task "extrct". Did you mean "extract"?'),
    (dag(task("a", "c"), task("b", "a"), task("c", "b")), "Cycle", "a -> b -> c -> a"),
    (dag({"id": "a", "empty": {}}, defaults={"upstream": ["a"]}), "Cycle", "spec.defaults.upstream: a cycle: a -> a"),
    (dag(task("a"), task("a")), "DuplicateTask", "tasks[1].id"),
    (dag(schedule="0 0 31 2 *"), "InvalidSchedule", "never fires"),
    (dag(timezone="Asia/Soul"), "InvalidValue", "is not a time zone"),
    (dag(timezone="Asia"), "InvalidValue", "is not a time zone"),
    (dag(startDate="2024-02-30"), "InvalidValue", "is not a date"),
    (dag(startDate="2024-02-01", endDate="2024-01-01"), "InvalidDates", "spec.endDate"),
    (dag(task("a"), task("b", forEach=FROM_A)), "InvalidForEach", "Add it to upstream"),
    (dag(task("a", xcom=False), task("b", "a", forEach=FROM_A)), "InvalidForEach", "Set xcom: true"),
    (dag(task("a"), task("b", "a", forEach="a")), "InvalidForEach", "Write {task: a}"),
    (bash(branch=True, xcom=False), "InvalidCombination", "Set xcom: true"),
    (dag({"id": "a", "empty": {}, "shortCircuit": True}), "InvalidCombination", "`empty` has none"),
    (dag({"id": "a", "container": {}}), "MissingImage", "Add `image`"),
    (bash(resources={"limits": {"memory": "1GB"}}), "InvalidQuantity", "resources.limits.memory"),
    (bash(resources={"limits": {"memory": "512m"}}), "InvalidQuantity", "Write 512Mi"),
    (bash(resources={"requests": {"cpu": 1}, "limits": {"cpu": "500m"}}), "InvalidQuantity", "more than the limit"),
    (bash(podTemplate={"nodeSelector": {}}), "UnknownField", "go under podTemplate.spec"),
    (bash(podTemplate={"spec": {"containers": [{}]}}), "InvalidPod", "container is `main`"),
    (bash(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s"}}}]), "InvalidPod", "needs name and key"),
    (bash(envFrom=[{"secretref": {"name": "s"}}]), "UnknownField", 'Did you mean "secretRef"?'),
    (dag(code={"git": {"url": "u", "path": "a/../.."}}), "InvalidSpec", "code.git.path"),
    (dag(params={"a": [2**63]}), "InvalidValue", "params.a[0]: this number does not fit"),
    (dag(params={"a": float("nan")}), "InvalidValue", "JSON has no number nan"),
    (dag(params={"a": "\ud800"}), "InvalidValue", "cannot be stored"),
    (dag(params={"a": nested(5000)}), "TooLarge", "nested more than 64"),
    (dag(description="x" * 2**23), "TooLarge", "over 8 MiB"),
    (dag(*map(task, map(str, range(1001))), defaults={"upstream": ["0"] * 1000}), "TooLarge", "spec.defaults"),
]


@pytest.mark.parametrize(("manifest", "reason", "words"), MISTAKES, ids=[words for _, _, words in MISTAKES])
def test_one_mistake_gives_one_problem_with_its_fix(manifest, reason, words):
    (problem,) = problems_of(manifest)
    assert problem.reason == reason
    assert words in str(problem)


def test_mistakes_of_meaning_are_reported_beside_those_of_type():
    manifest = dag(task("a", "b", retries="x"), task("b", "a", "z"), {"id": "c"}, schedule="@dayly", catchup="no")
    assert sorted((problem.field, problem.reason) for problem in problems_of(manifest)) == [
        ("spec.catchup", "InvalidType"),
        ("spec.schedule", "InvalidSchedule"),
        ("spec.tasks[0].retries", "InvalidType"),
        ("spec.tasks[1].upstream", "Cycle"),
        ("spec.tasks[1].upstream[1]", "UnknownUpstream"),
        ("spec.tasks[2]", "InvalidKind"),
    ]


def test_a_null_in_a_task_leaves_the_default_in_force_and_one_in_params_stays():
    spec, _ = check_dag(dag(task("a", timeout=None, params={"b": None}), defaults={"timeout": "1m"})["spec"])
    assert (spec.resolved_tasks[0].timeout, spec.resolved_tasks[0].params) == (60, {"b": None})


def test_for_each_may_read_a_task_further_up():
    assert problems_of(dag(task("c", "b", forEach=FROM_A), task("b", "a"), task("a"))) == []


def test_a_cycle_of_5000_tasks_is_shown_in_short():
    (problem,) = problems_of(dag(*(task(f"t{n}", f"t{(n - 1) % 5000}") for n in range(5000))))
    assert "t0 -> t1 -> t2 -> t3 -> t4 -> t5 -> (4989 more) -> t4995" in problem.message


def test_thousands_of_wrong_ids_give_a_bounded_report_that_still_guesses():
    problems = problems_of(dag(*(task(f"load_{n}", f"laod_{n + 1000}") for n in range(2000))))
    assert len(problems) == 200
    assert problems[0].message.endswith('Did you mean "load_1000"?')


@pytest.mark.parametrize(
    ("start", "end", "is_valid"),
    [
        ("2024-01-02T09:00", "2024-01-02", True),
        ("2024-01-02", "2024-01-01", False),
        ("2024-01-02T09:00Z", "2024-01-02T01:00", True),
    ],
)
def test_a_backfill_is_refused_only_if_it_is_empty_in_every_time_zone(start, end, is_valid):
    spec, _ = parse_spec(BackfillSpec, {"dag": "a", "startDate": start, "endDate": end})
    assert (spec is not None) == is_valid


@pytest.mark.parametrize(
    ("git", "is_refused"),
    [
        ({"url": "https://ann:hunter2@git.example/a.git"}, True),
        ({"url": "https://ann:hunter2@git.example/a.git", "secret": "deploy"}, True),
        ({"url": f"https://{'hunter2' * 5}@git.example/a.git"}, True),
        ({"url": "https://the-analytics-department@git.example/a.git", "secret": "deploy"}, False),
        ({"url": "ssh://the-analytics-department@git.example:22/a.git"}, False),
        ({"url": "https://ann@git.example:8443/a@b.git"}, False),
        ({"url": "git@git.example:team/a.git"}, False),
    ],
)
def test_a_repositorys_address_may_hold_no_password_or_token(git, is_refused):
    for problems in problems_of(dag(code={"git": git})), parse_spec(DagSourceSpec, {"git": git})[1]:
        assert [each.path[-2:] for each in problems] == [("git", "url")] * is_refused
        assert "hunter2" not in repr(problems)


@pytest.mark.parametrize(
    ("wrong", "sound"),
    [
        ({"deadline": "08:00"}, {"onLate": {"bash": "true"}}),
        ({"onLate": 3}, {"deadline": "1h"}),
        ({"assets": "a"}, {"assetSets": [["a"]]}),
        ({"timetable": "triger"}, {"schedule": "@daily", "dataInterval": "1h"}),
        ({"history": {"runs": "many"}}, {"maxConsecutiveFailedRuns": 10_000}),
        ({"params": [1]}, {"schedule": "@daily", "paramsSchema": {"type": "object", "required": ["a"]}}),
    ],
)
def test_a_wrong_field_is_not_also_reported_as_missing(wrong, sound):
    problems = problems_of({"spec": {"tasks": [task("a")], **wrong, **sound}})
    assert [problem.path[1] for problem in problems] == list(wrong)
