"""Fetches many rows as one JSON text.

SQLite's driver gives up the interpreter's lock for each row, and must win it back from the busy event loop each time.
"""

from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Float, Select, Text, TypeDecorator, case, cast, func, select

from kubedag.store.types import Document, Instant


def fetch_lists(connection: Connection, query: Select[Any]) -> list[list[Any]]:
    """In no promised order. A boolean may come as 0 or 1."""
    columns = list(query.subquery().c)
    if connection.dialect.name == "sqlite":
        packed = func.json_group_array(func.json_array(*map(_with_every_digit, columns)))
    else:
        packed = func.json_agg(func.json_build_array(*columns))
    rows: list[list[Any]] = orjson.loads(connection.scalar(select(cast(packed, Text))) or "[]")
    for index, column in enumerate(columns):
        if isinstance(column.type, Document | Instant):
            kind: TypeDecorator[Any] = column.type
            for row in rows:
                row[index] = kind.process_result_value(row[index], connection.dialect)
    return rows


def fetch_dicts(connection: Connection, query: Select[Any]) -> list[dict[str, Any]]:
    names = query.selected_columns.keys()
    return [dict(zip(names, row, strict=True)) for row in fetch_lists(connection, query)]


def _with_every_digit(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """SQLite's JSON has 15 digits of a number, which cuts a time's microseconds."""
    if not isinstance(column.type, Float):
        return column
    return case((column.is_not(None), func.json(func.printf("%!.17g", column))))
