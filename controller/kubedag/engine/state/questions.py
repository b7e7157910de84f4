"""What a task has asked a person: see protocol.questions."""

import json
from dataclasses import dataclass

from pydantic import BaseModel, Field

from kubedag.protocol.questions import MAX_QUESTION_BYTES
from kubedag.resources.values import Json


class Form(BaseModel):
    subject: str
    body: str = ""
    problem: str = ""  # why it asks again
    options: list[str] = Field(min_length=1)
    multiple: bool = False
    defaults: list[str] | None = None  # the options that are chosen at first
    rules: dict[str, Json] = Field({}, max_length=200)  # a JSON Schema for each param
    values: Json = {}  # of the params that have a default
    users: list[str] = []  # who may answer. With none, whoever may send a signal
    resumption: Json = {}  # only the task reads this


@dataclass(frozen=True, slots=True)
class Question:
    """It keeps JSON as text, which is small, and which any database takes."""

    text: str
    until: float | None = None
    answer: str | None = None

    @classmethod
    def of(cls, asked: bytes, until: float | None) -> "Question":
        """Raises ValueError."""
        if len(asked) > MAX_QUESTION_BYTES:
            raise ValueError(f"it is over {MAX_QUESTION_BYTES >> 10} KiB")
        Form.model_validate_json(asked)
        return cls(asked.decode(), until)

    @property
    def form(self) -> Form:
        return Form.model_validate(json.loads(self.text))
