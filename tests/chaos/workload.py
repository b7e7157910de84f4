"""The Dags that run under the faults. Each task hands the ledger its upstream task's XCom."""

from tests.e2e.support.dags import dag
from tests.e2e.support.environment import BUSYBOX_IMAGE

SMALL, LARGE = 32, 64 << 10  # a large XCom travels in the sidecar's log, and not in its termination message
_FAN = 8

# For each task of `work`, the one whose XCom it reads.
SOURCES = {"first": None, "large": "first", "shell": "first", "last": "large"}
SOURCES |= {f"script{n}": "shell" for n in range(_FAN)} | {f"plain{n}": "first" for n in range(_FAN)}
PUSHERS = frozenset(filter(None, SOURCES.values()))

_DEFAULTS = {"retries": 8, "retryDelay": "1s"}
_PYTHON = """
import socket
from http.client import HTTPConnection

def main(ti):
    got = ti.xcom_pull(task_ids={source!r}) if {source!r} else "nothing"
    ledger = HTTPConnection({host!r})
    ledger.request("POST", "{path}/" + socket.gethostname(), str(got))
    return ledger.getresponse().read().decode()
"""


def work(url, edition):
    def python(id, size=SMALL):
        source = _PYTHON.format(source=SOURCES[id], host=url.removeprefix("http://"), path=f"/{edition}/{size}")
        return {"python": {"source": source}}

    def kind_of(id):
        if id in ("first", "large", "last"):
            return python(id, LARGE if id == "large" else SMALL)
        call = _call(url, edition, f"{{{{ ti.xcom_pull(task_ids='{SOURCES[id]}') }}}}")
        return {"image": BUSYBOX_IMAGE} | (_container(call) if id.startswith("plain") else {"bash": call})

    tasks = [
        {"id": id, "upstream": [source] if source else [], "xcom": id in PUSHERS, **kind_of(id)}
        for id, source in SOURCES.items()
    ]
    return dag("work", *tasks, defaults=_DEFAULTS)


def ticking(url, start, end=None):
    task = {"id": "tick", "image": BUSYBOX_IMAGE, **_container(_call(url, 0, "nothing"))}
    dates = {"startDate": start.isoformat()} | ({"endDate": end.isoformat()} if end else {})
    schedule = {"schedule": "* * * * *", "timetable": "trigger", "catchup": True, "maxActiveRuns": 2}
    return dag("ticking", task, defaults=_DEFAULTS, history={"dagRuns": 3}, **schedule, **dates)


def endless():
    return dag("doomed", {"id": "sleep", "image": BUSYBOX_IMAGE, "bash": "sleep 3600"}, defaults=_DEFAULTS)


def _call(url, edition, got):
    return f'wget -q -O - --post-data "{got}" "{url}/{edition}/{SMALL}/$HOSTNAME"'


def _container(call):
    """It exits 0 when it is told to stop, so that its pod reads Succeeded."""
    return {"container": {"command": ["sh", "-c", f"trap 'exit 0' TERM; {call} & wait $!"]}}
