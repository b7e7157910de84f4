"""Which parts of a value are secret, by Airflow's rule: those under a name such as password or token."""

import json
from collections.abc import Iterator

from airflow.sdk._shared.secrets_masker import should_hide_value_for_key


def parsed(text: str) -> object:
    """The mapping or list that the text holds as JSON, or else the text."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if isinstance(value, dict | list) else text


def secrets_in(value: object, name: str | None = None) -> Iterator[str]:
    """Text with no name at all counts as a secret."""
    if isinstance(value, dict):
        is_all_secret = name is not None and should_hide_value_for_key(name)
        for key, item in value.items():
            yield from secrets_in(item, name if is_all_secret else str(key))
    elif isinstance(value, list):
        for item in value:
            yield from secrets_in(item, name)
    elif isinstance(value, str) and (name is None or should_hide_value_for_key(name)):
        yield value
