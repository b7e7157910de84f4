"""Rewrites a model's JSON schema as the structural schema that a CRD needs, with CEL for what it cannot say."""

from collections.abc import Iterable

from kubedag.resources.kinds import KINDS
from kubedag.resources.values import Json, Model, OneOf, listed

OPEN: Json = {"x-kubernetes-preserve-unknown-fields": True}
# A structural schema allows a field one type only. The controller checks these.
_SEVERAL_SHAPES = {"onFailure", "onRetry", "onSuccess", "forEach"}
_LIST_KEYS = {"tasks": "id", "conditions": "type"}
# A default would be written into each task, and would then override the Dag's `defaults`.
_DROPPED = {"default", "title", "$defs"}


def structural_schema(model: type[Model]) -> Json:
    schema = model.model_json_schema()
    return _convert(schema, schema.get("$defs", {}))


def _convert(schema: Json, definitions: Json, field: str = "") -> Json:
    described: Json = {"description": " ".join(schema["description"].split())} if "description" in schema else {}
    if field in _SEVERAL_SHAPES:
        return described | OPEN
    if field == "retryBackoff":
        # Each keyword judges only values of its own type, so between them they leave booleans and numbers.
        others = [{"maxLength": 0, "minLength": 1}, {"maxItems": 0, "minItems": 1}]
        return (
            described
            | OPEN
            | {"minimum": 1, "maximum": 100, "allOf": [*others, {"maxProperties": 0, "minProperties": 1}]}
        )
    if "$ref" in schema:
        return _convert(definitions[schema["$ref"].rpartition("/")[2]], definitions) | described
    if "anyOf" in schema:
        (member,) = (member for member in schema["anyOf"] if member.get("type") != "null")
        return _convert(member, definitions) | described
    result = described | {key: value for key, value in schema.items() if key not in _DROPPED and key not in described}
    if "exclusiveMaximum" in result:
        result["maximum"] = result.pop("exclusiveMaximum") - 1
    values = result.pop("additionalProperties", False)
    if values:
        result |= OPEN if values is True else {"additionalProperties": _convert(values, definitions)}
    if "items" in result:
        result["items"] = _convert(result["items"], definitions)
        if field in _LIST_KEYS:
            result |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [_LIST_KEYS[field]]}
    if "properties" in result:
        result["properties"] = {name: _convert(each, definitions, name) for name, each in schema["properties"].items()}
        if rules := _rules(schema["title"]):
            result["x-kubernetes-validations"] = rules
    return result


def _rules(model: str) -> list[Json]:
    rules = [
        {"rule": f"{_count(group.choices())} == 1", "message": f"give exactly one of {listed(group.choices())}"}
        for group in OneOf.__subclasses__()
        if group.__name__ == model
    ]
    if model in ("Task", "TaskFields"):
        rules.append({"rule": f"{_count(KINDS)} <= 1", "message": f"a task has only one kind of {listed(KINDS)}"})
    if model == "Wait":
        rule = "has(self.dag) || !has(self.task)"
        rules.append({"rule": rule, "message": "task needs dag"})
    if model == "DagSpec":
        rules += [
            {
                "rule": f"has(self.defaults) && ({_any_kind('self.defaults')}) || self.tasks.all(t, {_any_kind('t')})",
                "message": f"each task needs a kind: {listed(KINDS, 'or')}",
                "fieldPath": ".tasks",
            },
            {
                "rule": "!has(self.startDate) || !has(self.startDaysAgo)",
                "message": "give either startDate or startDaysAgo",
            },
        ]
    return rules


def _count(fields: Iterable[str]) -> str:
    # `for` is a reserved word in CEL.
    return " + ".join(f"(has(self.{'__for__' if field == 'for' else field}) ? 1 : 0)" for field in fields)


def _any_kind(task: str) -> str:
    return " || ".join(f"has({task}.{kind})" for kind in KINDS)
