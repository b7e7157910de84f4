"""One item of `requirements`. This refuses what could never work, or would leak. uv judges addresses and options."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from kubedag.resources.addresses import credentials_in

MAX_REQUIREMENTS = 2000
MAX_LENGTH = 50_000  # a line may list the hash of each of a release's files
OPTIONS = (
    *("--index-url", "--extra-index-url", "--no-index", "--find-links"),
    *("--only-binary", "--no-binary", "--require-hashes", "--pre", "--trusted-host"),
)
SHORT_OPTIONS = {"-i": "--index-url", "-f": "--find-links"}


def check_requirement(line: str) -> str:
    if not line.isprintable() or line.endswith("\\"):
        raise ValueError("must be one line. Give each requirement an item of its own")
    for secret in credentials_in(line):
        if not re.fullmatch(r"\$\{[A-Z0-9_]+\}", secret):
            raise ValueError(
                "has a password in an address, where all who can read the Dag would see it. Put the index in a "
                "Connection and name that in packageIndex, or write ${NAME} and give NAME in env"
            )
    first = re.split(r"[\s=]", line, maxsplit=1)[0]
    if line.startswith("-") and SHORT_OPTIONS.get(first, first) not in OPTIONS:
        raise ValueError(f"the option {first:.40} does not apply here. List the packages themselves")
    if not re.match(r"[-A-Za-z0-9/$]", line):
        raise ValueError('must begin with a package\'s name. In brackets, quote one with a comma: ["numpy>=1.26,<2"]')
    if re.fullmatch(r"[\w./-]*\.txt|(.*/)?pyproject\.toml", line):
        raise ValueError("is a file's name. List the packages themselves, such as [pandas, duckdb>=1.2]")
    if not (line.startswith(("-", "/")) or "://" in line or "${" in line):
        _check_syntax(re.sub(r"\s(#|--).*", "", line))
    return line


def _check_syntax(text: str) -> None:
    from packaging import requirements

    try:
        requirements.Requirement(text)
    except (requirements.InvalidRequirement, RecursionError):
        raise ValueError(f"{text!r:.80} is not one package with its versions, such as pandas or pandas==2.2") from None


def _listed(value: object) -> object:
    """So that a file's name gets no advice to put it in brackets."""
    if isinstance(value, str):
        check_requirement(value)
    return value


Requirement = Annotated[str, Field(min_length=1, max_length=MAX_LENGTH), AfterValidator(check_requirement)]
Requirements = Annotated[list[Requirement], Field(max_length=MAX_REQUIREMENTS), BeforeValidator(_listed)]
