"""Python imports this as it starts, through kubedag.pth, in the scripts of a task for Airflow 1.10 or 2.

It loads nothing until the script does, which may have modules of its own with the names of standard ones.
"""

import sys


class _FirstLibrary:
    def find_spec(self, name: str, *_: object) -> object:
        if name not in ("airflow", "alembic", "numpy", "pandas", "pendulum", "sqlalchemy"):
            return None
        sys.meta_path.remove(self)  # type: ignore[arg-type]
        from importlib.util import find_spec

        from kubedag.airflow.library import imports, old_libraries

        imports.watch()
        old_libraries.install(dialect=2)
        return find_spec(name)


sys.meta_path.insert(0, _FirstLibrary())  # type: ignore[arg-type]
