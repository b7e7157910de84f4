"""The chart's ServiceMonitor and alerts, in real Prometheus."""

import contextlib
import json
import re

import pytest
import requests
import yaml

from .support.dags import dag, dag_run
from .support.environment import CHART, free_port
from .support.object_stores import seaweedfs
from .support.programs import from_debian, serving
from .support.solo import solo_installed
from .support.tools import helm, run
from .support.waiting import wait_until

OURS = 'job="kubedag", namespace="kubedag"'
ANOTHERS = 'job="kubedag", namespace="other"'
SALES = 'job="kubedag", namespace="data", dag="sales"'
# 90 minutes of a healthy controller, a sample a minute. OURS stands for its labels.
HEALTHY = {
    'kubedag_leader{OURS, pod="a"}': "1x90",
    'kubedag_leader{OURS, pod="b"}': "0x90",
    "process_start_time_seconds{OURS}": "100x90",
    "kubedag_store_ok{OURS}": "1x90",
    "kubedag_store_full{OURS}": "0x90",
    "kubedag_store_size_bytes{OURS}": "1000x90",
    "kubedag_store_free_bytes{OURS}": "110x90",
    "kubedag_volume_free_bytes{OURS}": "30x90",
    "kubedag_removed_runs_total{OURS}": "7x90",
    "kubedag_log_url_ok{OURS}": "1x90",
    "kubedag_backup_ok{OURS}": "1x90",
    "kubedag_backup_timestamp_seconds{OURS}": "0+60x90",
    "kubedag_backup_interval_seconds{OURS}": "1170x90",
    'kubedag_api_requests_total{OURS, code="200"}': "0+100x90",
    'kubedag_api_requests_total{OURS, code="404"}': "0+100x90",
    'kubedag_api_requests_total{OURS, code="503"}': "0+10x90",
    'kubedag_queue_depth{OURS, queue="dags"}': "100x90",
    'kubedag_queue_depth{OURS, queue="progress"}': "5000x90",
    'kubedag_dags{OURS, state="paused"}': "3x90",
    'kubedag_dags{OURS, state="stalled"}': "0x90",
    f'kubedag_runs_total{{{SALES}, state="success"}}': "0+1x90",
    f'kubedag_runs_total{{{SALES}, state="failed"}}': "2x90",
}
# The series that goes wrong from minute 20 on, its values, the minute by which the alert fires, and values
# that are too brief or too mild for it.
TROUBLES = [
    ("KubedagHasNoLeader", 'kubedag_leader{OURS, pod="a"}', "1x19 0x40", 25, "1x19 0x3 1x36"),
    ("KubedagHasNoLeader", 'kubedag_leader{OURS, pod="a"}', "1x19 stale", 25, "1x19 stale _x2 1x37"),
    ("KubedagKeepsRestarting", "process_start_time_seconds{OURS}", "1x19 2+1x40", 24, "1x19 2 3 4x38"),
    ("KubedagCannotWriteToItsDatabase", "kubedag_store_ok{OURS}", "1x19 0x40", 22, "1x19 0 1x39"),
    ("KubedagVolumeIsFull", "kubedag_store_full{OURS}", "0x19 1 0x39", 23, "0x60"),
    ("KubedagVolumeIsNearlyFull", "kubedag_store_free_bytes{OURS}", "110x19 90x40", 25, "110x19 90x3 110x36"),
    ("KubedagVolumeIsNearlyFull", "kubedag_volume_free_bytes{OURS}", "30x19 10x40", 25, "30x19 10x3 30x36"),
    ("KubedagRemovesRunsEarly", "kubedag_removed_runs_total{OURS}", "0x19 1x40", 20, "7x19 0x40"),
    ("KubedagCannotWriteToItsLogUrl", "kubedag_log_url_ok{OURS}", "1x19 0x40", 35, "1x19 0x10 1x29"),
    ("KubedagBackupFails", "kubedag_backup_ok{OURS}", "1x19 0x40", 35, "1x19 0x10 1x29"),
    ("KubedagBackupIsOverdue", "kubedag_backup_timestamp_seconds{OURS}", "0x90", 80, "0x69 4200x20"),
    ("KubedagApiCallsFail", 'kubedag_api_requests_total{OURS, code="0"}', "0x19 0+50x40", 35, "0x19 500x40"),
    ("KubedagFallsBehind", 'kubedag_queue_depth{OURS, queue="dags"}', "0x19 101x40", 30, "0x19 900x8 0x31"),
    ("KubedagDagIsStalled", 'kubedag_dags{OURS, state="stalled"}', "0x19 1x40", 35, "0x19 1x10 0x29"),
    ("KubedagRunFailed", f'kubedag_runs_total{{{SALES}, state="failed"}}', "0x19 1x40", 20, "2x19 0x40"),
]


def rendered(namespace):
    text = helm("template", "kubedag", CHART, "-n", namespace, "--set", "monitoring.enabled=true").stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


def write_rules(chart, folder):
    spec = chart["PrometheusRule", "kubedag"]["spec"]
    (folder / "rules.yaml").write_text(yaml.safe_dump(spec))
    return [rule for group in spec["groups"] for rule in group["rules"]]


def test_each_alert_fires_for_its_trouble_and_for_no_other(tmp_path):
    def case(name, changed, firing):
        """`firing` has, for some minutes, the one alert that fires then, or None."""
        series = [{"series": key.replace("OURS", OURS), "values": each} for key, each in (HEALTHY | changed).items()]
        checks = [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
            }
            for minute, alert in firing.items()
        ]
        return {"name": name, "interval": "1m", "input_series": series, "promql_expr_test": checks}

    rules = write_rules(rendered("kubedag"), tmp_path)
    assert {rule["alert"] for rule in rules} == {alert for alert, *_ in TROUBLES}
    cases = [case("healthy", {}, dict.fromkeys(range(90)))]
    for alert, series, bad, minute, harmless in TROUBLES:
        never = dict.fromkeys(range(minute + 10))
        cases += [case(alert, {series: bad}, {19: None, minute: alert}), case(f"no {alert}", {series: harmless}, never)]
        if "OURS" in series:
            cases.append(case(f"another install's {alert}", {series.replace("OURS", ANOTHERS): bad}, never))
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": cases}))
    assert "SUCCESS" in run(from_debian("promtool"), "test", "rules", tmp_path / "tests.yaml").stdout


def scrape_config(solo, chart):
    """What the Prometheus Operator makes of the ServiceMonitor."""
    monitor = chart["ServiceMonitor", "kubedag"]["spec"]
    [endpoint] = monitor["endpoints"]
    selector = ",".join(f"{name}={value}" for name, value in monitor["selector"]["matchLabels"].items())
    [service] = solo.kube.list("Service", solo.namespace, selector)
    name = service["metadata"]["name"]
    [subset] = solo.kube.wait_for("Endpoints", name, solo.namespace, lambda it: it.get("subsets"))["subsets"]
    [port] = [each["port"] for each in subset["ports"] if each["name"] == endpoint["port"]]
    targets = [f"{each['ip']}:{port}" for each in subset.get("addresses") or subset["notReadyAddresses"]]
    # The test cluster fills no such Secret, so ask for the token of the account that it names.
    secret = chart["Secret", endpoint["authorization"]["credentials"]["name"]]
    account = secret["metadata"]["annotations"]["kubernetes.io/service-account.name"]
    return {
        "job_name": name,
        "scheme": endpoint["scheme"],
        "honor_labels": endpoint["honorLabels"],
        "tls_config": {"insecure_skip_verify": endpoint["tlsConfig"]["insecureSkipVerify"]},
        "authorization": {"credentials": solo.kube.token(account, solo.namespace)},
        "static_configs": [{"targets": targets, "labels": {"namespace": solo.namespace}}],
    }


@contextlib.contextmanager
def prometheus(folder, *jobs):
    """Gives a function that reads its API."""
    often = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    config = {"global": often, "rule_files": ["rules.yaml"], "scrape_configs": jobs}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    port = free_port()
    options = f"--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:{port}"
    with (
        serving([from_debian("prometheus"), *options.split()], port, folder / "prometheus.log", cwd=folder),
        requests.Session() as http,
    ):
        http.trust_env = False
        wait_until(lambda: http.get(f"http://127.0.0.1:{port}/-/ready").ok, "Prometheus")
        yield lambda path, **params: http.get(f"http://127.0.0.1:{port}/api/v1/{path}", params=params).json()["data"]


@pytest.mark.slow
def test_prometheus_scrapes_a_controller_finds_what_the_rules_name_and_alerts_on_a_failed_run(kube, tmp_path):
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(seaweedfs())  # only a controller that makes backups has their metrics
        env = [{"name": name, "value": value} for name, value in store.env.items()]
        solo = stack.enter_context(solo_installed(kube, storage={"url": store.url}, env=env))
        chart, role = rendered(solo.namespace), f"kubedag:{solo.namespace}:metrics-reader"
        solo.apply(chart["ServiceAccount", "kubedag-metrics"], chart["ClusterRoleBinding", role])
        stack.callback(kube.delete, "ClusterRoleBinding", role)
        solo.apply(dag("sales", {"id": "load", "bash": "false"}))
        solo.start()
        rules, job = write_rules(chart, tmp_path), scrape_config(solo, chart)
        stranger = job | {
            "job_name": "stranger",
            "authorization": {"credentials": kube.token("default", solo.namespace)},
        }
        ask = stack.enter_context(prometheus(tmp_path, job, stranger))

        def errors():
            return {each["labels"]["job"]: each["lastError"] for each in ask("targets")["activeTargets"]}

        def alerts():
            return [each for each in ask("alerts")["alerts"] if each["state"] == "firing"]

        wait_until(lambda: "403" in errors().get("stranger", ""), "the refusal of an account with no role")
        # There has been no failed call, so there is no series with such a code.
        selectors = {
            re.sub(r", code=~[^}]*", "", each) for rule in rules for each in re.findall(r"\w+{.*?}", rule["expr"])
        }
        assert len(selectors) >= len(rules)
        for selector in selectors:
            wait_until(lambda: ask("query", query=selector)["result"], selector, timeout=60)  # noqa: B023
        assert not alerts()

        solo.apply(dag_run("first", "sales"))
        [alert] = wait_until(alerts, "an alert")
        assert alert["labels"]["alertname"] == "KubedagRunFailed"
        assert alert["annotations"]["summary"] == f"A run of {solo.namespace}/sales has failed."
        assert [rule["health"] for rule in ask("rules")["groups"][0]["rules"]] == ["ok"] * len(rules)
        solo.no_task_pods()  # so that the uninstall needs no hook
