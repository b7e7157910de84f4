"""The Variables that `--variables` gives. Cheap to import, since every command that reads files has that option."""

from pathlib import Path


def given_variables(file: Path | None) -> dict[str, str]:
    if file is None:
        return {}
    from kubedag.project.exports import read_variables

    return {key: entry.value or "" for key, entry in read_variables(file).items()}
