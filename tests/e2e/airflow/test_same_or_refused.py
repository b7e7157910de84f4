"""A file behaves as in Airflow, or it is refused. What an unknown value may have decided starts paused."""

import pytest

from kubedag.airflow.compiler import compile_paths
from kubedag.airflow.options import CompileOptions
from tests.airflow.support import write

from .test_compile import NEW, OLD, POD, TASK, case, spec

HEAD = f"""{OLD}import json, logging, re, shutil, tempfile, dataclasses
from pathlib import Path
from airflow.decorators import task
from airflow.hooks.base import BaseHook
import helper
BIG, KEY = {{'prod': 1}}, 'n'
"""
HELPER = """
def is_big(value): return len(value) > 99
def command(value, *, flag='-v'): return 'run %s %s' % (flag, value)
def save(): open('/data/out/a.csv', 'w')
def purge():
    from airflow import settings
    settings.Session()
def count():
    from airflow.settings import Session as Open
    Open()
def create_session():
    "Unlike dag.run, it makes no DagRun(...)."
"""
N = "Variable.get(KEY)"
# No sample of values would find most of these.
DECIDING = {
    "in_range": f"if 5 < int({N}) < 10: pass",
    "pattern": f"if re.match('prod-[0-9]+', f'{{{N}}}-1'): pass",
    "two": f"x = {N} == 'a' and Variable.get('m') == 'b'",
    "in_json": "x = Variable.get('n', deserialize_json=True)['size'] >= 100",
    "missing_key": f"x = json.loads({N}).get('a') is None",
    "truth": f"x = {N} or 'a'",
    "arithmetic": f"Bash(task_id='u', bash_command='true', retries=int({N}) // 10)",
    "lookup": f"x = BIG.get({N})",
    "index": f"x = [1, 2, 3][{N}.count('prod')]",
    "in_helper": f"helper.is_big('a' + {N})",
    "in_library": f"x = any(each for each in [{N}])",
    "path": f"x = (Path({N}) / 'a').exists()",
    "by_library": "os.sys.path.append('site-packages'); import settings_of_ours",
    "caught": f"try: open({N})\n    except OSError: pass",
    "checked_if_set": f"try: {N}.pop('version')\n    except KeyError: pass",
    "matched": f"match {N}:\n        case 'prod': pass",
    "loop": f"for each in re.findall('.+', {N}): pass",
    "connection": "x = BaseHook.get_connection('db').conn_type == 'mysql'",
    "setting": f"DAG('setting_too', catchup={N}, schedule=None)",
    "default": "x = Variable.get('n', default_var='dev') == 'prod'",
    "default_setting": "Bash(task_id='u', bash_command='true', pool=Variable.get('n', 'small'))",
}
CARRYING = {
    "text": f"Bash(task_id='u', bash_command=f'a {{{N}.upper()}}' + os.path.join({N}, 'b') + '{{}}'.format({N}))",
    "number": f"Bash(task_id='u', bash_command=f\"head -{{int({N})}}\")",
    "helped": f"Bash(task_id='u', bash_command=helper.command({N}, flag={N}))",
    "evaluated": f"Bash(task_id='u', bash_command=eval({N})['command'])",
    "held": f"for name, value in {{'u': {N}}}.items(): Bash(task_id=name, **dict(bash_command=value, email=[value]))",
    "logged": f"print({N}); logging.info({N}); words = ['a']; words.append({N}); ' '.join(words)",
    "taskflow": f"task(lambda value: value, task_id='u')(Path({N}) / 'a')",
    "host": "Bash(task_id='u', bash_command='ping ' + BaseHook.get_connection('db').host)",
    "folder_digest": "Path('.gitkeep').read_bytes()",
    "hosts": "Bash(task_id='u', bash_command='ping ' + BaseHook.get_connections('db')[0].host)",
    "cache": "try: Variable.get('cosmos_cache__a').pop('v')\n    except KeyError: Variable.set('cosmos_cache__a', 1)",
    "unused_default": "Bash(task_id='u', bash_command=Variable.get('n', default_var='true'))",
}


def bash(settings):
    return f"Bash(task_id='u', bash_command='true', {settings})"


def python(body):
    return f"@task\n    def u(): {body}\n    u()"


DAILY = "schedule='@daily', start_date=START, catchup=False"
REFUSED = {
    "user": (case("", bash("run_as_user='etl'")), "run_as_user"),
    "executor": (case("", bash("executor_config={'KubernetesExecutor': {'image': 'i'}}")), "pod_override"),
    "limits": (case("", bash("pool='db', max_active_tis_per_dag=1")), "Drop one"),
    "run_types": (case("allowed_run_types=['manual']", head=NEW), "allowed_run_types"),
    "rules": (
        case("params={'n': Param('a', pattern='(?=a)')}", "Pod(task_id='t', image='i')", NEW + POD),
        "breaks a Param's rules",
    ),
    "who": (case("", "Bash(task_id='u', bash_command='{{ dag_run.triggering_user_name }}')", NEW), "who started"),
    "changed_type": (case("", python("return BIG['task'].on_retry_callback"), HEAD), "not Airflow 2's"),
    "changed_text": (case("", "Bash(task_id='u', bash_command='{{ task.weight_rule }}')"), "not Airflow 2's"),
    "identity": (case("", bash("delegate_to='ann'")), "no longer takes `delegate_to`"),
    "database": (case("", python("helper.purge()"), HEAD), "u: helper.py, line 7 (settings.Session)"),
    "renamed": (case("", python("helper.count()"), HEAD), "u: helper.py, line 10 (Open)"),
    "dated": (case("", "Bash(task_id=f't{date.today()}', bash_command='true')"), "would differ on another day"),
    "hidden_file": (case(body=f"open('.env').read(); {TASK}"), ".env when it is imported"),
    "as_code": (case(body=f"eval(f'[{{{N}}}]')", head=HEAD), 'not known here as code. The file reads the Variable "n"'),
    "in_error": (case(body=f"raise ValueError({N})", head=HEAD), 'ValueError: <the Variable "n">'),
    "no_dag": (f"from airflow import DAG\n{HEAD}if {N} == 'prod': DAG('d')", "may with the real values"),
}
# The task, and the folders that the volume must back beside its own and /tmp.
FILES = {
    "in_tmp": ("Bash(task_id='u', bash_command='wc /tmp/a.csv')", []),
    "by_helper": (python("helper.save()"), ["/data"]),
    "old_home": (python("Path('/opt/airflow/out/day/a.txt').write_text('a')"), ["/opt/airflow/out"]),
    "other_home": ("Bash(task_id='u', bash_command='date > /home/ann/a.txt')", ["/home/ann"]),
    "among_code": ("Bash(task_id='u', bash_command='date > /opt/airflow/dags/out/a.csv')", []),
    "relative": (python("open('a', 'w')"), []),
    "temporary": (python("return tempfile.mkdtemp()"), []),
}
NO_FILES = {
    "program": "Bash(task_id='u', bash_command='/opt/tool/bin/run /etc/tool.conf > /dev/null 2>&1')",
    "in_image": python("open('/opt/models/a.pkl', 'rb')"),
    "url": python("return 'https://example.com/data/a.csv'"),
    "passing": python("open(tempfile.NamedTemporaryFile().name, 'w')"),
    "opted_out": python("helper.save()") + "\n# kubedag: workspace=none",
}
NO_DATABASE = {
    "own_session": python("helper.create_session()"),
    "settings_of_variable": python("BIG.update(Variable.get('n', deserialize_json=True))"),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    bodies = DECIDING | CARRYING | NO_FILES | NO_DATABASE | {name: body for name, (body, _) in FILES.items()}
    files = {name: case(body=f"{TASK}\n    {body}", head=HEAD) for name, body in bodies.items()}
    files |= {f"refused_{name}": text for name, (text, _) in REFUSED.items()} | {"helper": HELPER}
    files["site-packages/settings_of_ours"] = f"{OLD}IS_BIG = Variable.get('n') == 'prod'"
    hidden = {".env": "", ".gitkeep": ""}
    folder = write(tmp_path_factory.mktemp("dags"), {f"{name}.py": text for name, text in files.items()} | hidden)
    return {report.path.stem: report for report in compile_paths([folder], CompileOptions(dialect=2, time_limit=120))}


@pytest.mark.parametrize("name", DECIDING)
def test_a_placeholder_that_may_have_decided_anything_pauses_the_dag(reports, name):
    assert spec(reports[name])["paused"]
    (why,) = {note.partition(": ")[2] for note in reports[name].notes if "compiled paused" in note}
    assert ('the Connection "db"' if name == "connection" else 'the Variable "n"') in why
    places = {"default_setting": "default", "in_helper": "helper.py:2", "by_library": "settings_of_ours"}
    assert places.get(name, f"{name}.py:") in why


@pytest.mark.parametrize("name", CARRYING)
def test_a_placeholder_that_is_only_carried_to_a_task_pauses_nothing(reports, name):
    assert "paused" not in spec(reports[name]), reports[name].notes


def test_a_default_is_the_real_value_once_the_variables_are_given(tmp_path):
    write(tmp_path, {"a.py": case(body=DECIDING["default_setting"])})
    (report,) = compile_paths([tmp_path], CompileOptions(has_all_variables=True))
    assert "paused" not in spec(report)


@pytest.mark.parametrize("name", REFUSED)
def test_what_would_give_another_result_is_refused(reports, name):
    report = reports[f"refused_{name}"]
    assert REFUSED[name][1] in " ".join(report.errors)
    assert not report.manifests


def test_the_rules_of_params_become_the_schema(tmp_path):
    params = {
        "rules": "{'n': Param(1, type='integer', maximum=5, description='How many', section='More'), 'plain': 2,"
        " 'day': Param(type='string', format='date'), 'note': Param(None, type=['null', 'string']),"
        " 'word': Param('가', pattern=r'^\\w+$')}",
        "unlike": "{'a': Param('ab', pattern='^[a-z]{,3}$'), 'b': Param({}, unevaluatedProperties=False)}",
        "clock": "{'day': Param(str(date.today()), enum=[str(date.today())])}",
        "variable": "{'site': Param('a', enum=['a', Variable.get('site', 'b')])}",
    }
    files = {f"{name}.py": case(f"params={text}", TASK, NEW) for name, text in params.items()}
    files["pod.py"] = case("params={'n': Param(1, maximum=5)}", "Pod(task_id='t', image='i')", NEW + POD)
    found = {
        report.path.stem: spec(report)
        for report in compile_paths([write(tmp_path, files)], CompileOptions(time_limit=120))
    }
    assert {name: each.get("paramsSchema") for name, each in found.items()} == {
        "rules": {
            "type": "object",
            "properties": {
                "n": {"type": "integer", "maximum": 5, "description": "How many"},
                "day": {"type": "string", "format": "date"},
                "note": {"type": ["null", "string"]},
            },
            "required": ["day"],
        },
        "pod": {"type": "object", "properties": {"n": {"maximum": 5}}},
        "unlike": None,
        "clock": None,
        "variable": None,
    }
    assert not found["clock"].get("paused")


@pytest.mark.parametrize("name", NO_DATABASE)
def test_what_only_reads_like_a_use_of_airflows_database_is_not_refused(reports, name):
    assert reports[name].manifests and not reports[name].errors


@pytest.mark.parametrize("name", FILES)
def test_tasks_that_use_local_files_get_a_volume_that_lasts(reports, name):
    workspace = spec(reports[name])["workspace"]
    assert (workspace["claim"], workspace["paths"]) == ("airflow-files", ["/airflow-dags", *FILES[name][1], "/tmp"])


@pytest.mark.parametrize("name", NO_FILES)
def test_other_tasks_get_no_volume(reports, name):
    assert "workspace" not in spec(reports[name])
