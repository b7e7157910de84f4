"""Rows that are fetched as one JSON text equal those that the driver gives."""

import random

from sqlalchemy import Column, Double, Integer, MetaData, Table, func, insert, select

from kubedag.store.bulk import fetch_lists
from kubedag.store.store import Store


def test_times_keep_every_digit(database_url):
    chance = random.Random(0)
    spans = Table("spans", MetaData(), Column("id", Integer), Column("start", Double), Column("end", Double))
    starts = [1.8e9 + chance.random() * 1e6 for _ in range(200)]
    rows = [{"id": index, "start": start, "end": start + chance.random()} for index, start in enumerate(starts)]
    rows += [{"id": 200, "start": 0.0, "end": None}, {"id": 201, "start": 1e-9, "end": 3.0}]
    each = select(spans, (spans.c.end - spans.c.start).label("seconds"))
    store = Store.open(database_url)
    with store.database.begin() as sql:
        spans.create(sql)
        sql.execute(insert(spans), rows)
        for query in each, select(func.max(spans.c.end)):
            assert sorted(fetch_lists(sql, query)) == sorted(map(list, sql.execute(query)))
    store.close()
