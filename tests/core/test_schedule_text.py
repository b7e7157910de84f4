from datetime import timedelta

import pytest

from kubedag.resources.schedule import parse_schedule
from tests.conformance.recorded import cases


def test_every_recorded_schedule_is_accepted():
    for text in {case["schedule"] for case in cases("schedules")}:
        assert parse_schedule(str(text)) == (text if isinstance(text, str) else timedelta(seconds=text))


@pytest.mark.parametrize("text", ["0 0 * * 0-7", "0 0 * * SUN-7", "0 22-2 * MAR THU,FRI", "0 0 * * L5", "0 0 1-L * *"])
def test_unusual_but_sound_crons_are_accepted(text):
    assert parse_schedule(f" {text}\n") == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 31 2 *", "never fires"),
        ("0 0 * * * *", "has 6 fields"),
        ("0 0 * *", "has 4 fields"),
        ("R * * * *", "random minute"),
        ("0 r(0-5) * * *", "random hour"),
        ("5-5 * * * *", "every minute"),
        ("0 1,05-5/2 * * *", "every hour"),
        ("0 0 * * MON-1", "every day of week"),
        ("0 0 * * 7-7", "every day of week"),
        ("61 * * * *", "not a valid cron"),
        ("CRON_TZ=Asia/Seoul 0 6 * * *", "timezone"),
        ("@dayly", "@daily"),
        ("daily", "not a schedule"),
        ("", "not a schedule"),
        ("0s", "between 1s"),
        ("1," * 600, "at most 1000"),
    ],
)
def test_a_trap_is_refused_with_its_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_schedule(text)
