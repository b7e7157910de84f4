"""The same histories every time. `make histories` tries new ones for as long as it is told."""

from tests.histories.machine import run_histories
from tests.histories.reached import REACHED

_MUST_REACH = {
    "a clear added tasks",
    "a list had a gap",
    "a mark gave a new chance",
    "a preview came true",
    "a retry had a live child",
    "a run was pruned before an older id",
    "a stopped run was cleared",
    "a teardown ran after a stop",
    "a zip had a gap",
    "an item overtook another",
    "crash",
    "refused: UpstreamNotEnded",
    "refused: WorkspaceGone",
    "work ran again after a new setup",
}


def test_no_history_breaks_a_promise(database_url):
    run_histories(database_url, seeds=range(7), shrinks=False)
    assert not _MUST_REACH - REACHED.keys(), "these histories no longer test that. Add seeds"
