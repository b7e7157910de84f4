"""Which parts of a value are secret, by Airflow's rule: those under a name such as password or token."""

from collections.abc import Iterator

from airflow.sdk._shared.secrets_masker import should_hide_value_for_key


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
