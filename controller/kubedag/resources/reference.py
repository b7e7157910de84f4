"""Fills the reference's field tables from the models: `python -m kubedag.resources.reference FOLDER`.

A page asks for a table with `<!-- fields: MODEL -->` and `<!-- end -->`. `MODEL - BASE` leaves out BASE's fields.
"""

import re
import sys
from functools import cache
from pathlib import Path

from pydantic.json_schema import models_json_schema

from kubedag.resources.catalog import RESOURCES
from kubedag.resources.values import QUANTITY_PATTERN, Json, format_duration

_TABLE = re.compile(r"(<!-- fields: (\w+)(?: - (\w+))? -->\n).*?(<!-- end -->)", re.DOTALL)


@cache
def definitions() -> dict[str, Json]:
    models = [model for resource in RESOURCES.values() for model in (resource.spec, resource.status)]
    found: dict[str, Json] = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    return found


def filled(page: str) -> str:
    return _TABLE.sub(lambda match: f"{match[1]}{_table(match[2], match[3])}\n{match[4]}", page)


def _table(model: str, base: str | None) -> str:
    schema = definitions()[model]
    inherited = definitions()[base]["properties"] if base else {}
    is_status = model.endswith("Status") or model in ("Condition", "SourceError")
    rows = [["Field", "Type", "Default", "Meaning"], ["---"] * 4]
    for name, field in schema["properties"].items():
        if name not in inherited:
            default = "required" if name in schema.get("required", ()) else _default(field)
            rows.append([f"`{name}`", _type(field), default, " ".join(field["description"].split())])
    return "\n".join(f"| {' | '.join(row[:2] + row[3:] if is_status else row)} |" for row in rows)


def _type(field: Json) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return "`{}`" if name == "Empty" else str(name)
    if members := field.get("anyOf") or field.get("oneOf"):
        return " or ".join(_type(member) for member in members if member.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "x-kubernetes-int-or-string" in field:
        return "duration"
    if field.get("pattern") == QUANTITY_PATTERN:
        return "quantity"
    if field["type"] == "array":
        return f"list of {_type(field['items'])}" if field["items"] else "list"
    return "mapping" if field["type"] == "object" else str(field.get("format", field["type"]))


def _default(field: Json) -> str:
    value = field.get("default")
    if value in (None, "", []) or isinstance(value, dict):
        return ""
    if "x-kubernetes-int-or-string" in field:
        return f"`{format_duration(value)}`"
    if isinstance(value, list):
        return f"`[{', '.join(value)}]`"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*.md"):
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
