import json
import sys
from types import SimpleNamespace

import pytest

from kubedag.cli.main import main

from .dev import Dev


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    with Dev(tmp_path_factory.mktemp("dev")).running() as running:
        yield running


@pytest.fixture
def cli(dev, monkeypatch, capsys):
    for name, value in dev.env.items():
        monkeypatch.setenv(name, value)

    def run(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["kubedag", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, out + err
        items = [json.loads(line) for line in out.splitlines()] if "json" in words else None
        return SimpleNamespace(out=out, err=err, items=items)

    return run
