"""What `kubedag dev` remembers in place of a cluster's objects: pauses, backfills, Pools, Variables and Connections."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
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

    def of(self, namespace: str, section: str) -> dict[str, Any]:
        return self[f"{namespace}/{section}"]

    def namespaces(self) -> set[str]:
        return {name.partition("/")[0] for name, section in self._sections.items() if "/" in name and section}

    def share_out(self, sections: Iterable[str], namespaces: Collection[str]) -> None:
        """An older folder has one of each section for all namespaces. Each gets a copy."""
        for section in sections:
            shared = self._sections.pop(str(section), {})
            for namespace in namespaces:
                self.of(namespace, section).update(shared)

    def save(self) -> None:
        draft = self._file.with_suffix(".new")
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(orjson.dumps({name: section for name, section in self._sections.items() if section}))
        draft.replace(self._file)
