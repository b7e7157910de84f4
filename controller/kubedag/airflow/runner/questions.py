"""Human in the loop: hands an operator's request to the controller, and resumes the operator with the answer."""

import json
import time
from datetime import UTC, datetime
from typing import Any

from airflow.sdk import Param, serde
from airflow.sdk.definitions._internal.types import is_arg_set
from airflow.sdk.exceptions import ParamValidationError

from kubedag.agent.errors import Problem
from kubedag.agent.session import Session
from kubedag.protocol.job import Json
from kubedag.protocol.questions import MAX_QUESTION_BYTES, QUESTION_KEY

_TIMED_OUT = {"error": "Nobody answered within the response_timeout.", "error_type": "timeout"}
_MAX_BODY_BYTES = MAX_QUESTION_BYTES // 2


class Questions:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._request: Any = None
        self._asked: Json = json.loads(session.context.get("question", "{}"))
        self._answer: Json = json.loads(session.context.get("answer", "{}"))

    def CreateHITLDetailPayload(self, msg: Any) -> None:
        self._request = msg

    def ask(self, pause: Any) -> None:
        """`pause` is the SDK's AwaitInputTask."""
        if (request := self._request) is None:
            raise Problem("The operator waits for input, but has made no request that a person could answer")
        if not self._session.job["xcom"]:
            raise Problem("A task that asks a person needs its XComs. Remove `xcom: false`")
        params = {name: _described(it) for name, it in (request.params or {}).items()}
        hide = self._session.hide_in_result
        form = {
            "subject": hide(request.subject),
            "body": _shortened(hide(request.body or "")),
            "options": request.options,
            "multiple": request.multiple,
            "defaults": request.defaults,
            "rules": {name: _rules_of(it) for name, it in params.items()},
            "values": {name: it["value"] for name, it in params.items() if is_arg_set(it["value"])},
            "users": sorted({text for user in request.assigned_users or () for text in (user.id, user.name)}),
            "resumption": {
                "method": pause.next_method,
                "kwargs": pause.next_kwargs or {},
                "until": None if pause.timeout is None else time.time() + pause.timeout.total_seconds(),
            },
        }
        self._send(form)

    def ask_again_if_wrong(self) -> bool:
        """The controller cannot check every rule of a Param, such as a pattern with lookaround."""
        for name, value in self._answer.get("params_input", {}).items():
            try:
                Param(schema=self._asked["rules"][name]).resolve(value)
            except ParamValidationError as error:
                why = f"The last answer was refused: {name}: {str(error).splitlines()[0]:.300}"
                print(why)
                self._send(self._asked | {"problem": self._session.hide_in_result(why)})
                return True
        return False

    def resumption(self) -> dict[str, Any]:
        """What the operator starts from. It is empty unless an earlier attempt of this try has asked."""
        if not (saved := self._asked.get("resumption")):
            return {}
        return {
            "next_method": saved["method"],
            "next_kwargs": saved["kwargs"] | {"event": serde.serialize(self._event())},
        }

    def _event(self) -> Json:
        asked, answer = self._asked, self._answer
        if answer:
            user, at = {"id": answer["sender"], "name": answer["sender"]}, answer["at"]
            chosen, params = answer["chosen_options"], answer["params_input"]
        elif asked["defaults"] is None:
            return _TIMED_OUT
        else:
            user, at = None, asked["resumption"]["until"]
            chosen, params = asked["defaults"], dict.fromkeys(asked["rules"]) | asked["values"]
        return {
            "chosen_options": chosen,
            "params_input": params,
            "responded_at": datetime.fromtimestamp(at, UTC),
            "responded_by_user": user,
            "timedout": not answer,
        }

    def _send(self, form: Json) -> None:
        self._session.xcom_push(QUESTION_KEY, form)
        self._session.finish("not_yet", again_at=form["resumption"]["until"])


def _described(param: Any) -> Json:
    """An operator of one's own may give a plain value."""
    return param if isinstance(param, dict) and "value" in param else {"value": param}


def _rules_of(param: Json) -> Json:
    description = {"description": param["description"]} if param.get("description") else {}
    return dict(param.get("schema") or {}) | description


def _shortened(body: str) -> str:
    if len(data := body.encode(errors="replace")) <= _MAX_BODY_BYTES:
        return body
    print(body)
    return f"{data[:_MAX_BODY_BYTES].decode(errors='ignore')}\n\n(It goes on in the task's log.)"
