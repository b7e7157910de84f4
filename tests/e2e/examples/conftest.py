from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.e2e.support.web import Handler, serving


@pytest.fixture
def weather_api():
    """At hour H of a month's day D it is D + H / 2 + `.bias` degrees. The next `.outages` requests get a 503."""
    api = SimpleNamespace(bias=0, outages=0, queries=[])

    class Forecast(Handler):
        def do_GET(self):
            url = urlsplit(self.path)
            api.queries.append(query := dict(parse_qsl(url.query)))
            if url.path != "/v1/forecast" or api.outages:
                api.outages = max(0, api.outages - 1)
                return self.answer({"error": True}, 503)
            day = query["start_date"]
            times = [f"{day}T{hour:02}:00" for hour in range(24)]
            values = [int(day[-2:]) + hour / 2 + api.bias for hour in range(24)]
            return self.answer({"hourly": {"time": times, query["hourly"]: values}})

    with serving(Forecast) as api.url:
        yield api
