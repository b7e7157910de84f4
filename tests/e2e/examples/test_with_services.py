"""The examples that need a service, under `kubedag run`."""

from tests.e2e.support.smtp import smtp_running
from tests.local.examples import run_example


def test_weather_rides_out_an_outage_and_a_rerun_updates_its_rows(postgres, weather_api):
    connections = {"AIRFLOW_CONN_WAREHOUSE": postgres.url, "AIRFLOW_CONN_WEATHER_API": weather_api.url}
    weather_api.outages = 1
    assert run_example("weather", **connections)["report"] == "Berlin on 2024-03-04: 4.0 to 15.5 °C"
    place = {"latitude": "52.52", "longitude": "13.41", "hourly": "temperature_2m"}
    assert weather_api.queries == [{**place, "start_date": "2024-03-04", "end_date": "2024-03-04"}] * 2

    weather_api.bias = 1
    assert run_example("weather", **connections)["report"] == "Berlin on 2024-03-04: 5.0 to 16.5 °C"
    assert postgres.execute("SELECT count(*), min(celsius) FROM weather") == [(24, 5.0)]


def test_variables_reads_the_environment_and_connects(postgres):
    variables = {"AIRFLOW_VAR_REGION": "jp", "AIRFLOW_VAR_LIMITS": '{"rows": 7}'}
    results = run_example("variables", AIRFLOW_CONN_WAREHOUSE=postgres.url, **variables)
    assert (results["settings"], results["connect"]) == ({"region": "jp", "rows": 7}, postgres.name)


def test_monitor_sees_a_failure_which_fails_the_run_and_sends_one_email():
    with smtp_running() as mailbox:
        server = f"smtp://{mailbox.host}:{mailbox.port}"
        results = run_example("monitor", conf={"rows": 0}, state="failed", AIRFLOW_CONN_MAIL=server)
    assert results["monitor"] == {"load": "failed", "publish": "upstream_failed"}
    [message] = mailbox.messages
    assert (message["Subject"], message["To"]) == ("monitor.load: failed", "data-team@example.com")
    for fact in ("Task: load (try 2)", "Date: 2024-03-04", "Exited with code 1", "the batch is empty"):
        assert fact in message.get_content()
