"""What the controller has stored about a namespace's attempts, read inside its pod."""

import json
from types import SimpleNamespace

from .environment import CONTROLLER_NAMESPACE
from .tools import kubectl

_QUERY = """
import json, os, sys
from sqlalchemy import create_engine, select
from kubedag.store.logs import read_log
from kubedag.store.tables import attempts, runs
url = os.environ["KUBEDAG_DATABASE_URL"].replace("postgresql://", "postgresql+psycopg://")
query = select(attempts).join(runs, runs.c.id == attempts.c.run).where(runs.c.namespace == sys.argv[1])
with create_engine(url).connect() as connection:
    rows = connection.execute(query.order_by(attempts.c.number)).all()
    print(json.dumps([row._asdict() | {"log": read_log(connection, row.run, row.name)[0].decode()} for row in rows]))
"""


def attempts_in(controller, namespace) -> dict[str, list[SimpleNamespace]]:
    """Each task's attempts in order, with the columns of their table and `log`."""
    return attempts_known_to(controller.leader()["metadata"]["name"], CONTROLLER_NAMESPACE, namespace)


def attempts_known_to(pod, home, namespace):
    output = kubectl("exec", "-n", home, pod, "--", "python", "-c", _QUERY, namespace).stdout
    by_task = {}
    for row in json.loads(output):
        by_task.setdefault(row["task_id"], []).append(SimpleNamespace(**row))
    return by_task
