"""Runs a DAG file and collects its DAGs, the same way for the compiler and for a task."""

import hashlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

from airflow.sdk import DAG
from airflow.sdk.definitions._internal.contextmanager import DagContext

from kubedag.airflow.import_scan import IMPORT_FOLDERS, search_path
from kubedag.airflow.library import legacy, old_libraries, old_objects
from kubedag.airflow.library.current import current
from kubedag.airflow.library.imports import when_imported
from kubedag.airflow.mounts import MOUNTS


def use_dialect(dialect: int) -> None:
    current.dialect = dialect
    if dialect < 3:
        old_objects.install()
        when_imported("airflow.sdk.bases.hook", legacy.add_get_connections)


def load_dags(file: Path, root: Path, dialect: int, has_old_paths: bool) -> list[Any]:
    use_dialect(dialect)
    current.file, current.root = str(file), str(root)
    if has_old_paths or MOUNTS in os.environ:
        from kubedag.airflow.library.old_paths import redirect_old_paths

        redirect_old_paths(root, file)
    if dialect < 3:
        old_libraries.install(dialect)
        old_libraries.pass_on_to_scripts()
    # Last, as in Airflow, so that a DAG file named email.py hides no library.
    added = [root / name for name in os.environ.get(IMPORT_FOLDERS, "").split(":") if name]
    sys.path += [str(folder) for folder in (*added, *search_path(root, file))]
    if for_scripts := [str(folder) for folder in added if not (folder / "airflow/__init__.py").exists()]:
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), *for_scripts]))
    name = f"unusual_prefix_{hashlib.sha256(bytes(file.relative_to(root))).hexdigest()[:40]}_{file.stem}"
    spec = importlib.util.spec_from_file_location(name.replace(".", "_").replace("-", "_"), file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    DagContext.current_autoregister_module_name = spec.name
    spec.loader.exec_module(module)
    found = [dag for dag, _ in DagContext.autoregistered_dags]
    found += [value for value in vars(module).values() if isinstance(value, DAG)]
    DagContext.current_autoregister_module_name = None
    dags = sorted({id(dag): dag for dag in found}.values(), key=lambda dag: dag.dag_id)
    for dag in dags:
        dag.fileloc = str(file)
        dag.relative_fileloc = str(file.relative_to(root)) if dialect == 3 else file.relative_to(root)
    return dags
