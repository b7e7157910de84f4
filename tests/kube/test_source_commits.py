"""Which commit a DagSource gives to its Dags."""

from unittest.mock import AsyncMock, Mock

from kubedag.engine.ports.runtime import RunRef
from kubedag.kube.config import Config
from kubedag.kube.operator.dagsources import SourceReconciler, _Source
from kubedag.kube.operator.reconciler import Tools
from kubedag.resources.requests import DagSourceSpec
from kubedag.resources.supply import Receipt


async def test_a_commit_that_changes_nothing_of_a_source_gives_its_dags_nothing_new_to_write():
    engine = Mock(syncs=AsyncMock(**{"upload.return_value": b"{}"}))
    sources = SourceReconciler(Tools(Config(), Mock(), engine, Mock(), Mock(), Mock(), Mock()), {})
    spec = DagSourceSpec.model_validate({"git": {"url": "https://git.example/all.git", "path": "dags"}})
    source = _Source(None, AsyncMock(**{"apply.return_value": (0, [])}))
    seen = []
    for revision, files in ("first", "a" * 64), ("elsewhere", "a" * 64), ("edit", "b" * 64):
        engine.syncs.result.return_value = Receipt(content=files, revision=revision, supply=files).model_dump_json()
        found, *_ = await sources._apply(RunRef(1, "team", "source", "sync"), spec, source)
        seen.append((found.receipt.revision, source.applier.apply.call_args.args[1]["id"]))
    assert seen == [("first", "first"), ("elsewhere", "first"), ("edit", "edit")]
