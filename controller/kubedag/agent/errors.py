"""The exceptions with which a task ends itself, and those that the agent raises with a message meant for users."""


class Skip(Exception):
    """Raise it to end the task as skipped."""


class Fail(Exception):
    """Raise it to fail the task with no further retry."""


class Problem(Exception):
    """The task cannot go on, and the text says all that there is to say."""

    reason = "Error"


class NotDefined(Problem, KeyError):
    """There is no such Variable or Connection. A KeyError, as in Airflow 2."""

    reason = "NotDefined"
    __str__ = Exception.__str__


class BadXCom(Problem):
    reason = "BadXCom"


class BadCode(Problem):
    reason = "BadCode"


class ApiError(Problem):
    """The controller refused a request, or could not be reached for a long time."""

    reason = "TaskApiError"


class Unreachable(ApiError):
    """It could not be reached. If the task's own code has not begun by then, the attempt is a false start."""


class FileProblem(Problem):
    """Files could not be saved or fetched. The reasons are in protocol.blobs."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class StoreRefusal(FileProblem):
    """The file store's answer to one request, which a transfer makes a few more times."""
