"""What `kubedag dev` remembers in place of a cluster's objects: pauses, backfills, Pools, Variables and Connections."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import orjson


class DevState:
    """Sections of keys and JSON values, in one file that only its owner can read."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._sections: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        if file.exists():
            self._sections.update(orjson.loads(file.read_bytes()))

    def __getitem__(self, section: str) -> dict[str, Any]:
        return self._sections[str(section)]

    def save(self) -> None:
        draft = self._file.with_suffix(".new")
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(orjson.dumps(self._sections))
        draft.replace(self._file)
