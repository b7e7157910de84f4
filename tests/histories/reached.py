"""Counts the situations that histories have reached, since a check that never applies proves nothing."""

from collections import Counter

REACHED = Counter()


def reach(situation):
    REACHED[situation] += 1
