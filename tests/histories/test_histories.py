"""The same histories every time. `make histories` tries new ones for as long as it is told."""

from tests.histories.machine import run_histories


def test_no_history_breaks_a_promise(tmp_path):
    run_histories(f"sqlite:///{tmp_path}/kubedag.db", seeds=range(8), shrinks=False)
