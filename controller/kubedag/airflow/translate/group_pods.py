"""What a KubernetesPodOperator in a mapped task group takes from its item, as templates that the controller renders."""

import re
from typing import Any

from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput, MappedArgument
from airflow.sdk.definitions.xcom_arg import PlainXComArg

from kubedag.airflow.library.mapped_groups import peers_among
from kubedag.airflow.translate.scope import Scope, Untranslatable

_PULL = re.compile(r"xcom_pull\([^)]*")


def item_template(scope: Scope, argument: Any) -> str:
    """The group's items are the values of a task's output, and the positions in a list that the file gives."""
    given, name = argument._input, argument._key
    if isinstance(given, DictOfListsExpandInput):
        item = f"item[{list(given.value).index(name)}]" if len(given.value) > 1 else "item"
        values = given.value[name]
        if isinstance(values, PlainXComArg):
            return f"{{{{ {item} }}}}"
    elif isinstance(given.value, PlainXComArg):
        return f"{{{{ item[{name!r}] }}}}"
    else:
        item, rows = "item", given.value
        values = isinstance(rows, list) and [row.get(name) if isinstance(row, dict) else None for row in rows]
    if not isinstance(values, list) or not all(map(_is_text, values)) or scope.lookups.is_secret(values):
        raise Untranslatable(f"its group's {name} is neither a list of known texts nor a task's output")
    return f"{{{{ {values!r}[{item}] }}}}"


def _is_text(value: Any) -> bool:
    return all(type(each) is str for each in (value if isinstance(value, list) else [value]))


def check_pulls(task: Any) -> None:
    """From a task of the same group, Airflow's xcom_pull gives every item's value, and the controller's only one."""
    peers = peers_among(task, task.dag.tasks)
    for pull in _PULL.findall(_templated_fields(task)):
        if "map_indexes" not in pull and any(peer in pull for peer in peers):
            raise Untranslatable("it pulls the XComs of its whole group")


def check_arguments(task: Any) -> None:
    if f"{MappedArgument.__name__}(" in _templated_fields(task):
        raise Untranslatable("it uses an argument of its group outside image, cmds, arguments and env_vars")


def _templated_fields(task: Any) -> str:
    return repr([getattr(task, name, None) for name in task.template_fields])
