"""What each trigger rule permits, given the states of the instances that it looks at.

"allowed" is a failure under allowFailure. A rule may decide early, so more than one answer can be right.
"""

FAILURES = {"failed", "upstream_failed"}
FINISHED = FAILURES | {"success", "skipped"}
_ENDED = FINISHED | {"allowed"}
_PASSED = {"success", "allowed"}
EAGER = {"always", "one_success", "one_failed", "one_done"}

MAY_START = {
    "always": lambda up: True,
    "all_success": lambda up: up <= _PASSED,
    "all_done": lambda up: up <= _ENDED,
    "all_failed": lambda up: up <= FAILURES | {"allowed"},
    "all_skipped": lambda up: up == {"skipped"},
    "all_done_min_one_success": lambda up: up <= _ENDED - {"skipped"} and "success" in up,
    "none_failed": lambda up: up <= _ENDED - FAILURES,
    "none_failed_min_one_success": lambda up: up <= _ENDED - FAILURES and up & _PASSED,
    "none_skipped": lambda up: up <= _ENDED - {"skipped"},
    "one_success": lambda up: "success" in up,
    "one_failed": lambda up: up & (FAILURES | {"allowed"}),
    "one_done": lambda up: up & (_PASSED | {"failed"}),
}

_MAY_SKIP = {
    "all_success": lambda up: "skipped" in up,
    "all_failed": lambda up: up & {"success", "skipped"},
    "all_skipped": lambda up: up & (_ENDED - {"skipped"}),
    "all_done_min_one_success": lambda up: "skipped" in up or up == {"allowed"},
    "none_failed_min_one_success": lambda up: up == {"skipped"},
    "none_skipped": lambda up: "skipped" in up,
    "one_success": lambda up: up <= {"skipped", "allowed"},
    "one_failed": lambda up: up <= {"success", "skipped"},
    "one_done": lambda up: up <= {"skipped", "upstream_failed"},
}


def may_start(rule, upstream):
    return not upstream or bool(MAY_START[rule](upstream))


def may_skip(rule, upstream):
    return bool(upstream and rule in _MAY_SKIP and _MAY_SKIP[rule](upstream))
