"""Finds the credentials that people write into an address, to refuse them or to leave them out."""

import re
from urllib.parse import parse_qsl

from kubedag.protocol.sensitive import is_sensitive

_LONGEST_USER = 20
# People leave a slash in a password as it is. A port is no password, though a path with an @ may follow it.
_LOGIN = re.compile(r"""://([^/\s]*|[\w.-]+:(?!\d+[/"',]|\$)[^\s@"']{1,200})@""")
_FOR_A_KEYRING = ("__token__", "aws", "oauth2accesstoken", "VssSessionToken")  # users that are the same for all


def credentials_in(text: str, user_may_be_token: bool = True) -> list[str]:
    """Of each address in the text: its password, or else a user so long that it is likely a token."""
    found = []
    for login in _LOGIN.findall(text):
        user, _, password = login.partition(":")
        if password or (user_may_be_token and len(user) > _LONGEST_USER):
            found.append(password or user)
    return found


def may_hold_token(text: str) -> bool:
    """A wider test, for addresses that we copy from a user's other files. A `${NAME}` is no token."""
    users = re.findall(r"(?<!git\+)https?://([^/\s:@]+):?@", text)
    found = credentials_in(text) + [user for user in users if user not in _FOR_A_KEYRING]
    for query in re.findall(r"://[^\s?]{1,2000}\?(\S*)", text):
        found += [value for name, value in parse_qsl(query) if is_sensitive(name) or name in ("key", "sig")]
    return not all(re.fullmatch(r"\$\{\w+\}", each) for each in found)


def without_credentials(url: str) -> str | None:
    """A token may stand as the user or in the query, so both go. None if it is unclear where the user ends."""
    scheme = re.match(r"([a-zA-Z][a-zA-Z0-9+.-]*://)?", url)
    assert scheme
    user, _, place = url[scheme.end() :].rpartition("@")
    if re.search(r"[/?#]", user):
        return None
    return scheme[0] + re.split(r"[?#]", place)[0]
