import random

import pytest

from kubedag.agent.archive import unpack
from kubedag.airflow import archive, oversize
from kubedag.airflow.archive import TooLarge, pack
from kubedag.airflow.folder import CodeFolder
from kubedag.airflow.import_scan import ImportScan
from kubedag.airflow.named_files import named_files

from .support import write

DATA = ["dags/near.csv", "data/raw/a.csv", "data/raw/b 1.csv", "docs/demo.gif"]
NEAR, A, B, _ = DATA


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("# see docs/demo.gif\nrun('/opt/airflow/dags/other.py')", []),
        ("open('/opt/airflow/data/raw/a.csv')", [A]),
        ("open('data/raw/b 1.csv')", [B]),
        ("os.listdir('data/raw')", [NEAR, A, B]),
        ("read_parquet(HOME / 'data')", [A, B]),
        ("open(f'data/raw/{name}')", [A, B]),
        ("run('cat data/raw/* | wc')", [A, B]),
        ("run('cd data && make')", [A, B]),
        ("open(Path(__file__).with_name(name + '.csv'))", [NEAR]),
        ("os.walk(Path(__file__).parents[1])", DATA),
        ("os.walk('/opt/airflow/dags')", DATA),
        ("DAG(__file__, schedule='*/5 * * * *', doc='We find rows')", []),
        ("load('settings.yaml')", [A]),
        ("run('python -m jobs.job')", [A]),
        ("render('query.jinja')", [A]),
        ("run('dbt seed')", [A, B]),
        ("glob('*/[a-z]*')", DATA),
        ("where = ti.xcom_pull('find')\nglob(where + '/*')", DATA),
        ("os.listdir(os.environ['WHERE'])", DATA),
        ("run('wc {{ params.folder }}/*')", DATA),
        ("read_parquet(Variable.get('input'))", [A, B]),
    ],
)
def test_a_file_counts_as_read_if_the_code_names_it_or_may_list_its_folder(tmp_path, text, named):
    write(tmp_path, dict.fromkeys(DATA, "") | {"dags/flow.py": text, "settings.yaml": "input: a.csv"})
    write(tmp_path, {"env/site-packages/a/settings.yaml": "docs/demo.gif"})
    write(tmp_path, {"jobs/job.py": "open('a.csv')", "query.jinja": "a.csv", "dbt_project.yml": "seed-paths: [raw]"})
    sources = ImportScan().with_helpers(tmp_path / "dags/flow.py", tmp_path)
    found = named_files(sources, tmp_path, CodeFolder(tmp_path).files(), {"input": "data/raw", "other": "docs"})
    assert [name for name in DATA if tmp_path / name in found] == named


def test_each_file_gets_the_data_that_it_names_and_only_one_that_names_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(oversize, "MAX_ARCHIVE_BYTES", 100_000)
    texts = {"a.py": "open('a.bin')", "b.py": "'b.bin', 'plain.csv'", "both.py": "'a.bin', 'b.bin'"}
    write(tmp_path, texts | {"plain.csv": "1,2\n" * 100_000, "small.txt": ""})
    for name in ("a.bin", "b.bin"):
        (tmp_path / name).write_bytes(random.Random(name).randbytes(60_000))
    folder = oversize.Contents(CodeFolder(tmp_path))
    needs = {name: folder.needed_by(ImportScan().with_helpers(tmp_path / name, tmp_path)) for name in texts}
    assert "a.bin (0.1 MiB), b.bin" in folder.refusal(needs.pop("both.py"))
    assert not any(map(folder.refusal, needs.values()))
    left_out = {file: {path.name for path in share.left_out} for file, share in folder.shares(needs).items()}
    assert left_out == {"a.py": {"b.bin", "plain.csv"}, "b.py": {"a.bin"}}


def test_nothing_is_left_out_of_a_folder_that_fits_when_compressed(tmp_path, monkeypatch):
    monkeypatch.setattr(oversize, "MAX_ARCHIVE_BYTES", 100_000)
    write(tmp_path, {"a.py": "", "plain.csv": "1,2\n" * 100_000})
    assert not oversize.Contents(CodeFolder(tmp_path)).shares({tmp_path: set()})[tmp_path].left_out


def test_a_task_that_lists_a_folder_fails_at_a_file_that_was_left_out(tmp_path):
    root = write(tmp_path / "project", {"data/a.csv": "1", "data/b.csv": "2"})
    unpack(pack(CodeFolder(root, left_out=frozenset([root / "data/b.csv"]))), str(tmp_path / "pod"))
    kept, left_out = sorted((tmp_path / "pod").glob("data/*.csv"))
    assert kept.read_text() == "1"
    with pytest.raises(FileNotFoundError):
        left_out.read_text()


def test_a_folder_of_too_many_files_is_refused_for_their_number(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ARCHIVE_ENTRIES", 2)
    root = write(tmp_path, {"a.py": "1", "data/a": "", "data/b": ""})
    with pytest.raises(TooLarge, match=f"more than 2 files, of which 2 are in {root}/data"):
        pack(CodeFolder(root, left_out=frozenset([root / "data/b"])))
