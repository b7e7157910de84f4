"""What any layer needs to word a message, or to end a command with one. Cheap to import."""

RUN_FAILED = 1
BAD_INPUT = 2


class CliError(Exception):
    """Ends the command with a message on stderr, and no traceback."""

    def __init__(self, message: str, exit_code: int = BAD_INPUT) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
