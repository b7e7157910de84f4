"""Notes which DAGs and assets an operator names, for the graph across Dags. No run depends on it."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from airflow.sdk.definitions.asset import BaseAsset

from kubedag.airflow.library.asset_names import asset_names
from kubedag.airflow.translate.scope import Scope, present
from kubedag.core.dependencies import OPERATORS, OTHER_NAMES_OPTION, UNKNOWN
from kubedag.resources.templated import is_template
from kubedag.resources.values import Json


def dependency_options(scope: Scope, task: Any) -> Json:
    classes = {each.__name__ for each in (task.operator_class if task.is_mapped else type(task)).__mro__}
    options = {
        option: sorted({_name(scope, each) for each in _values(task, argument)})
        for class_name, (_, argument, option) in OPERATORS.items()
        if class_name in classes
    }
    names = [asset_names(each) for each in task.outlets if isinstance(each, BaseAsset)]
    others = {name for each in names for name in each[1:]} - {name for each in names for name in each[:1]}
    return present(options | {OTHER_NAMES_OPTION: sorted(others)})


def _values(task: Any, argument: str) -> list[object]:
    """Those that the argument takes in all instances. What an upstream task will give counts as one."""
    if not task.is_mapped:
        return [getattr(task, argument, None)]
    expanded = task._get_specified_expand_input().value
    if isinstance(expanded, list):  # by expand_kwargs
        shared = task.partial_kwargs.get(argument)
        return [each.get(argument, shared) if isinstance(each, dict) else None for each in expanded]
    if isinstance(expanded, dict) and argument in expanded:
        return list(values) if isinstance(values := expanded[argument], list | tuple) else [None]
    return [task.partial_kwargs.get(argument)]


def _name(scope: Scope, value: object) -> str:
    if not isinstance(value, str) or is_template(value):
        return UNKNOWN
    # What the file spells out tells nothing of a Variable, even if one's value happens to be part of it.
    is_hidden = scope.lookups.is_private(value) and value not in _literals_of(scope.file.path)
    return UNKNOWN if is_hidden else value


@cache
def _literals_of(path: Path) -> set[object]:
    return {node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant)}
