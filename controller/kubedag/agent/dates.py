"""The dates of a function's context, in the Dag's time zone."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

from kubedag.agent.errors import Problem


def plain_moment(text: str, zone: str) -> datetime:
    moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    if zone == "UTC":
        return moment.astimezone(timezone.utc)
    from zoneinfo import ZoneInfo

    try:
        return moment.astimezone(ZoneInfo(zone))
    except KeyError:
        raise Problem(f"The image does not know the time zone {zone}. Install tzdata in it") from None


def moment(text: str | None, zone: str) -> datetime | None:
    """A pendulum DateTime, as in Airflow, where the image has pendulum."""
    if text is None:
        return None
    plain = plain_moment(text, zone)
    try:
        import pendulum
    except ImportError:
        return plain
    return pendulum.instance(plain).in_timezone(zone)


def formatted(text: str, zone: str, days: int, pattern: str | None) -> str:
    day = plain_moment(text, zone)
    if days:
        day += timedelta(days=days)
    return day.isoformat() if pattern is None else day.strftime(pattern)
