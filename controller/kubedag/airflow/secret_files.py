"""Which of a project's files hold the keys and passwords of its servers and its build, and so are not shipped."""

import os
import re
from pathlib import Path

from kubedag.protocol.sensitive import is_sensitive, is_setting
from kubedag.resources.addresses import may_hold_token

_MAX_LENGTH = 2**24  # since a YAML file may be data of any size
_FOR_PIP = re.compile(r"(requirements|constraints).*\.(txt|in)$|/((uv|pyproject)\.toml|Pipfile)$")
_SETS_VARIABLES = re.compile(r"(?!.*\.(py|sh|json|ya?ml)$)(.*((docker|container)file|\.env\b).*|env\.list)")
_YAML = re.compile(r".*\.ya?ml(\.(bak|old|orig))?")
_MAY_BE_A_SERVERS = re.compile(r"(compose|values).*\.ya?ml|dockerfile")
_OF_A_SERVER = re.compile(r"AIRFLOW_(_|CONN_)|fernetKey|webserverSecretKey|\bconfig:\s+(core|scheduler|secrets):")
_ASSIGNMENT = re.compile(r"""\b(?:(?i:ENV)[ \t]+(\w+)[ \t]|(\w+)["']? ?[=:])(?=[ \t"]*('[^\s']|[^\s"'$]{1,9}))""")
_LOGIN = re.compile(r" (-u|--user)[ =][^\s:]+:[^\s$]|https?://[^/\s$]*@")


def holds_secrets(path: Path, is_environment: bool = False) -> bool:
    """`is_environment` says that a Compose file gives its variables to a container."""
    name, is_for_pip = path.name.lower(), _FOR_PIP.search("/".join(path.parts[-2:]))
    sets_variables, may_be_a_servers = is_environment or _SETS_VARIABLES.fullmatch(name), _MAY_BE_A_SERVERS.search(name)
    if name in ("pip.conf", "pip.ini"):
        return True
    may = is_for_pip or sets_variables or may_be_a_servers or _YAML.fullmatch(name)
    if not (may and path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_MAX_LENGTH)
    if is_for_pip:
        return may_hold_token(text)
    if sets_variables:
        return _sets_secret(text)
    if may_be_a_servers and (_OF_A_SERVER.search(text) or may_hold_token(text)):
        return True
    # A service's command can take a password in any form, and no task can start services.
    is_compose = re.search(r"^services:", text, re.MULTILINE)
    has_images = re.search(r"\s(image|build):", text)
    return bool(is_compose and (re.search("compose(?!r)", name) or (has_images and _sets_secret(text))))


def _sets_secret(text: str) -> bool:
    if _OF_A_SERVER.search(text) or _LOGIN.search(text) or may_hold_token(text):
        return True
    return any(_is_secret((name or other).lower(), value) for name, other, value in _ASSIGNMENT.findall(text))


def _is_secret(name: str, value: str) -> bool:
    is_named = is_sensitive(name) or name == "key" or name.endswith(("_pat", "_pw"))
    return is_named and not name.endswith(("_file", "_name", "_path")) and ("pass" in name or not is_setting(value))
