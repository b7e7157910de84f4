"""Follows a page of the manual as its reader would."""

import re


def blocks(text):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def file_name(block):
    """A block that the reader should save has the file's name in its first line."""
    named = re.match(r"# (\S+)\n", block)
    return named and named[1]


def replay(transcript, shell):
    """Runs each command after a `$`, and looks for each line of output that is shown below it."""
    for step in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        printed = shell(command)
        for line in shown:
            assert re.search(rf"^{re.escape(line)}( |$)", printed, re.MULTILINE), f"{command}\n{printed}"
