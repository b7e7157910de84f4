"""The dates of a run that assets start, from those of the runs that updated the assets."""

from collections.abc import Sequence

from kubedag.core.timetable import RunTimes


def spanning(causes: Sequence[RunTimes]) -> RunTimes:
    """Their intervals together, with the latest logical date. Updates can be merged in any order and grouping."""
    return RunTimes(
        max(each.logical_date for each in causes),
        min(each.data_interval_start for each in causes),
        max(each.data_interval_end for each in causes),
        max(each.run_after for each in causes),
    )
