"""Calls a method with arguments that come from a task or a template, and so may be anything."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from pydantic import ValidationError, validate_call

from kubedag.engine.errors import Conflict
from kubedag.engine.ports.runtime import Refused
from kubedag.resources.values import Json


async def checked_call(owner: object, method: str, caller: object, arguments: Json) -> Any:
    """Raises LookupError with the text to show the task."""
    try:
        return await _validating(getattr(type(owner), method))(owner, caller, **arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise LookupError(f"{method}: {first['loc'][0]}: {first['msg']}") from error
    except RecursionError as error:
        raise LookupError(f"{method}: an argument is nested too deeply") from error
    except (Conflict, Refused) as error:
        raise LookupError(str(error)) from error


@cache
def _validating(function: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    return validate_call(function)
