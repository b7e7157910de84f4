"""From the rules of a DAG's Params to its paramsSchema. A task checks the file's own rules again."""

from kubedag.airflow.translate.scope import Scope, present
from kubedag.resources.values import Json


def translate_param_rules(scope: Scope) -> tuple[Json | None, bool]:
    """The schema, and whether it has all of the rules."""
    params = {str(key): scope.dag.params.get_param(key) for key in scope.dag.params}
    if not any(getattr(param, "schema", None) for param in params.values()):
        return None, True
    from kubedag.resources.param_rules import checkable_rules
    from kubedag.resources.params_schema import check_schema, find_breaches

    properties, required, is_whole = {}, [], True
    for key, param in params.items():
        given = (param.schema or {}) | present({"description": param.description})
        rules, has_all = checkable_rules(given, scope.shown)
        is_whole &= has_all
        if rules:
            properties[key] = rules
        # A null in `params` does not outlast `kubectl apply`.
        if not param.has_value and find_breaches({"properties": {key: rules}}, {key: None}):
            required.append(key)
    schema = present({"type": "object", "properties": properties, "required": required})
    # Airflow has accepted these defaults, so a schema that refuses one is not the same.
    defaults = {key: value for key, value in scope.params(scope.dag.params).items() if value is not None}
    if not properties or check_schema(schema) or find_breaches({"properties": properties}, defaults):
        return None, False
    return schema, is_whole
