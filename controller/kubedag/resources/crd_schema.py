"""Rewrites a model's JSON schema as the structural schema that a CRD needs, with CEL for what it cannot say."""

from collections.abc import Iterable

from kubedag.resources.kinds import MANIFEST_KINDS
from kubedag.resources.task import MAX_TASKS
from kubedag.resources.values import Json, Model, OneOf, listed

OPEN: Json = {"x-kubernetes-preserve-unknown-fields": True}
# For each has() on a task the API server copies the task's whole schema, and it runs the rules again at every write
# of the status. Past this many tasks, the controller alone checks their kinds.
MAX_TASKS_FOR_CEL = 25
# A structural schema allows a field one type only. The controller checks these.
_SEVERAL_SHAPES = {"onFailure", "onLate", "onRetry", "onSuccess", "forEach", "cache"}
_LIST_KEYS = {"tasks": "id", "conditions": "type"}
# A structural schema cannot refer to itself, so the controller checks what is inside a group.
_OF_GROUPS: Json = {
    "tasks": {"type": "array", "minItems": 1, "maxItems": MAX_TASKS, "items": {"type": "object"} | OPEN},
    "defaults": {"type": "object"} | OPEN,
}
# A default would be written into each task, and would then override the Dag's `defaults`.
_DROPPED = {"default", "title", "$defs"}


def structural_schema(model: type[Model]) -> Json:
    schema = model.model_json_schema()
    return _convert(schema, schema.get("$defs", {}))


def _convert(schema: Json, definitions: Json, field: str = "") -> Json:
    described = _described(schema)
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
    if field == "conf":
        # CEL's == misses a renamed key in an open object, but not in a map of open values.
        result["additionalProperties"] = OPEN | {"nullable": True}
    elif values:
        result |= OPEN if values is True else {"additionalProperties": _convert(values, definitions)}
    if "items" in result:
        result["items"] = _convert(result["items"], definitions)
        if field in _LIST_KEYS and "properties" in result["items"]:
            result |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [_LIST_KEYS[field]]}
    if result.get("properties") == {}:  # the API server drops it, and a tool that compares would see drift for ever
        del result["properties"]
    if "properties" in result:
        properties = schema["properties"]
        if schema["title"] == "Task":
            properties = properties | {name: _described(properties[name]) | each for name, each in _OF_GROUPS.items()}
        result["properties"] = {name: _convert(each, definitions, name) for name, each in properties.items()}
        if rules := _rules(schema["title"]):
            result["x-kubernetes-validations"] = rules
    return result


def _described(schema: Json) -> Json:
    return {"description": " ".join(schema["description"].split())} if "description" in schema else {}


def _rules(model: str) -> list[Json]:
    rules = [
        {"rule": f"{_count(group.choices())} == 1", "message": f"give exactly one of {listed(group.choices())}"}
        for group in OneOf.__subclasses__()
        if group.__name__ == model
    ]
    if model == "TaskFields":
        rules.append(
            {"rule": f"{_count(MANIFEST_KINDS)} <= 1", "message": f"give at most one of {listed(MANIFEST_KINDS)}"}
        )
    if model == "Wait":
        rules.append({"rule": "has(self.dag) || !has(self.task)", "message": "task needs dag"})
    if model == "DagSpec":
        one_start = "!has(self.startDate) || !has(self.startDaysAgo)"
        rules += [{"rule": one_start, "message": "give either startDate or startDaysAgo"}, _one_kind_a_task()]
    return rules


def _one_kind_a_task() -> Json:
    can_inherit = f"has(self.defaults) && {_count(MANIFEST_KINDS, 'self.defaults')} > 0"
    is_right = f"[{_count([*MANIFEST_KINDS, 'tasks', 'uses'], 't')}].all(n, n == 1 || n == 0 && {can_inherit})"
    advice = f"needs exactly one kind of {listed(MANIFEST_KINDS)}, or uses, or tasks of its own"
    return {
        "rule": f"size(self.tasks) > {MAX_TASKS_FOR_CEL} || self.tasks.all(t, {is_right})",
        "message": f"each task {advice}",
        # Kubernetes 1.29 has no format(), and can bound the cost of + only where it sees which field t.id is.
        "messageExpression": f"self.tasks.map(t, !{is_right}, 'the task ' + t.id + ' {advice}')[0]",
        "fieldPath": ".tasks",
    }


def _count(fields: Iterable[str], owner: str = "self") -> str:
    # `for` is a reserved word in CEL.
    return " + ".join(f"(has({owner}.{'__for__' if field == 'for' else field}) ? 1 : 0)" for field in fields)
