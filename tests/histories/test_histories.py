"""The same histories every time. `make histories` tries new ones for as long as it is told."""

from tests.histories.machine import run_histories


def test_no_history_breaks_a_promise(database_url):
    run_histories(database_url, seeds=range(8), shrinks=False)
