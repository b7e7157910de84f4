"""A duration is the time spent working: from the first start to the last end, less the time in which nothing ran."""

from collections.abc import Iterable


def idle_between(spans: Iterable[tuple[float, float]]) -> float:
    """The gaps between spans that may overlap."""
    idle, reached = 0.0, None
    for start, end in sorted(spans):
        if reached is not None and start > reached:
            idle += start - reached
        reached = end if reached is None else max(reached, end)
    return idle
