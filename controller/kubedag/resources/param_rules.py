"""The part of an Airflow Param's rules that the controller can check, with the verdict that Airflow would give."""

import re
from collections.abc import Callable

from jsonschema import Draft202012Validator, FormatChecker

from kubedag.resources.params_schema import FORMATS, KEYWORDS, check_schema, subschemas
from kubedag.resources.values import Json

# What Python and RE2 read differently, such as \w, which only in Python matches Korean.
_NOT_PORTABLE = re.compile(r"\\[wWbBsSD]|\{,|\[:")


def checkable_rules(given: Json, shown: Callable[[Json], Json] = dict) -> tuple[Json, bool]:
    """All of them or none, since some keywords loosen others. Also says whether they refuse all that Airflow does."""
    # Airflow's form takes further keywords, such as `section`, which check nothing.
    rules = shown({key: value for key, value in given.items() if key in KEYWORDS - {"default", "$ref"}})
    has_lost_some = (given.keys() - rules.keys()) & {*Draft202012Validator.VALIDATORS, "then", "else", "$schema"}
    if has_lost_some or check_schema({"properties": {"it": rules}}):
        return {}, False
    parts = [part for part, _ in subschemas(rules)]
    if any(_NOT_PORTABLE.search(part.get("pattern", "")) for part in parts):
        return {}, False
    return rules, not any(part.get("format") in FormatChecker.checkers.keys() - set(FORMATS) for part in parts)
