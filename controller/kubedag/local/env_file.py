"""Reads a .env file, for local runs and for imports, and refuses one of which a part would be lost or misread."""

import io
import json
import re
from contextlib import suppress

from kubedag.agent.secrets import CONNECTION_PREFIX, VARIABLE_PREFIX

PREFIXES = (CONNECTION_PREFIX, VARIABLE_PREFIX)
_OURS = re.compile(rf"^[ \t]*(export[ \t]+)?({'|'.join(PREFIXES)})", re.MULTILINE)
_WINDOWS_PATH = re.compile(r'"[A-Za-z]:\\(?!\\)')
_MAX_PROBLEMS = 10


class BadEnvFile(Exception):
    """Names each wrong line, and quotes none, since they hold secrets."""


def decoded(data: bytes) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes. Every line ends in \\n."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()


def has_airflow_names(text: str) -> bool:
    return _OURS.search(text) is not None


def read_env(file: object, text: str, only_airflow_names: bool) -> dict[str, str]:
    """With `only_airflow_names`, the other lines are some other program's, and may be in any syntax."""
    from dotenv.parser import parse_stream

    values, problems = {}, []
    for binding in parse_stream(io.StringIO(text)):
        written = binding.original.string.lstrip()
        if only_airflow_names and not has_airflow_names(written):
            continue
        given = written.partition("=")[2].strip()
        problem = None
        if binding.error and given.startswith(("'", '"')):
            problem = "a quote is not closed where the value ends. Close it, and write \\ before a quote inside"
        elif binding.error or (binding.key and binding.value is None and not only_airflow_names):
            problem = "write KEY=VALUE"
        elif has_airflow_names(written.partition("\n")[2]):
            problem = "a quote is not closed, so the value takes in the next lines. Close it"
        elif _WINDOWS_PATH.match(given) and not (binding.value or "").isprintable():
            problem = "in double quotes, the \\ of a path begins an escape such as \\n. Use single quotes"
        elif binding.key and binding.value is not None:
            values[binding.key] = _leading_json(given) or binding.value
        if problem:
            line = binding.original.line + binding.original.string.removesuffix(written).count("\n")
            problems.append(f"{file}:{line}: {problem}")
    if problems:
        raise BadEnvFile("\n".join(problems[:_MAX_PROBLEMS]))
    return values


def _leading_json(text: str) -> str | None:
    """Airflow writes JSON with no quotes around it, so a `#` in there begins no comment."""
    with suppress(ValueError, RecursionError):
        if text.startswith(("{", "[")):
            end = json.JSONDecoder().raw_decode(text)[1]
            return text[:end] if re.fullmatch(r"(\s+#.*)?", text[end:]) else None
    return None
