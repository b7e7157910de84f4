"""Airflow's `macros`. Its modules are offered as lists of chosen members, since a real module leads to `os`."""

from __future__ import annotations

import json
import random
import time
import uuid
from datetime import datetime, timedelta
from functools import cache, partial
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

from kubedag.protocol.record import Record

_WEEKDAYS = "MO TU WE TH FR SA SU"


def ds_add(ds: object, days: int) -> str:
    if not days:
        return str(ds)
    return (datetime.strptime(str(ds), "%Y-%m-%d") + timedelta(days=days)).strftime("%Y-%m-%d")


def ds_format(ds: object, input_format: str, output_format: str) -> str:
    return datetime.strptime(str(ds), input_format).strftime(output_format)


def ds_format_locale(ds: object, input_format: str, output_format: str, locale: str | None = None) -> str:
    from babel import Locale
    from babel.dates import format_datetime

    moment = datetime.strptime(str(ds), input_format)
    return format_datetime(moment, format=output_format, locale=Locale.parse(locale or "en_US"))


def datetime_diff_for_humans(dt: datetime, since: datetime | None = None) -> str:
    import pendulum

    return pendulum.instance(dt).diff_for_humans(pendulum.instance(since) if since else None)


def _members(module: str, names: str, **others: Any) -> Record:
    return Record(f"macros.{module}", others, {name: partial(_member, module, name) for name in names.split()})


def _member(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _dump_yaml(data: object, **options: Any) -> str:
    import yaml

    return str(yaml.safe_dump(data, None, **options))


def _uuid1() -> uuid.UUID:
    return uuid.uuid1(node=random.getrandbits(48) | 1 << 40)  # not the controller's hardware address


@cache
def macros() -> Record:
    dateutil = {
        "relativedelta": _members("dateutil.relativedelta", f"relativedelta {_WEEKDAYS}"),
        "parser": _members("dateutil.parser", "parse isoparse"),
        "rrule": _members(
            "dateutil.rrule", f"rrule rrulestr YEARLY MONTHLY WEEKLY DAILY HOURLY MINUTELY SECONDLY {_WEEKDAYS}"
        ),
        "easter": _members("dateutil.easter", "easter"),
        # dateutil's own gettz opens any path.
        "tz": _members("dateutil.tz", "UTC tzutc tzoffset", gettz=ZoneInfo),
    }
    functions = (ds_add, ds_format, ds_format_locale, datetime_diff_for_humans)
    return Record(
        "macros",
        {
            **{function.__name__: function for function in functions},
            "datetime": datetime,
            "timedelta": timedelta,
            "random": random.random,
            "dateutil": Record("macros.dateutil", dateutil),
            "json": Record("macros.json", {"dumps": json.dumps, "loads": json.loads}),
            "yaml": _members("yaml", "safe_load", dump=_dump_yaml, safe_dump=_dump_yaml),
            "time": _members("time", "time_ns gmtime localtime mktime strftime strptime ctime asctime", time=time.time),
            "uuid": _members(
                "uuid",
                "UUID uuid3 uuid4 uuid5 NAMESPACE_DNS NAMESPACE_URL NAMESPACE_OID NAMESPACE_X500",
                uuid1=_uuid1,
            ),
        },
    )
