from pathlib import Path

import pytest

from kubedag.airflow.findings import withheld
from kubedag.airflow.folder import CodeFolder
from kubedag.airflow.import_scan import ImportScan
from kubedag.airflow.project_setup import setup_of
from kubedag.airflow.requirements_file import BadFile, read_lists
from kubedag.airflow.source_listing import Listing

from .support import write

FROM = "FROM apache/airflow:2.7.1\n"
MOUNT = "volumes: [./etl/dags:/opt/airflow/dags, ./src:/opt/airflow/src, ./lib:/opt/airflow/plugins]"
EXTRA = "environment: {_PIP_ADDITIONAL_REQUIREMENTS: '${EXTRA:-}'}"


def compose(*fields):
    return f"x: &x {{{', '.join(fields)}}}\nservices: {{airflow: {{<<: *x}}, web: {{command: pip install flask}}}}"


def setup(tmp_path, files):
    root = write(tmp_path / "repository", {".git/HEAD": "", "etl/dags/a.py": ""} | files)
    return setup_of(root / "etl/dags", root / "etl/dags", Path.is_file), root


@pytest.mark.parametrize(
    ("files", "lists"),
    [
        ({"requirements.txt": ""}, ["requirements.txt"]),
        ({"../requirements.txt": ""}, []),
        ({"requirements.txt": "", "etl/requirements/requirements.txt": ""}, ["etl/requirements/requirements.txt"]),
        ({"Dockerfile": "FROM python AS airflow\nRUN pip install flask"}, []),
        ({"Dockerfile": FROM + "RUN python -m venv dbt_env && dbt_env/bin/pip install dbt"}, []),
        ({"Dockerfile": FROM + "RUN pip install -i https://example.com ours"}, []),
        ({"docker/Dockerfile": FROM + 'ARG V=1\nRUN pip install -U pip && \\\n pip3 install --timeout 9 "a>=$V" b==$B'},
         ["a>=1"]),
        ({"Dockerfile": FROM + "COPY etl/x.txt /r.txt\nRUN pip install -r /r.txt", "etl/x.txt": "",
          "requirements.txt": ""}, ["etl/x.txt"]),
        ({"compose.yaml": compose(MOUNT, EXTRA), ".env": "EXTRA=a>=1 b"}, ["a>=1\nb"]),
        ({"compose.yaml": compose("volumes: [./other/dags:/opt/airflow/dags]", EXTRA), ".env": "EXTRA=a"}, []),
        ({"compose.yaml": compose(MOUNT, "command: bash -c 'pip install a && airflow standalone'")}, ["a"]),
        ({"compose.yaml": "services: [", "etl/Dockerfile": FROM + "RUN pip install 'a"}, []),
        ({"Dockerfile": FROM + 'ARG MORE=""\nRUN pip install a ${MORE} $(cat list.in) `cat b`'}, ["a"]),
        ({"Dockerfile": FROM + 'ARG SOME="a b"\nENV ALL=$SOME\nRUN pip install $ALL'}, ["a\nb"]),
        ({"Dockerfile": FROM + 'RUN ["pip", "install", "a"]\nRUN <<EOF\nset -e\npip install b\nEOF'}, ["a", "b"]),
        ({"Dockerfile": FROM + "RUN echo pip install a && pip install --exists-action w b # pip install c"}, ["b"]),
        ({"Dockerfile": FROM + "RUN pip install a && /dbt/bin/pip install b; . /dbt/bin/activate; pip install c"},
         ["a"]),
        ({"Dockerfile": FROM + "RUN pip install -t /x a; /usr/bin/pip install -rx.txt", "x.txt": ""}, ["x.txt"]),
        ({"Dockerfile": FROM + "ENV PIP_EXTRA_INDEX_URL=https://example.com\nRUN pip install ours"}, []),
        ({"Dockerfile": FROM + "COPY pip.conf /etc/\nRUN pip install -r requirements.txt", "requirements.txt": ""}, []),
        ({"Dockerfile": FROM + "RUN uv pip install --index https://example.com ours"}, []),
        ({"Dockerfile": f"FROM python AS docs\nRUN pip install a\nFROM python AS built\nRUN pip install b\n{FROM}"
                        "COPY --from=built /a /a\nRUN pip install c\nFROM python\nRUN pip install d"}, ["b", "c"]),
        ({"compose.yaml": compose(MOUNT, "build: {context: ., target: live, args: {V: 2}}"),
          "Dockerfile": "FROM a AS live\nARG V=1\nRUN pip install a==$V\nFROM live\nRUN pip install a==3"}, ["a==2"]),
        ({"compose.yaml": compose(MOUNT, 'command: "# it\'s needed\\npip install a"')}, ["a"]),
        ({"compose.yaml": compose(MOUNT, "ports: !reset []", "command: !override pip install a")}, ["a"]),
        ({"compose.yaml": compose(MOUNT, "command: !override [bash, -c, pip install a]")}, ["a"]),
        ({"compose.yaml": compose(MOUNT, "command: !reset pip install a")}, []),
        ({"compose.yaml": compose(MOUNT, "command: pip install a") + "\t# a tab\n---\n"}, ["a"]),
        ({"compose.yaml": compose(MOUNT, "command: pip install a", "labels: {built: 2024-13-01, sign: =}")}, ["a"]),
        ({"Dockerfile": FROM + "RUN pip install a # don't pin\nRUN pip --timeout 9 install 'b#c'"}, ["a", "b#c"]),
        ({"Dockerfile": FROM + "RUN . dbt/bin/activate && pip install a && deactivate && pip install b"}, ["b"]),
        ({"Dockerfile": FROM + "RUN uv pip install --python /dbt a && uv pip install --python python3 b"}, ["b"]),
        ({"Dockerfile": FROM + "RUN pip install -e git+https://example.com/a apache-airflow[b]==${AIRFLOW_VERSION}"},
         ["git+https://example.com/a\napache-airflow[b]"]),
        ({"compose.yaml": compose(MOUNT, "command: [pip, install, 'a>=1']")}, ["a>=1"]),
        ({"compose.yaml": compose(MOUNT, "env_file: [{path: ./a}]"), "a": "_PIP_ADDITIONAL_REQUIREMENTS=b"}, ["b"]),
        ({"compose.yaml": compose(MOUNT, "build: '${WHERE:-./own}'"), "own/Dockerfile": "FROM a\nRUN pip install b"},
         ["b"]),
        ({"compose.yaml": compose(MOUNT, EXTRA, "env_file: a"), ".env": "EXTRA=b", "a": "PIP_INDEX_URL=http://c"}, []),
        ({"compose.yaml": compose(MOUNT, 'command: [-c, "# more\\npip install a"]')}, ["a"]),
        ({"Dockerfile": FROM + "RUN pip install -e ours"}, ["./ours"]),
        ({"Dockerfile": FROM + "ENV _PIP_ADDITIONAL_REQUIREMENTS=git+https://example.com/a"},
         ["git+https://example.com/a"]),
    ],
)  # fmt: skip
def test_packages_come_from_where_the_project_gave_them_to_airflow(tmp_path, files, lists):
    found, root = setup(tmp_path, files)
    assert [each.text or str(each.file.relative_to(root)) for each in found.lists] == lists


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        ({"compose.yaml": compose(MOUNT, "environment: ['PYTHONPATH=$PYTHONPATH:/opt/airflow/src']")}, ["src", "lib"]),
        ({"compose.yaml": compose(MOUNT, "environment: {PYTHONPATH: /opt/airflow}")}, ["etl", ".", "lib"]),
        ({"Dockerfile": FROM + 'WORKDIR /app\nCOPY . .\nENV PYTHONPATH "${PYTHONPATH}:/app/src"'}, ["src"]),
        ({"compose.yaml": compose("volumes: [{type: bind, source: etl, target: /a}]", "environment: [PYTHONPATH=/a/b]"),
          "Dockerfile": FROM + "ENV PYTHONPATH=/a/overridden"}, ["etl/b", "etl/overridden"]),
    ],
)  # fmt: skip
def test_a_containers_python_path_leads_to_the_projects_folders(tmp_path, files, folders):
    found, root = setup(tmp_path, files)
    assert found.import_folders == tuple(map(root.joinpath, folders))


@pytest.mark.parametrize(
    "arguments", ["-r https://me:$KEY@example.com/r.txt", "https://example.com/a.whl?sig=$KEY", "git+ssh://$KEY@a/b"]
)
def test_a_dockerfiles_token_is_not_listed_reported_or_shipped(tmp_path, arguments):
    text = f"{FROM}ARG KEY=hunter2\nRUN pip install {arguments}"
    found, root = setup(tmp_path, {"Dockerfile.airflow": text})
    assert found.notes and not found.lists and "hunter2" not in str(found)
    assert CodeFolder(root).files() == [root / "etl/dags/a.py"]


@pytest.mark.parametrize(
    "files",
    [
        {"Dockerfile": FROM + "ARG KEY=hunter2\nRUN pip install https://example.com/${KEY}/a.whl;true"},
        {"Dockerfile": FROM + "ARG KEY\nENV A=https://example.com/$KEY/a.whl\nRUN pip install $A",
         "compose.yaml": compose(MOUNT, "build: {args: [KEY]}")},
        {"compose.yaml": compose(MOUNT, EXTRA)},
        {"compose.yaml": compose(MOUNT, "command: 'pip install ${EXTRA:-a b}'")},
    ],
)  # fmt: skip
def test_an_address_that_takes_a_variables_value_is_left_out(tmp_path, files):
    found, _ = setup(tmp_path, files | {".env": "KEY=hunter2\nEXTRA=https://example.com/hunter2/a.whl"})
    assert "an address is left out" in found.notes[0] and "hunter2" not in str(found)


@pytest.mark.parametrize(
    "line", ["a @ https://example.com/a.whl?ref=1&private_token={}", "--extra-index-url https://{}@example.com"]
)
def test_a_token_in_a_list_is_refused_and_a_variable_in_its_place_is_kept(tmp_path, line):
    with pytest.raises(BadFile, match=r"requirements\.txt:1: has a token") as error:
        read_lists(setup(tmp_path, {"etl/requirements.txt": line.format("hunter2")})[0], has_old_dags=False)
    assert "hunter2" not in str(error.value)
    found, _ = setup(tmp_path, {"etl/requirements.txt": line.format("${KEY}")})
    assert read_lists(found, has_old_dags=False).requirements == [line.format("${KEY}")]


def test_a_builds_files_are_not_shipped_with_a_secret_in_them(tmp_path):
    address, services = "https://me:hunter2@example.com", "services:\n  db:\n    image: a\n    "
    secret = dict.fromkeys(["uv.toml", "requirements-own.txt", "requirements/own.txt"], address)
    secret |= {"Dockerfile.prod": "ENV GITHUB_TOKEN hunter2", "prod.env": "AWS_SECRET_ACCESS_KEY=hunter2"}
    secret |= {"compose.yaml": services + "env_file: more", "more": "db_password = 1234", "a.env.bak": "DB_PW=hunter2"}
    secret |= {"Containerfile": "RUN curl -u me:hunter2 a", "pip.conf": "proxy = me:hunter2@a", "gh.env": "GH_PAT=a1"}
    secret |= {"docker-compose.yml.bak": services + "command: a -phunter2", "local.yml": services + "PASSWORD: hunter2"}
    plain = {"dockerfile_tools.py": "TOKEN = read()", "values.yaml": "SORT_KEY: id", "spark.Dockerfile": "ARG TOKEN\n"}
    plain |= {"requirements.txt": "-i https://${USER}:${KEY}@example.com", "table.env": "SORT_KEY=id\nMAX_TOKENS=500"}
    plain |= {"compose_report.yaml": "primary_key: id", "jobs.yaml": services}
    secret |= {"a.Dockerfile": "RUN a git+https://hunter2@a", "b.Dockerfile": "RUN a --env=DB_PASSWORD=hunter2"}
    secret |= {"c.Dockerfile": "env\tTOKEN hunter2", "d.env": "PASSWORD='$hunter2'", "dockerfile.sh": "AIRFLOW__A__B=c"}
    secret |= {"chart/values.yaml": "services: []\nfernetKey: hunter2"}
    plain |= dict.fromkeys(["build-dockerfile.yaml", "etl.env.yaml", "etl.env.json"], "secretKeyRef: {key: token}")
    plain |= {"composer.yaml": "services: [bigquery]", "names.env": "SECRET_NAME=prod/db"}
    secret |= dict.fromkeys(["Requirements.txt", "Pipfile.lock", "requirements.txt.bak"], address)
    secret |= {"deps/own.txt": f"a\n-i {address}", "deps/git.in": f"a @ git+{address}", "airflow.cfg.bak": ""}
    secret |= {"env/prod": "# ours\r\nA=b\r\n\r\nexport DB_PASSWORD=hunter2\r\n", "e.env": "DB_PASSWORD  = hunter2"}
    secret |= {"d.Dockerfile": "RUN a --password hunter2", "f.env": "DB=postgresql://me:hunter/2@example.com/db"}
    secret |= {
        "a/values.yaml": "config:\n  webserver:\n    secret_key: hunter2",
        "b/values.yaml": "data: {pass: hunter2}",
    }
    plain |= {"c/values.yaml": "tolerations: [{key: gpu}]\nsecretName: a", "env/sizes": "ROWS=3", "notes": "TOKEN=a\nb"}
    plain |= {"uv.lock": "https://example.com:8443/a.git@main", "links.txt": "https://example.com/a?key=3"}
    (tmp_path / "wide.env").write_text("API_KEY=hunter2", "utf-16")
    shipped = CodeFolder(write(tmp_path, secret | plain)).files()
    assert {str(path.relative_to(tmp_path)) for path in shipped} == plain.keys()


def test_code_that_names_a_withheld_file_is_told_and_one_that_may_open_it_needs_it(tmp_path):
    files = dict.fromkeys(["prod.env", "old.env", "other.env", "Dockerfile"], "API_KEY=hunter2") | {"table.env": "A=b"}
    write(tmp_path, files | {"a.py": "load('conf/prod.env', 'table.env', 'Dockerfile', 'another.env')  # was old.env"})
    found = withheld(ImportScan().with_helpers(tmp_path / "a.py", tmp_path), CodeFolder(tmp_path).withheld, {})
    needs = {Path(text.split()[0]).name: is_needed for text, is_needed in found}
    assert needs == {"prod.env": True, "old.env": False, "Dockerfile": False}


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ("run('source $AIRFLOW_HOME/dags/job.env; echo $A')", "job.env"),
        ("load(f'{stage}.env')", "job.env"),
        ("connect(here / 'airflow.db')", "airflow.db"),
        ("glob(f'{here}/sql/*')", "sql"),
        ("'Reads job.env, and airflow.db.'\nrun('some sql', f'{self.env}', 'latest')", None),
        ("task(job.env, doc='See airflow.db', op={'sql': 1}['sql'], url='http://a/v1/sql')", None),
    ],
)
def test_code_needs_what_is_not_shipped_however_it_spells_the_name(tmp_path, code, needed):
    dags = write(tmp_path / "dags", {"a.py": code, "job.env": "API_KEY=hunter2", "airflow.db": "", "../sql/a.sql": ""})
    (dags / "sql").symlink_to("../sql")
    (dags / "latest").symlink_to("gone")
    folder = CodeFolder(dags)
    found = withheld(ImportScan().with_helpers(dags / "a.py", dags), folder.withheld, folder.links(folder.files()))
    assert [Path(text.split()[0]).name for text, is_needed in found if is_needed] == [needed] * bool(needed)


def test_a_user_whose_name_ends_in_file_is_not_taken_for_a_local_path(tmp_path):
    found, _ = setup(tmp_path, {"etl/requirements.txt": "a @ git+https://profile:hunter2@example.com/a.git"})
    with pytest.raises(BadFile, match="has a password"):
        read_lists(found, has_old_dags=False)


def test_a_service_that_starts_only_when_asked_for_adds_no_packages(tmp_path):
    tests = "airflow-tests: {profiles: [tests], command: pip install pytest}"
    found, _ = setup(tmp_path, {"compose.yaml": f"services: {{airflow: {{{MOUNT}}}, {tests}}}"})
    assert not found.lists


def test_the_value_of_an_option_is_not_taken_for_a_package(tmp_path):
    found, _ = setup(tmp_path, {"Dockerfile": f"{FROM}RUN uv pip install --torch-backend cpu --keyring-provider b a"})
    assert read_lists(found, has_old_dags=False).requirements == ["a"]


@pytest.mark.parametrize(
    ("override", "lists", "folders"),
    [
        ("environment: [_PIP_ADDITIONAL_REQUIREMENTS=b], volumes: [./new:/lib]", ["b"], ["new"]),
        ("environment: {A: b}, volumes: [./new:/other]", ["a"], ["old"]),
        ("environment: !override {PYTHONPATH: /lib}", [], ["old"]),
        ("volumes: !override [./etl:/a], environment: {_PIP_ADDITIONAL_REQUIREMENTS: !reset null}", [], []),
    ],
)
def test_an_override_file_is_merged_by_service(tmp_path, override, lists, folders):
    variables = "environment: {PYTHONPATH: /lib, _PIP_ADDITIONAL_REQUIREMENTS: a}"
    base = f"services: {{scheduler: {{image: apache/airflow, {variables}, volumes: [./etl:/a, ./old:/lib]}}}}"
    files = {"compose.yaml": base, "compose.override.yaml": f"services: {{scheduler: {{{override}}}}}"}
    found, root = setup(tmp_path, files)
    assert ([each.text for each in found.lists], found.import_folders) == (lists, tuple(map(root.joinpath, folders)))


@pytest.mark.parametrize("build", ["RUN pip install -i http://a -r /requirements.txt", "ENV PIP_INDEX_URL=http://a"])
def test_a_list_that_the_build_takes_from_its_own_index_needs_one(tmp_path, build):
    files = {"Dockerfile": f"{FROM}COPY etl/requirements.txt /\n{build}", "etl/requirements.txt": "ours"}
    found, root = setup(tmp_path, files)
    with pytest.raises(BadFile, match=r"Dockerfile gives .* an index of its own.*--package-index"):
        read_lists(found, has_old_dags=False)
    assert read_lists(found, has_old_dags=False, has_index=True).requirements == ["ours"]
    assert not found.notes
    write(root, {"etl/requirements.txt": "-i http://a\nours"})
    assert read_lists(found, has_old_dags=False).requirements == ["-i http://a", "ours"]


@pytest.mark.parametrize(
    "build",
    [
        'ARG PIP_EXTRA_INDEX_URL=""\nRUN pip install -r /requirements.txt',
        "RUN pip wheel -w /wheels -r /requirements.txt && pip install --no-index -f /wheels -r /requirements.txt",
        "RUN pip install -i http://a -r gpu.txt",
    ],
)
def test_an_index_that_does_not_serve_the_list_does_not_stop_it(tmp_path, build):
    files = {"Dockerfile": f"{FROM}COPY etl/requirements.txt /\n{build}", "etl/requirements.txt": "a"}
    assert read_lists(setup(tmp_path, files)[0], has_old_dags=False).requirements == ["a"]


def test_a_compose_file_that_cannot_be_read_is_reported_without_its_text(tmp_path):
    found, root = setup(tmp_path, {"compose.yaml": "services:\n  airflow:\n    password: hunter2: 1"})
    assert found.notes == (
        f"{root}/compose.yaml cannot be read: line 3 is not valid YAML. Its packages and PYTHONPATH are left out",
    )


def test_a_list_whose_index_is_refused_is_not_sought_in_the_public_one(tmp_path):
    found, _ = setup(tmp_path, {"requirements.txt": "ours\n--extra-index-url https://me:hunter2@example.com"})
    assert not read_lists(found, has_old_dags=False).requirements


def test_a_dagsource_reads_nothing_outside_its_checkout(tmp_path):
    write(tmp_path, {"requirements.txt": "outside", "up.txt": "outside"})
    files = {"Dockerfile": f"{FROM}COPY ../up.txt /\nRUN pip install -r /up.txt".encode()}
    listing = Listing(tmp_path / "listing", files.get)
    listing.fetch_for(Path("dags"), {Path()}, with_packages=True)
    assert listing.digests.keys() == {"Dockerfile"}
    assert not setup_of(listing.root / "dags", listing.root / "dags", listing.has).lists
