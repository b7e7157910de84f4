"""An Airflow project's requirements.txt, on this machine."""

import base64
import hashlib
import io
import json
import sysconfig
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest

from kubedag.agent import installer, packages
from kubedag.agent.layout import Use
from kubedag.airflow.import_scan import ImportScan
from kubedag.airflow.project_setup import setup_of
from kubedag.airflow.providers import providers_of
from kubedag.airflow.requirements_file import BadFile, read_lists
from kubedag.airflow.working_set import install_working_set
from tests.agent.harness import CONTEXT, Pod, TaskApi, job_of, values
from tests.airflow.support import write
from tests.packages.index import PASSWORD, index_running, wheel

from ..support.tools import kubedag
from .support import run

GROW = """
import leaf
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator
from airflow.providers.garden.spade import Spade

with DAG("grow", schedule_interval=None, on_success_callback=lambda context: print("called back", leaf.VERSION)):
    PythonOperator(task_id=f"leaf-{leaf.VERSION}", python_callable=lambda: leaf.VERSION)
    BashOperator(task_id="command", bash_command="tree")
    Spade(task_id="dig")
"""
COUNT_READERS = """
import glob, os
from airflow.sdk import DAG, task

with DAG("readers"):
    task(task_id="count")(lambda: len(glob.glob(os.environ["SCRATCH"] + "/kubedag-*/home")))()
"""
SPADE = """
from airflow.sdk import BaseOperator
class Spade(BaseOperator):
    def execute(self, context): return "dug"
"""


@pytest.fixture
def index():
    with index_running() as index:
        index.publish("apache-airflow-providers-garden", "2.0", requires=["apache-airflow>=3"],
                      files={"airflow/providers/garden/spade.py": SPADE})  # fmt: skip
        yield index


@pytest.fixture
def env(index, tmp_path):
    return {"XDG_CACHE_HOME": str(tmp_path / "cache"), "UV_DEFAULT_INDEX": index.url}


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project" / "dags").mkdir(parents=True)
    (folder / "grow.py").write_text(GROW)
    text = "# ours\napache-airflow[postgres]==2.7.1\napache-airflow-providers-garden==1.0\n-r more.txt\n-c pins.txt\n"
    (folder.parent / "requirements.txt").write_text(text, "utf-8-sig", newline="\r\n")
    (folder.parent / "more.txt").write_text('tree  # and leaf\npywin32; sys_platform == "win32"\n', "utf-16")
    (folder.parent / "pins.txt").write_text("leaf<2\nSQLAlchemy==1.4.49\n")
    return folder


def test_a_project_compiles_and_runs_with_its_packages_from_a_private_index(project, index, env):
    env["AIRFLOW_CONN_WHEELS"] = index.connection
    done = kubedag("compile", project, "--package-index", "wheels", "-o", "json", env=env)
    defaults = json.loads(done.stdout.splitlines()[-1])["spec"]["defaults"]
    assert defaults["requirements"][:3] == ["apache-airflow[postgres]", "apache-airflow-providers-garden", "tree"]
    assert (defaults["constraints"], defaults["packageIndex"]) == (["leaf<2", "SQLAlchemy"], "wheels")
    assert "do not apply" in done.stderr and PASSWORD[:9] not in done.stdout + done.stderr
    index.is_down = True
    ran = run(project, "--package-index", "wheels", **env)
    assert [ran.result(name) for name in ("leaf-1.0", "command", "dig")] == ["1.0", "tree 1.0", "dug"]
    assert "called back 1.0" in ran.log


def test_no_reader_of_dag_files_waits_through_a_run_whose_files_another_python_has_read(project, index, env, tmp_path):
    (project.parent / "requirements.txt").write_text("leaf\n")
    (project / "grow.py").write_text(COUNT_READERS)
    (scratch := tmp_path / "scratch").mkdir()
    assert run(project, TMPDIR=str(scratch), SCRATCH=str(scratch), **env).result("count") == 0


def dag_file(name, head="", body="pass"):
    return (
        f"{head}\nfrom airflow.sdk import DAG, task\ndef work():\n    {body}\nwith DAG({name!r}):\n    task(work)()\n"
    )


def compiled(folder, env, *options):
    """The requirements of each Dag that compiles, and what was said of the others."""
    done = kubedag("compile", folder, "-o", "json", *options, env=env, check=False)
    dags = [each for each in map(json.loads, done.stdout.splitlines()) if each["kind"] == "Dag"]
    return {dag["metadata"]["name"]: dag["spec"].get("defaults", {}).get("requirements") for dag in dags}, done.stderr


def publish_unbuildable(index, folder, name):
    with tarfile.open(fileobj=(source := io.BytesIO()), mode="w:gz") as archive:
        build = "[build-system]\nrequires = []\nbuild-backend = 'gone'"
        archive.add(write(folder / "source", {"pyproject.toml": build}), name)
    index.wheels[f"{name}.tar.gz"] = source.getvalue()


def publish_ssh(index):
    files = {"airflow/providers/ssh/operators/ssh.py": SPADE.replace("Spade", "SSHOperator")}
    index.publish("apache-airflow-providers-ssh", "1.0", files=files)


def test_a_provider_of_airflows_official_image_is_given_to_the_files_that_import_it(index, env, tmp_path):
    publish_ssh(index)
    files = {
        "new.py": dag_file("new", body="from airflow.providers.ssh.operators import ssh; return ssh.__name__"),
        "old.py": dag_file("old", "import helper"),
        "helper.py": "from airflow.contrib.operators.ssh_operator import SSHOperator",
        "plain.py": dag_file("plain", "from airflow.providers.mysql.hooks.mysql import MySqlHook"),
        "unofficial.py": dag_file("unofficial", "import airflow.providers.garden.spade"),
    }
    folder = write(tmp_path / "dags", files)
    ssh = ["apache-airflow-providers-ssh"]
    assert compiled(folder, env)[0] == {"new": ssh, "old": ssh, "plain": None}
    assert not [path for path in index.requests if "garden" in str(path)]
    assert run(folder / "new.py", **env).result("work") == "airflow.providers.ssh.operators.ssh"
    assert compiled(folder, env, "--no-requirements")[0] == {"new": None, "plain": None}


@pytest.mark.parametrize(
    ("text", "provider"),
    [
        ("from airflow.providers.amazon.aws.transfers.gcs_to_s3 import GCSToS3Operator", "google"),
        ("from airflow.providers.microsoft import azure", "microsoft-azure"),
        ("@task.docker(image='a')\ndef f(): pass", "docker"),
    ],
)
def test_a_provider_is_found_however_a_file_reaches_it(tmp_path, text, provider):
    sources = ImportScan().with_helpers(write(tmp_path, {"a.py": text}) / "a.py", tmp_path)
    assert providers_of(sources) == [f"apache-airflow-providers-{provider}"]


@pytest.mark.parametrize("fault", ["unknown", "unbuildable", "conflict"])
def test_a_requirement_that_cannot_be_installed_stops_only_the_files_that_may_need_it(index, env, tmp_path, fault):
    if fault == "unbuildable":
        publish_unbuildable(index, tmp_path, "antique_core-1.0")
    elif fault == "conflict":
        index.publish("pydantic", "1.0")
        index.publish("antique-core", "1.0", requires=["pydantic<2"])
    files = {
        "requirements.txt": "antique-core\nleaf\n",
        "free.py": dag_file("free", "'Not antique.'\nimport leaf, json, helper  # nor antique"),
        "helper.py": "",
        "late.py": dag_file("late", body="import relic"),
        "command.py": dag_file("command", body="return 'antique run; echo done'"),
        "script.py": dag_file("script", body="return 'python jobs/job.py'"),
        "jobs/job.py": "import relic",
    }
    dags, said = compiled(folder := write(tmp_path / "dags", files), env)
    assert dags == {"free": ["leaf"]}
    assert said.count("but antique-core cannot be installed") == 3
    index.publish("antique-core", "2.0")
    assert compiled(folder, env)[0].keys() == {"free", "late", "command", "script"}


def test_a_project_gets_the_packages_and_modules_that_its_containers_had(index, env, tmp_path):
    compose = """
    services:
      airflow:
        build: ./docker
        environment: {_PIP_ADDITIONAL_REQUIREMENTS: "${EXTRA:-leaf==1.0}", PYTHONPATH: /opt/airflow/code}
        volumes: [./airflow/dags:/opt/airflow/dags, ./src:/opt/airflow/code]
    """
    body = "return subprocess.check_output(['python', '-c', 'import shop; print(shop.VERSION)'], text=True)"
    files = {"compose.yaml": compose, "docker/Dockerfile": "FROM apache/airflow:3.0.1\nRUN pip install leaf==2.0"}
    files |= {"requirements.txt": "tree\nnot a package", "src/shop.py": "from leaf import VERSION"}
    folder = write(
        tmp_path, files | {"airflow/dags/a.py": dag_file("a", "import shop, subprocess; subprocess.run('tree')", body)}
    )
    dags, said = compiled(folder / "airflow/dags", env)
    assert dags == {"a": ["tree", "leaf", "leaf==1.0"]} and "requirements.txt:2" in said
    assert run(folder / "airflow/dags", **env).result("work") == "1.0\n"


def test_an_index_that_is_down_is_no_fault_of_a_requirement(project, index, env):
    index.is_down = True
    dags, said = compiled(project, env | {"UV_HTTP_RETRIES": "0"})
    assert not dags and "requirements.txt cannot be installed" in said


@pytest.mark.parametrize("fault", ["unbuildable", "conflict"])
def test_no_file_gets_another_version_of_a_package_that_it_uses(index, env, tmp_path, fault):
    if fault == "unbuildable":
        publish_unbuildable(index, tmp_path, "antique-1.0")
    else:  # by a chain so long that uv's message is shown only in part
        index.publish("pydantic", "1.0")
        for step in range(60):
            index.publish(f"link{step}", "1.0", requires=[f"link{step + 1}" if step < 59 else "pydantic<2"])
        index.publish("antique", "1.0", requires=["link0"])
    index.publish("antique", "2.0", files={"relic/__init__.py": ""})
    index.publish("museum", "1.0", requires=["antique"])
    files = {
        "requirements.txt": "apache-airflow==2.7.1\nantique==1.0\nleaf==1.0\nmuseum\n",
        "free.py": dag_file("free", "import leaf"),
        "direct.py": dag_file("direct", body="import relic"),
        "indirect.py": dag_file("indirect", "import museum"),
    }
    dags, said = compiled(folder := write(tmp_path / "dags", files), env)
    assert dags == {"free": ["antique", "leaf==1.0", "museum"]}
    assert said.count("If antique==2.0 will do") == 2
    write(folder, {"requirements.txt": "antique\nleaf==1.0\nmuseum\n"})
    assert compiled(folder, env)[0].keys() == {"free", "direct", "indirect"}


def test_a_version_that_stops_airflow_from_loading_stops_only_the_files_that_use_it(index, env, tmp_path):
    points = "[apache_airflow_provider]\nprovider_info = relic:info"
    index.publish("relic", "1.0", files={"relic/__init__.py": "from airflow.gone import a"}, entry_points=points)
    index.publish("relic", "2.0", files={"relic/__init__.py": ""})
    files = {"requirements.txt": "relic==1.0\n", "free.py": dag_file("free"), "a.py": dag_file("a", "import relic")}
    dags, said = compiled(write(tmp_path / "dags", files), env)
    assert dags == {"free": ["relic"]}
    assert "If relic==2.0 will do" in said and "With relic, Airflow cannot be loaded: ModuleNotFoundError" in said


def test_a_pin_of_what_another_airflow_depended_on_goes_with_that_airflow(index, env, tmp_path):
    index.publish("pydantic", "2.0")
    files = {"requirements.txt": "apache-airflow==3.0.1\npydantic==2.0\n", "a.py": dag_file("a", "import pydantic")}
    folder = write(tmp_path / "dags", files)
    assert compiled(folder, env)[0] == {"a": ["pydantic"]}
    write(folder, {"requirements.txt": "pydantic==2.0\n"})
    assert compiled(folder, env)[0] == {}
    write(tmp_path, {"Dockerfile": "FROM apache/airflow:3.0.1"})
    assert compiled(folder, env)[0] == {"a": ["pydantic"]}


@pytest.mark.parametrize("airflow", ["2.7.1", "3.0.1"])
def test_a_file_is_refused_if_a_library_that_it_imports_would_get_another_major_version(index, env, tmp_path, airflow):
    index.publish("pydantic", "1.0")
    pin = "pydantic<2" if airflow < "3" else "pydantic==1.0"
    others = "SQLAlchemy==1.4.49\nattrs==21.1\nrequests==2.1\n" * (airflow < "3")
    files = {"requirements.txt": f"apache-airflow=={airflow}\n{pin}\n{others}"}
    files |= {
        "a.py": dag_file("a", "from pydantic import BaseModel"),
        "b.py": dag_file("b", "import sqlalchemy, attrs, requests"),
    }
    dags, said = compiled(write(tmp_path / "dags", files), env)
    assert dags.keys() == {"b"}
    assert f"{pin} cannot be kept. If pydantic=={version('pydantic')} will do" in said


def test_a_provider_is_not_held_back_for_a_library_that_is_listed_before_it(index, tmp_path):
    index.publish("apache-airflow-providers-garden", "3.0", requires=["leaf<2"])
    wanted = {"requirements": ["leaf", "apache-airflow-providers-garden"], "constraints": [], "airflow": True}
    installer.install(wanted, tmp_path / "new", {"UV_DEFAULT_INDEX": index.url})
    assert (tmp_path / "new" / installer.LOCK).read_text().split() == [
        "apache-airflow-providers-garden==3.0",
        "leaf==1.0",
    ]


def publish_dialect(index):
    index.publish("setuptools", "80.0", files={"pkg_resources/__init__.py": ""})
    for number, needs, more in (("1.0", "SQLAlchemy<2", "import pkg_resources"), ("2.0", "SQLAlchemy>=2", "")):
        text = f"{more}\nimport sqlalchemy\nVERSIONS = [{number!r}, sqlalchemy.__version__[0]]"
        index.publish("dialect", number, requires=[needs], files={"dialect/__init__.py": text})


def test_each_file_gets_the_packages_that_fit_its_sqlalchemy(index, env, tmp_path):
    publish_dialect(index)
    publish_ssh(index)
    body = "import dialect; return dialect.VERSIONS"
    files = {"requirements.txt": "dialect\n", "new.py": dag_file("new", body=body)}
    files |= {"old.py": dag_file("old", "# kubedag: dialect=2\nimport airflow.providers.ssh.operators.ssh", body)}
    dags, said = compiled(folder := write(tmp_path / "dags", files), env)
    assert dags["new"] == ["dialect"] and dags["old"][-1] == "sqlalchemy==1.4.54  # for Airflow 2", said
    assert [run(folder / name, **env).result("work") for name in ("old.py", "new.py")] == [["1.0", "1"], ["2.0", "2"]]


def test_an_old_file_keeps_a_pin_that_needs_sqlalchemy_1_unless_another_needs_2(index, env, tmp_path):
    publish_dialect(index)
    index.publish("sqlalchemy", "1.4.54")
    index.publish("models", "1.0", requires=["sqlalchemy>=2"])
    files = {"requirements.txt": "dialect==1.0\n", "a.py": dag_file("a", "# kubedag: dialect=2\nimport dialect")}
    dags, said = compiled(folder := write(tmp_path / "dags", files), env)
    assert dags == {"a": ["dialect==1.0", "sqlalchemy==1.4.54  # for Airflow 2", "setuptools<81"]}, said
    dags, said = compiled(write(folder, {"requirements.txt": "dialect==1.0\nmodels==1.0\n"}), env)
    assert not dags and "dialect==1.0 cannot be installed" in said


def publish_compiled(index, name, version, fits_image, **contents):
    file, data = wheel(name, version, **contents)
    python = f"cp{sysconfig.get_python_version().replace('.', '')}"
    tags = [f"{python}-{python}-{sysconfig.get_platform().replace('-', '_').replace('.', '_')}"]
    for tag in tags + ["cp312-cp312-manylinux_2_17_x86_64"] * fits_image:
        index.wheels[file.replace("py3-none-any", tag)] = data


def test_a_pin_with_no_wheel_for_the_image_moves_and_stops_the_files_that_would_get_another_major_version(
    index, env, tmp_path
):
    for name, later in (("near", "1.2.0"), ("far", "2.0.0")):
        for each in ("1.0.0", later, "3.0.0"):
            publish_compiled(index, name, each, fits_image=each != "1.0.0")
    files = {"requirements.txt": "near==1.0.0\nfar<2\n", "a.py": dag_file("a", "import near")}
    dags, said = compiled(write(tmp_path / "dags", files | {"b.py": dag_file("b", "import far")}), env)
    assert dags == {"a": ["near~=1.2.0", "far~=2.0.0"]}
    assert "becomes near==1.2.0" in said and "If far==2.0.0 will do" in said


def test_old_packages_get_what_they_took_for_granted_and_a_build_that_fails_is_avoided(index, tmp_path):
    index.publish("numpy", "1.26.4")
    index.publish("setuptools", "80.0", files={"pkg_resources/__init__.py": ""})
    files = {"old/__init__.py": "import pkg_resources", "old/fast.so": "numpy.core._multiarray_umath _ARRAY_API"}
    index.publish("old", "1.0", requires=["numpy", "pyarrow"], files=files)
    index.publish("pyarrow", "25.0")
    index.publish("pyarrow", "26.0")
    index.publish("tool", "1.0")
    index.publish("tool", "2.0", requires=["parser"])
    publish_unbuildable(index, tmp_path, "parser-1.0")
    wanted = {"requirements": ["old==1.0", "tool>=1"], "constraints": [], "airflow": True}
    found = install_working_set(wanted, tmp_path / "new", {"UV_DEFAULT_INDEX": index.url}, is_for_our_image=True)
    assert not found.unmet
    assert found.wanted["requirements"][2:] == ["--only-binary parser", "numpy<2", "setuptools<81", "pyarrow<26"]


def test_a_package_with_an_address_is_never_taken_from_the_index_instead(index, env, tmp_path):
    publish_unbuildable(index, tmp_path, "leaf-0.1")
    listing = f"apache-airflow==2.7.1\nleaf @ http://{index.address}/files/leaf-0.1.tar.gz\n"
    dags, said = compiled(write(tmp_path / "dags", {"requirements.txt": listing, "a.py": dag_file("a")}), env)
    assert dags == {"a": None} and "is left out" in said


def test_a_dagsource_compiles_with_the_packages(project, index, tmp_path):
    stored = []
    with TaskApi() as api:
        api.methods["code_put"] = lambda data: {"result": stored.append(data) or hashlib.sha256(b"").hexdigest()}
        (pod := Pod(tmp_path, api)).secret("connections", "wheels", index.connection)
        spec = {"variables": "/nowhere", "folder": str(project), "packageIndex": "wheels"}
        outcome = pod.run(job_of("sync", spec, connections=["wheels"], context=CONTEXT | {"namespace": "team"}))
        pod.close()
        api.shutdown()
    assert outcome.verdict == "success", pod.log
    [dag] = json.loads(base64.b64decode(stored[-1]))["resources"]
    assert dag["spec"]["defaults"]["packageIndex"] == "wheels" and "leaf-1.0" in str(dag["spec"]["tasks"])


SQLITE = "apache-airflow-providers-sqlite"
PROBE = """
from airflow.sdk import BaseOperator
class Probe(BaseOperator):
    def execute(self, context):
        import leaf
        from airflow.providers.sqlite import __version__
        from kubedag.airflow.library import early
        return [leaf.VERSION, __version__, early.is_loaded()]
"""


@pytest.mark.parametrize("newer_provider", [False, True])
def test_a_pod_that_has_loaded_airflow_starts_over_only_if_the_packages_change_that(index, tmp_path, newer_provider):
    files = {"airflow/providers/sqlite/__init__.py": "__version__ = '99'"}
    files["airflow/providers/sqlite/info.py"] = (
        f"def get(): return {{'package-name': {SQLITE!r}, 'name': '', 'description': ''}}"
    )
    points = "[apache_airflow_provider]\nprovider_info = airflow.providers.sqlite.info:get"
    index.publish(SQLITE, "99", files=files, entry_points=points)
    index.publish("probe", "1.0", files={"probe.py": PROBE})
    requirements = ["leaf", "probe", *[f"{SQLITE}>=99"] * newer_provider]
    with TaskApi() as api:
        pod = Pod(tmp_path, api)
        wanted = {"requirements": requirements, "constraints": [], "airflow": True}
        installer.install(wanted, Path(pod.folder, "packages", "a" * 16), {"UV_DEFAULT_INDEX": index.url})
        api.answer("packages_get", "a" * 64)
        context = CONTEXT | {
            "namespace": "team",
            **dict.fromkeys(["run_started_at", "task_started_at"], CONTEXT["run_after"]),
        }
        job = job_of("operator", {"class": "probe.Probe", "args": {}}, packages={}, context=context)
        outcome = pod.run(job, use=Use.EARLY)
        pod.close()
        api.shutdown()
    assert api.calls[0]["params"] == {"platform": packages.platform()}
    provider = "99" if newer_provider else version(SQLITE)
    assert values(outcome).get("return_value") == ["2.0", provider, not newer_provider], pod.log


@pytest.mark.parametrize(
    ("text", "requirements", "note"),
    [
        ("a==1 \\\n  --hash=sha256:0 \\\n  --hash=sha256:1\n  # via b", ["a==1 --hash=sha256:0 --hash=sha256:1"], ""),
        ("-e git+https://example.com/a.git#egg=a\n-e .\n", ["git+https://example.com/a.git#egg=a"], "-e . is left out"),
        ("a @ file:///tmp/build/a\nwheels/b-1-py3-none-any.whl\nc", ["c"], "is left out"),
        ("-i https://example.com\n-r requirements.txt\na\na", ["-i https://example.com", "a"], ""),
        ("Apache_Airflow >= 2.5, <3\napache-airflow-providers-x[y]==1 ; os_name=='posix'\npandas==1.5",
         ["apache-airflow-providers-x[y]; os_name=='posix'", "pandas==1.5"], "do not apply"),
        ("apache-airflow==3.0.1\napache-airflow-providers-x==1", ["apache-airflow-providers-x==1"], "do not apply"),
        ('--constraint "https://example.com/apache/airflow/constraints-2.7.2/constraints-3.11.txt"\njinja2==2.1',
         ["jinja2"], "constraints are left out"),
    ],
)  # fmt: skip
def test_a_file_is_read_as_people_write_it(tmp_path, text, requirements, note):
    (tmp_path / "requirements.txt").write_text(text)
    found = read_lists(setup_of(tmp_path, None, Path.is_file), has_old_dags=False)
    assert found.requirements == requirements and note in " ".join(found.notes) and bool(note) == bool(found.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\n-r gone.txt", "txt:2: there is no file gone.txt"), ("-i https://a:b@example.com", "txt:1: has a password")],
)
def test_a_bad_line_is_named(tmp_path, text, message):
    (tmp_path / "requirements.txt").write_text(text)
    with pytest.raises(BadFile, match=message):
        read_lists(setup_of(tmp_path, None, Path.is_file), has_old_dags=False)


def test_a_large_file_beside_the_dags_stops_only_the_file_that_reads_it(env, tmp_path):
    folder = write(tmp_path / "dags", {"free.py": dag_file("free"), "a.py": dag_file("a", body="open('dump.csv')")})
    with (folder / "dump.csv").open("wb") as file:
        file.truncate(2**30)
    dags, said = compiled(folder, env)
    assert dags == {"free": None}
    assert "a.py: error: its code names more files" in said and "are left out: dump.csv (1024.0 MiB)" in said


def test_a_dag_file_behind_a_link_compiles_if_it_ships_and_is_refused_if_not(env, tmp_path):
    files = {"team/a.py": dag_file("a", "open(__file__.replace('a.py', 'q.sql'))"), "team/q.sql": ""}
    root = write(tmp_path / "project", files | {"dags/b.py": dag_file("b")})
    (root / "dags/team").symlink_to("../team")
    assert compiled(root, env)[0].keys() == {"a", "b"}
    dags, said = compiled(root / "dags", env)
    assert dags.keys() == {"b"} and "tasks in pods would lack this file" in said
