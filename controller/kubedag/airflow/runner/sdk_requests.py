"""Takes the place of Airflow's supervisor: each request of the SDK goes to the method of the same name."""

import asyncio
import json
import os
from typing import Any

from airflow.sdk.exceptions import AirflowSecretsBackendAccessDenied
from airflow.sdk.execution_time import comms

from kubedag.agent.errors import NotDefined, Problem
from kubedag.agent.session import Session
from kubedag.airflow.library.secrets import parsed, secrets_in
from kubedag.airflow.runner.assets import Assets
from kubedag.airflow.runner.questions import Questions
from kubedag.airflow.runner.runs import Runs
from kubedag.airflow.runner.task_store import TaskStore
from kubedag.airflow.runner.xcoms import Xcoms
from kubedag.protocol.job import Json

# The outcome is taken from what the SDK's `run` returns. The others serve Airflow's pages.
_NEEDS_NO_ANSWER = frozenset(
    {
        *("AwaitInputTask", "DeferTask", "RescheduleTask", "RetryTask", "SucceedTask", "TaskState"),
        *("SetRenderedFields", "SetRenderedMapIndex"),
    }
)
_SMTP_SWITCHES = (("ssl", "ssl"), ("tls", "starttls"))
_CONNECTION_FIELDS = ("conn_id", "conn_type", "host", "schema", "login", "password", "port", "extra")


class SdkRequests:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.skips: list[str] = []
        self.xcoms = Xcoms(session)
        self.assets = Assets(session)
        self.questions = Questions(session)
        self._parts = (self, self.xcoms, self.assets, self.questions, Runs(session), TaskStore(session))

    def send(self, msg: Any) -> Any:
        name = type(msg).__name__
        if name in _NEEDS_NO_ANSWER:
            return None
        for part in self._parts:
            if hasattr(part, name):
                return getattr(part, name)(msg)
        raise Problem(f"The task asked Airflow's API server for {name}, which kubedag has no counterpart of")

    async def asend(self, msg: Any) -> Any:
        return await asyncio.to_thread(self.send, msg)

    def GetConnection(self, msg: Any) -> Any:
        try:
            found = self.session.get_connection(msg.conn_id)
            fields = {name: getattr(found, name) for name in _CONNECTION_FIELDS}
        except NotDefined:
            if not (built_in := _built_in_connection(msg.conn_id)):
                return comms.ErrorResponse(error=comms.ErrorType.CONNECTION_NOT_FOUND)
            fields = dict.fromkeys(_CONNECTION_FIELDS) | built_in | {"conn_id": msg.conn_id}
        except Problem as problem:
            # Airflow would swallow any other error, and say that the Connection is missing.
            raise AirflowSecretsBackendAccessDenied(str(problem)) from None
        return comms.ConnectionResult(**fields)

    def GetVariable(self, msg: Any) -> Any:
        try:
            value = self.session.get_variable(msg.key)
        except Problem as problem:
            # Airflow would swallow any other error, and go on with the Variable's default.
            raise AirflowSecretsBackendAccessDenied(str(problem)) from None
        if value is None:
            return comms.ErrorResponse(error=comms.ErrorType.VARIABLE_NOT_FOUND)
        return comms.VariableResult(key=msg.key, value=value)

    def PutVariable(self, msg: Any) -> None:
        self.session.set_variable(msg.key, msg.value or "", msg.description)

    def DeleteVariable(self, msg: Any) -> Any:
        self.session.delete_variable(msg.key)
        return comms.OKResponse(ok=True)

    def MaskSecret(self, msg: Any) -> None:
        # A Connection's extra comes as one text, and its secrets may be printed one by one.
        inner = secrets_in(parsed(msg.value), msg.name) if isinstance(msg.value, str) else ()
        for secret in (*secrets_in(msg.value, msg.name), *inner):
            self.session.mask(secret)

    def SkipDownstreamTasks(self, msg: Any) -> None:
        self.skips += [task if isinstance(task, str) else task[0] for task in msg.tasks]


def _built_in_connection(conn_id: str) -> Json | None:
    """What an Airflow installation had without anyone defining a Connection."""
    if conn_id == "fs_default":
        return {"conn_type": "fs", "extra": '{"path": "/"}'}
    if conn_id == "google_cloud_default":
        return {"conn_type": "google_cloud_platform"}
    if conn_id != "smtp_default" or "AIRFLOW__SMTP__SMTP_HOST" not in os.environ:
        return None
    from airflow.configuration import conf

    extra = {f"disable_{name}": not conf.getboolean("smtp", f"smtp_{key}") for name, key in _SMTP_SWITCHES}
    return {
        "conn_type": "smtp",
        "host": conf.get("smtp", "smtp_host"),
        "port": conf.getint("smtp", "smtp_port"),
        "login": os.environ.get("AIRFLOW__SMTP__SMTP_USER"),
        "password": os.environ.get("AIRFLOW__SMTP__SMTP_PASSWORD"),
        "extra": json.dumps(extra),
    }
