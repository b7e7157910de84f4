"""Finds the credentials that people write into an address, to refuse them or to leave them out."""

import re

_LONGEST_USER = 20


def credentials_in(text: str, user_may_be_token: bool = True) -> list[str]:
    """Of each address in the text: its password, or else a user so long that it is likely a token."""
    found = []
    for login in re.findall(r"://([^/\s]*)@", text):
        user, _, password = login.partition(":")
        if password or (user_may_be_token and len(user) > _LONGEST_USER):
            found.append(password or user)
    return found


def without_credentials(url: str) -> str | None:
    """A token may stand as the user or in the query, so both go. None if it is unclear where the user ends."""
    scheme = re.match(r"([a-zA-Z][a-zA-Z0-9+.-]*://)?", url)
    assert scheme
    user, _, place = url[scheme.end() :].rpartition("@")
    if re.search(r"[/?#]", user):
        return None
    return scheme[0] + re.split(r"[?#]", place)[0]
