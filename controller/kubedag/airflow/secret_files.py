"""Which of a project's files hold the keys and passwords of its servers and its build, and so are not shipped."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from kubedag.protocol.sensitive import is_sensitive, is_setting
from kubedag.resources.addresses import may_hold_token

_MAX_LENGTH = 2**24  # since a YAML file may be data of any size
_MAX_OTHER_LENGTH = 2**16  # of a file whose name does not tell what it is
_ALWAYS = {
    *("airflow.cfg", "airflow.db", "airflow_settings.yaml", "webserver_config.py", "pip.conf", "pip.ini"),
    *("standalone_admin_password.txt", "simple_auth_manager_passwords.json.generated"),
}
_OF_A_BACKUP = re.compile(r"(\.(backup|bak|old|orig|save)|~)$")
_FOR_PIP = re.compile(r"(requirements|constraints).*\.(txt|in)$|/((uv|pyproject)\.toml|pipfile)$|\.lock$")
_PIP_ADDRESS = re.compile(r"^(?:-[-a-z]+[ =]*|[\w.\[\],-]+ *@ *|(?=git\+))[\w+]+://.*", re.MULTILINE)
_SETS_VARIABLES = re.compile(r"(?!.*\.(py|sh|json|ya?ml)$)(.*((docker|container)file|\.env\b).*|env\.list)")
_OF_ENVIRONMENT = re.compile(r"\s*(#.*|(export +)?[A-Z_][A-Z\d_]*=.*|)")
_IS_CODE = (".py", ".sh", ".bash", ".sql", ".json")
_MAY_BE_A_SERVERS = re.compile(r"(compose|values).*\.ya?ml|dockerfile")
_OF_A_SERVER = re.compile(r"AIRFLOW_(_|CONN_)|fernetKey|webserverSecretKey|\bconfig:\s+(core|scheduler|secrets):")
_PLAINLY_SECRET = re.compile(r"(pass|password|(api|fernet|secret)_?key|_secret|token)$")
_ASSIGNMENT = re.compile(
    r"""\b(?:(?i:ENV)[ \t]+(\w+)[ \t]|(\w+)["']?[ \t]{0,80}[=:])(?=[ \t"]*('[^\s']|[^\s"'$]{1,9}))"""
)
_LOGIN = re.compile(r""" (-u|--user)[ =][^\s:]+:[^\s$]|https?://[^/\s$]*@| --password[ =]["']?[^\s"'$]|\bchpasswd\b""")


def is_always_withheld(path: Path) -> bool:
    """These hold the keys and passwords of an Airflow or of pip, and whoever may read ConfigMaps can read code."""
    return _name_of(path) in _ALWAYS


def holds_secrets(path: Path, is_environment: bool = False) -> bool:
    """`is_environment` says that a Compose file gives its variables to a container."""
    if is_always_withheld(path):
        return True
    name = _name_of(path)
    is_for_pip = _FOR_PIP.search(f"{path.parent.name.lower()}/{name}")
    sets_variables, may_be_a_servers = is_environment or _SETS_VARIABLES.fullmatch(name), _MAY_BE_A_SERVERS.search(name)
    is_yaml = name.endswith((".yaml", ".yml"))
    is_known = is_for_pip or sets_variables or may_be_a_servers or is_yaml
    if (name.endswith(_IS_CODE) and not is_known) or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    if not is_known:
        return path.stat().st_size <= _MAX_OTHER_LENGTH and _is_such_a_file(_text_of(path))
    text = _text_of(path)
    if is_for_pip:
        return may_hold_token(text)
    if sets_variables:
        return _sets_secret(text)
    if may_be_a_servers and (_OF_A_SERVER.search(text) or may_hold_token(text)):
        return True
    if may_be_a_servers and is_yaml and sets_password(path):
        return True
    # A service's command can take a password in any form, and no task can start services.
    is_compose = re.search(r"^services:", text, re.MULTILINE)
    has_images = re.search(r"\s(image|build):", text)
    return bool(is_compose and (re.search("compose(?!r)", name) or (has_images and _sets_secret(text))))


def sets_password(path: Path) -> bool:
    """Or a key or a token, by a name that leaves no doubt, or in dbt's profiles. A template only says where one is."""
    text = re.sub(r"""["']?\{\{.*""", "", _text_of(path)) if path.is_file() else ""
    names = [name for name in _secret_names(text) if path.stem == "profiles" or _PLAINLY_SECRET.search(name)]
    return bool(names) or "PRIVATE KEY" in text or may_hold_token(text)


def _name_of(path: Path) -> str:
    return _OF_A_BACKUP.sub("", path.name.lower())


def _text_of(path: Path) -> str:
    """Only ASCII matters here, which is what remains of a byte order mark and of UTF-16."""
    with path.open(encoding="ascii", errors="ignore") as file:
        return file.read(_MAX_LENGTH).replace("\0", "")


def _is_such_a_file(text: str) -> bool:
    """Compose's `env_file` and pip's `-r` take any name, and may be given in a file that we do not see."""
    if "://" in text and any(map(may_hold_token, _PIP_ADDRESS.findall(text))):
        return True
    return "=" in text and all(map(_OF_ENVIRONMENT.fullmatch, text.split("\n"))) and _sets_secret(text)


def _sets_secret(text: str) -> bool:
    return bool(_OF_A_SERVER.search(text) or _LOGIN.search(text) or may_hold_token(text) or any(_secret_names(text)))


def _secret_names(text: str) -> Iterator[str]:
    found = (((name or other).lower(), value) for name, other, value in _ASSIGNMENT.findall(text))
    return (name for name, value in found if _is_secret(name, value))


def _is_secret(name: str, value: str) -> bool:
    is_named = is_sensitive(name) or name == "key" or name.endswith(("_pat", "_pw"))
    return is_named and not name.endswith(("_file", "_name", "_path")) and ("pass" in name or not is_setting(value))
