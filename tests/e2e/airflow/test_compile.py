"""What compiling promises. One folder holds every case, since loading Airflow is most of the cost."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest

from kubedag.airflow.compiler import compile_paths
from kubedag.airflow.options import CompileOptions
from tests.airflow.support import write

from ..support.tools import kubedag
from .support import EXAMPLES

HEAD = "from datetime import *\nimport os, pendulum\nfrom airflow import DAG\nSTART = datetime(2024, 1, 1)\n"
OLD = "from airflow.models import Variable\nfrom airflow.operators.bash import BashOperator as Bash\n"
NEW = "from airflow.sdk import *\nfrom airflow.providers.standard.operators.bash import BashOperator as Bash\n"
NEUTRAL = "from airflow.providers.smtp.operators.smtp import EmailOperator\n"
POD = "from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator as Pod\n"
TASK = "Bash(task_id='t', bash_command='true')"


def case(arguments="", body=TASK, head=OLD):
    return f"{HEAD}{head}with DAG(os.path.basename(__file__)[:-3], {arguments}) as dag:\n    {body}\n"


CASES = {
    "cron2": case("schedule='0 1 * * *', start_date=pendulum.datetime(2024, 1, 1, tz='Asia/Seoul')"),
    "cron3": case("schedule='0 1 * * *', start_date=START.replace(hour=9)", head=NEW),
    "unscheduled2": case("start_date=START, catchup=False"),
    "unscheduled3": case("start_date=START", head=NEW),
    "unbounded": case(
        "schedule=None, start_date=datetime.min, end_date=datetime.max",
        "if is_venv_installed(): Bash(task_id='t', bash_command='true', end_date=datetime(9999, 1, 1))",
        OLD + "from airflow.operators.python import is_venv_installed\n",
    ),
    "ever": case("schedule='@daily', start_date=datetime.min, catchup=False"),
    "unclear": case("schedule='@daily', start_date=START", "EmailOperator(task_id='t', to='a')", NEUTRAL),
    "unclear_manual": case("schedule=None", "EmailOperator(task_id='t', to='a')", NEUTRAL),
    "back_from_now": case(
        "schedule='@daily', start_date=datetime.now() - timedelta(3), params={'d': str(date.today())}"
    ),
    "back_from_midnight": case("schedule='@daily', start_date=pendulum.today('Asia/Seoul').add(days=-1)"),
    "month": case("schedule='@daily', start_date=pendulum.today().subtract(months=1)"),
    "now": case("schedule='@daily', start_date=datetime.now()"),
    "settings": case(
        "tags=['b', 'a'], max_active_runs=2, dagrun_timeout=timedelta(hours=1), default_args={'task_concurrency': 3}",
        "Bash(task_id='t', bash_command='true', retries=2, retry_exponential_backoff=True, priority_weight=5, "
        "execution_timeout=timedelta(minutes=5), depends_on_past=True) >> "
        "Bash(task_id='u', bash_command='true', pool='Big_DB', task_concurrency=None, "
        "sla=timedelta(1), trigger_rule='dummy')",
    ),
    "secrets": case(
        "description=Variable.get('unknown'), params={'a': Variable.get('hook'), 'b': os.environ['DB_PASSWORD'], "
        "'c': Variable.get('config', deserialize_json=True)['x'].upper(), 'kept': 1}",
        "Bash(task_id='t', bash_command=Variable.get('api_token'))",
    ),
    "engine": case(
        head=OLD + "from airflow.hooks.postgres_hook import PostgresHook\nPostgresHook().get_sqlalchemy_engine()\n"
    ),
    "secret_id": case("", "Bash(task_id=Variable.get('api_token'), bash_command='true')"),
    "known_graph": case(
        "", "[Bash(task_id=t, bash_command='true') for t in Variable.get('tables', deserialize_json=True)]"
    ),
    "unknown_graph": case("", "[Bash(task_id=f't{n}', bash_command='true') for n in range(int(Variable.get('n')))]"),
    "pod": case(
        "",
        "Pod(task_id='t', image='i', arguments=[Variable.get('bucket')], env_vars={'T': Variable.get('api_token')})",
        OLD + POD,
    ),
    "pod_secret": case("", "Pod(task_id='t', image='i', arguments=[os.environ['DB_PASSWORD']])", OLD + POD),
    "override": case(
        "",
        "Bash(task_id='t', bash_command='true', executor_config={'pod_override': V1Pod(spec=V1PodSpec("
        "node_selector={'pool': 'big'}, containers=[V1Container(name='base', image='mine', working_dir='/w')]))})",
        OLD + "from kubernetes.client import V1Container, V1Pod, V1PodSpec\n",
    ),
    "assets": case("schedule=Asset('a') | Asset('b')", head=NEW),
    "named_asset": case("schedule=Asset(name='a', uri='s3://b/a/') | Asset('s3://b/c')", head=NEW),
    "unknown_uri": case("schedule=[Asset(name='a', uri='s3://b/' + Variable.get('folder'))]", head=NEW),
    "mixed_assets": case("schedule=Asset('a') | (Asset('b') & (Asset('c') | Asset('d')))", head=NEW),
    "assets_or_time": case(
        "schedule=DatasetOrTimeSchedule(timetable=CronTriggerTimetable('0 1 * * *', timezone='UTC'), "
        "datasets=[Dataset('postgres://orders')])",
        head=OLD + "from airflow.timetables.datasets import DatasetOrTimeSchedule\n"
        "from airflow.timetables.trigger import CronTriggerTimetable\nfrom airflow import Dataset\n",
    ),
    "crons": case(
        "schedule=MultipleCronTriggerTimetable('0 1 * * *', '30 2 * * 1', timezone='Asia/Seoul', "
        "interval=timedelta(2))",
        head=NEW,
    ),
    "no_tasks": case(body="pass"),
    "shapes": case(
        body="Request(Variable.get('hook_url')); datetime.strptime(Variable.get('day'), '%d/%m/%Y'); "
        "Bash(task_id='t', bash_command=os.environ['TOOL'] + os.getenv('FLAGS'), "
        "execution_timeout=timedelta(seconds=Variable.get('limits', deserialize_json=True)['t']))",
        head=OLD + "from urllib.request import Request\n",
    ),
    "choice": case(
        body="Bash(task_id='t', bash_command=TOOL[Variable.get('env')], params={'f': print, 'day': START})",
        head=OLD + "TOOL = {'test': 'a', 'prod': 'b'}\n",
    ),
    "chosen_graph": case(
        body="Bash(task_id=TOOL[os.getenv('STAGE')], bash_command='true')",
        head=OLD + "TOOL = {'test': 'a', 'prod': 'b'}\n",
    ),
    "unknown_cron": case("schedule=Variable.get('cron'), start_date=START"),
    "unknown_start": case("schedule='@daily', start_date=datetime.now() - timedelta(int(Variable.get('days')))"),
    "compared": case("schedule='@daily' if Variable.get('env').lower() == 'prod' else None, start_date=START"),
    "counted": case(body="[Bash(task_id=f't{n}', bash_command=t) for n, t in enumerate(Variable.get('x').split(','))]"),
    "pod_of_1": case(
        "",
        "Pod(task_id='t', image=Variable.get('image'), resources={'request_cpu': 0.5}, "
        "volumes=[Volume('v', {'persistentVolumeClaim': {'claimName': 'c'}})])",
        OLD + POD + "from airflow.contrib.kubernetes.volume import Volume\n",
    ),
    "pods": case(
        "",
        f"Pod.partial(task_id='p', image='i').expand(arguments={TASK}.output, env_vars=[{{'A': '1'}}, {{'A': '2'}}])",
        OLD + POD,
    ),
    "pod_secrets": case(
        "default_args={'on_failure_callback': print, 'on_skipped_callback': print}",
        "Pod(task_id='t', image='i', arguments=['--key=$(KEY)'], cmds=['echo $(date)'], in_cluster=True, "
        "cluster_context='unused', env_vars={'T': '{{ var.value.api_token }}'}, secrets=["
        "Secret('env', 'KEY', 'db', 'key'), Secret('env', None, 'all'), Secret('volume', '/etc/db', 'db')])",
        OLD + POD + "from airflow.kubernetes.secret import Secret\n",
    ),
    "pod_templated": case(
        "",
        "Pod(task_id='t', image='i', service_account_name=Variable.get('account'), annotations={'day': '{{ ds }}'}, "
        "container_resources={'requests': {'cpu': '{{ var.json.size.cpu }}'}})",
        OLD + POD,
    ),
    "second_pods": case(
        "",
        "Pod(task_id='a', image='i', arguments=['-p{{ var.value.db_password }}']); "
        "Pod(task_id='b', image='i', pre_execute=print); Own(task_id='c', image='i'); "
        "Pod(task_id='e', image='i', arguments=['{{ triggering_dataset_events | length }}']); "
        "Pod(task_id='d', image='i', service_account_name='{{ ds }}')",
        OLD + POD + "class Own(Pod):\n    def execute(self, context): pass\n",
    ),
    "timetable": case(
        "schedule=type('Moon', (Timetable,), {})()", head=NEW + "from airflow.timetables.base import *\n"
    ),
    "subdag": case("", "SubDagOperator(task_id='s')", OLD + "from airflow.operators.subdag import SubDagOperator\n"),
    "provider": case(head="from airflow.contrib.operators.spark_submit_operator import SparkSubmitOperator\n"),
    "old_table": case(head="from airflow.models import SlaMiss\n"),
    "package": case(head="import no_such_package\n"),
    "syntax": case(body="def ("),
    "hangs": case(body="while True: __import__('time').sleep(1)"),
    "exits": case(body="os._exit(0)"),
    "cycle": case(body=f"a = {TASK}; a >> Bash(task_id='u', bash_command='true') >> a"),
}
CASES["closed_operator"] = case(
    body="Greet(who='team'); Passing(task_id='u', bash_command='true')",
    head=OLD + "class Greet(Bash):\n    def __init__(self, *, who, default_args=None):\n"
    "        super().__init__(task_id=who, bash_command='true', default_args=default_args)\n"
    "class Passing(Bash):\n    def __init__(self, **kwargs):\n        super().__init__(dag=dag, **kwargs)\n",
)
CASES["pod_resources"] = case(
    body="Pod(task_id='t', image='i', container_resources={'memory': {'request': '1Gi'}, 'limits': {'cpu': 1}}, "
    "arguments=['{{ data_interval_end.add(days=1) }}', '{{ ts }}'])",
    head=OLD + POD,
)
CASES["moved_names"] = case(
    head=OLD + "from airflow.decorators import TaskDecorator, branch_task, python_task\n"
    "from airflow.decorators.task_group import task_group\nfrom airflow.models.dag import DagContext\n"
    "from airflow.exceptions import RemovedInAirflow3Warning\nfrom airflow.models.taskmixin import TaskMixin\n"
)
CASES["task_dates"] = case(
    "schedule='@daily', start_date=START, catchup=False",
    "[Bash(task_id=f't{n}', bash_command='true', start_date=start) for n, start in "
    "enumerate([START.replace(year=2020), START.replace(day=9)])]",
)
CASES["one_task_moves"] = case(
    "schedule=None, start_date=START.replace(year=2020)",
    f"{TASK} >> Bash(task_id='u', bash_command='true', start_date=pendulum.today())",
)
CASES["all_tasks_move"] = case(
    "schedule=None, start_date=START.replace(year=2025), default_args={'start_date': pendulum.today().add(hours=3)}"
)
CASES["outrun"] = case("schedule='@weekly', default_args={'start_date': pendulum.today().add(days=-2)}")
CASES["two_zones"] = case(
    "schedule=CronTriggerTimetable('0 1 * * *', timezone='Asia/Seoul'), start_date=pendulum.today('UTC').add(days=-1)",
    head=NEW,
)
CASES["unset"] = case(body=f"if os.getenv('STAGE') == 'prod': {TASK}")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("dags"), {f"{name}.py": text for name, text in CASES.items()})
    variables = {"api_token": "hush-one", "hook": "https://hush-two", "tables": '["a", "b"]'}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DB_PASSWORD", "hush-three")
        found = compile_paths([folder], CompileOptions(variables=variables, time_limit=15))
    return {report.path.stem: report for report in found}


def spec(report):
    assert not report.errors
    return report.manifests[-1]["spec"]


def when(report):
    keys = (
        "schedule",
        "timetable",
        "timezone",
        "startDate",
        "startDaysAgo",
        "catchup",
        "paused",
        "assets",
        "assetsRule",
    )
    return [value for key in keys if (value := spec(report).get(key)) is not None]


def test_each_file_is_scheduled_as_its_own_airflow_would(reports):
    assert when(reports["cron2"]) == ["0 1 * * *", "interval", "Asia/Seoul", "2024-01-01T00:00:00+09:00", True, True]
    assert "compiled paused" in str(reports["cron2"].notes)
    assert when(reports["cron3"]) == ["0 1 * * *", "trigger", "2024-01-01T09:00:00+00:00"]
    assert when(reports["unscheduled2"]) == ["1d", "interval", "2024-01-01T00:00:00+00:00"]
    assert when(reports["unscheduled3"]) == ["2024-01-01T00:00:00+00:00"], "it bounds manual runs"
    assert when(reports["unclear_manual"]) == []
    assert when(reports["ever"]) == ["0 0 * * *", "interval", "1900-01-02T00:00:00+00:00"]
    assert "Date" not in str(spec(reports["unbounded"]))
    assert when(reports["assets"]) == [["a", "b"], "any"]
    assert spec(reports["mixed_assets"])["assetSets"] == [["a"], ["b", "c"], ["b", "d"]]
    assert spec(reports["named_asset"])["assetUris"] == {"a": "s3://b/a"}
    assert spec(reports["unknown_uri"])["assets"] == ["a"] and "assetUris" not in spec(reports["unknown_uri"])
    assert when(reports["assets_or_time"]) == ["0 1 * * *", "trigger", ["postgres://orders"]]
    assert when(reports["crons"]) == ["0 1 * * *; 30 2 * * 1", "trigger", "Asia/Seoul"]
    assert spec(reports["crons"])["dataInterval"] == "2d"


def test_a_placeholder_takes_the_shape_that_the_file_needs(reports):
    assert spec(reports["shapes"])["tasks"][0].keys() == {"id", "airflow"}
    assert spec(reports["choice"])["tasks"][0].keys() == {"id", "airflow"}
    assert "the environment variable TOOL, the environment variable FLAGS" in str(reports["shapes"].notes)
    assert "only the task enforces it" in str(reports["shapes"].notes)


def test_nothing_is_scheduled_on_a_guess(reports):
    for name in ("unknown_cron", "unknown_start", "compared"):
        assert spec(reports[name])["paused"] and "schedule" not in spec(reports[name]), name
        assert "compiled paused" in str(reports[name].notes)


def test_the_report_names_an_environment_variable_that_was_not_set(reports):
    assert "it found no value for the environment variable STAGE" in str(reports["unset"].notes)


def test_an_operator_of_airflow_2_is_given_no_keyword_that_it_does_not_expect(reports):
    assert [task["id"] for task in spec(reports["closed_operator"])["tasks"]] == ["team", "u"]


def test_a_pod_operator_gets_the_resources_and_the_dates_that_airflow_would_send(reports):
    (task,) = spec(reports["pod_resources"])["tasks"]
    assert task["resources"] == {"limits": {"cpu": "1"}}
    assert task["container"]["args"] == ["{{ (data_interval_end.add(days=1)).isoformat(' ') }}", "{{ ts }}"]


def test_a_pod_operator_gets_its_own_pod_when_it_is_mapped_or_old(reports):
    mapped = spec(reports["pods"])["tasks"][1]
    assert mapped["forEach"] == {"product": [{"task": "t"}, [{"A": "1"}, {"A": "2"}]]}
    assert mapped["container"] == {"argsFrom": "{{ item[0] }}"}
    assert mapped["env"] == [{"name": "A", "value": "{{ item[1]['A'] }}"}]
    (old,) = spec(reports["pod_of_1"])["tasks"]
    assert (old["image"], old["resources"]) == ("{{ var.value['image'] }}", {"requests": {"cpu": "0.5"}})
    assert old["podTemplate"]["spec"]["volumes"] == [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]


def test_a_pod_operator_keeps_its_own_pod_with_secrets_and_callbacks(reports):
    (task,) = spec(reports["pod_secrets"])["tasks"]
    assert task["onFailure"][0]["airflow"]["callback"] == "failure"
    assert {each["name"]: each["valueFrom"]["secretKeyRef"] for each in task["env"]} == {
        "T": {"name": "kubedag-variables", "key": "api_token"},
        "KEY": {"name": "db", "key": "key"},
    }
    assert task["envFrom"] == [{"secretRef": {"name": "all"}}]
    mount = {"name": "secretvol-0", "mountPath": "/etc/db", "readOnly": True}
    assert task["podTemplate"]["spec"] == {
        "containers": [{"name": "main", "args": ["--key=$(KEY)"], "volumeMounts": [mount]}],
        "volumes": [{"name": "secretvol-0", "secret": {"secretName": "db"}}],
    }


def test_a_pod_operators_other_templates_are_left_to_the_controller(reports):
    (task,) = spec(reports["pod_templated"])["tasks"]
    assert task["podTemplate"] == {
        "metadata": {
            "annotations": {"day": "{{ ds }}", "kubedag.dev/render": "true", "kubedag.dev/image-user": "true"}
        },
        "spec": {
            "containers": [{"name": "main", "resources": {"requests": {"cpu": "{{ var.json.size.cpu }}"}}}],
            "serviceAccountName": "{{ var.value['account'] }}",
        },
    }


def test_a_pod_operator_that_needs_a_second_pod_says_why(reports):
    report = reports["second_pods"]
    assert all("airflow" in task for task in spec(report)["tasks"])
    for cause in ('Variable "db_password"', "uses pre_execute", "its own execute()", "its pod's serviceAccountName"):
        assert any(cause in note and "starts a second one" in note for note in report.notes), cause
    assert any("the events of assets" in note for note in report.notes)


def test_a_start_that_follows_the_clock_becomes_relative(reports):
    assert when(reports["back_from_now"]) == ["0 0 * * *", "interval", 3, True]
    assert "params" not in spec(reports["back_from_now"])
    assert when(reports["back_from_midnight"]) == ["0 0 * * *", "interval", "Asia/Seoul", 1, True]
    assert when(reports["now"]) == ["0 0 * * *", "interval", True, True], "paused, since Airflow never runs it"


def test_a_start_that_follows_the_clock_goes_on_bounding_manual_runs(reports):
    rules = {name: spec(it)["movingStart"] for name, it in reports.items() if "movingStart" in str(it.manifests)}
    assert (
        rules.items()
        >= {
            "back_from_now": "now-3d",
            "back_from_midnight": "midnight-1d",
            "now": "now",
            "all_tasks_move": "midnight+3h",
            "two_zones": "midnightUTC-1d",
        }.items()
    )
    assert "cron2" not in rules


def test_a_start_that_outruns_the_schedule_pauses_the_dag(reports):
    assert spec(reports["outrun"])["paused"]
    assert "Airflow never runs those" in str(reports["outrun"].notes)
    assert "paused" not in spec(reports["two_zones"])


def test_only_a_start_in_default_args_refuses_early_triggers(reports):
    assert spec(reports["outrun"])["refusesEarlyTriggers"]
    assert "refusesEarlyTriggers" not in spec(reports["back_from_now"])


def test_a_task_keeps_only_a_fixed_start_that_is_later_than_its_dags(reports):
    starts = [task.get("startDate") for task in spec(reports["task_dates"])["tasks"]]
    assert starts == [None, "2024-01-09T00:00:00+00:00"]


def test_settings_are_carried_over_or_reported(reports):
    report = reports["settings"]
    assert {"tags": ["a", "b"], "maxActiveRuns": 2, "runTimeout": "1h"}.items() <= spec(report).items()
    first, second = spec(report)["tasks"]
    wanted = {"retries": 2, "retryDelay": "5m", "timeout": "5m", "dependsOnPast": True, "priority": 6}
    assert (wanted | {"retryBackoff": True, "pool": "settings-t"}).items() <= first.items()
    assert report.manifests[0]["spec"] == {"slots": 3}
    assert (second["pool"], second["triggerRule"]) == ("big-db", "always")
    assert 'a Pool named "big-db"' in str(report.notes)
    assert "u: its SLA is not checked" in str(report.notes)


def test_a_pod_override_becomes_the_image_and_the_pod_template(reports):
    (task,) = spec(reports["override"])["tasks"]
    wanted = {"containers": [{"name": "main", "workingDir": "/w"}], "nodeSelector": {"pool": "big"}}
    assert (task["image"], task["podTemplate"]) == ("mine", {"spec": wanted})


def test_no_secret_and_no_placeholder_reaches_a_manifest(reports):
    assert spec(reports["secrets"])["params"] == {"kept": 1}
    assert [task["id"] for task in spec(reports["known_graph"])["tasks"]] == ["a", "b"]
    pod = spec(reports["pod"])["tasks"][0]
    assert pod["container"] == {"args": ["{{ var.value['bucket'] }}"]}
    assert pod["env"][0]["valueFrom"]["secretKeyRef"] == {"name": "kubedag-variables", "key": "api_token"}
    assert "airflow" in spec(reports["pod_secret"])["tasks"][0]
    assert "hush" not in str(reports)
    assert "placeholder" not in str([report.manifests for report in reports.values()]).lower()


def test_what_cannot_work_says_why_and_hides_nothing_else(reports):
    causes = {
        "unclear": "--dialect",
        "secret_id": 'the secret in the Variable "api_token"',
        "unknown_graph": 'reads the Variable "n"',
        "chosen_graph": "its tasks cannot be known yet. The file reads the environment variable STAGE",
        "counted": 'reads the Variable "x"',
        "timetable": "custom timetable Moon",
        "subdag": "TaskGroup",
        "provider": "List apache-airflow-providers-apache-spark in the folder's requirements.txt",
        "old_table": "cannot import name 'SlaMiss' from 'airflow.models': kubedag has no Airflow database",
        "package": "line 5: No module named 'no_such_package'",
        "syntax": "line 8: SyntaxError",
        "hangs": "still loading after 15 s",
        "exits": "ended the process",
        "cycle": "cycle",
        "month": "Give it a fixed start_date",
        "one_task_moves": "Give it a fixed start_date",
    }
    assert {name for name, report in reports.items() if report.errors} == set(causes)
    for name, cause in causes.items():
        assert cause in reports[name].errors[0]
        assert not reports[name].manifests
    assert "it has no tasks" in str(reports["no_tasks"].notes)


def test_an_unclear_file_runs_by_hand_and_is_scheduled_by_the_flag(tmp_path):
    file = write(tmp_path, {"unclear.py": CASES["unclear"]}) / "unclear.py"
    assert spec(compile_paths([file], CompileOptions(scheduling=False))[0])
    plan = kubedag("plan", file, "--dialect", "3", "--now", "2024-05-05T12:00:00Z", "-o", "json").stdout
    assert json.loads(plan)["runs"][0]["logical_date"].startswith("2024-05-05")


def test_the_output_is_the_same_on_another_day_in_another_folder(tmp_path):
    today = kubedag("compile", EXAMPLES)
    write(tmp_path, {"clock/sitecustomize.py": "import time_machine; time_machine.travel(2e9).start()"})
    subprocess.run(["cp", "-r", EXAMPLES, tmp_path / "copy"], check=True)
    assert kubedag("compile", tmp_path / "copy", env={"PYTHONPATH": str(tmp_path / "clock")}).stdout == today.stdout


def test_the_report_names_the_dialect_and_passes_as_strict():
    assert "note: read as Airflow 2" in kubedag("validate", EXAMPLES / "v2_mapping.py", "--strict").stdout


def test_every_old_module_leads_to_one_that_exists(tmp_path):
    script = """
    import importlib, pathlib, sys
    from kubedag.airflow.library.start import start_airflow
    from kubedag.airflow.spellings import MODULES
    start_airflow(pathlib.Path(sys.argv[1]))
    for old, homes in MODULES.items():
        try:
            [importlib.import_module(name) for name in (old, *homes.split())]
        except ModuleNotFoundError as error:
            print(error.name)
    """
    done = subprocess.run([sys.executable, "-c", dedent(script), tmp_path], capture_output=True, text=True, check=True)
    assert {name.rpartition(".")[0] for name in done.stdout.split()} == {"airflow.providers"}, "only whole providers"
