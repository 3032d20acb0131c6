"""The OpenAPI document, made from the operations."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec
from msgspec import Struct

from tenure.web.api.operations import Operation

_REPEATED = ("id", "state", "queue", "task", "tag", "arg")
_TYPES = {
    **dict.fromkeys(["id", "limit", "before", "parent"], "integer"),
    **dict.fromkeys(["all", "past_due", "allQueues", "disableScheduling"], "boolean"),
}
_PROBLEMS = {
    400: "The input cannot be used.",
    401: "There are no valid credentials.",
    403: "The caller lacks the right, or the request came from another site.",
    404: "There is no such job or schedule.",
    409: "Its present state does not allow this.",
    413: "The body is too large.",
    503: "The database cannot be used.",
}


class Problem(Struct):
    error: str


def document(operations: Sequence[Operation], prefix: str) -> dict[str, Any]:
    kinds = list({Problem: 0, **{kind: 0 for one in operations for kind in (one.body, one.answer) if kind}})
    made, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    content = {kind: {"application/json": {"schema": one}} for kind, one in zip(kinds, made, strict=True)}
    paths: dict[str, dict[str, Any]] = {}
    for one in operations:
        path = one.path.replace(":path}", "}")
        entry = paths.setdefault(path, {})[one.method.lower()] = {
            "operationId": one.name,
            "summary": one.summary,
            "description": f"Needs the right to {one.right}.",
            "tags": [path.split("/")[2]],
            "parameters": [
                *(
                    {"name": name, "in": "path", "required": True, "schema": _schema(name)}
                    for name in re.findall(r"{(\w+)}", path)
                ),
                *(_parameter(name, meaning) for name, meaning in one.query.items()),
            ],
            "responses": {
                str(one.status): {"description": "Done.", "content": content[one.answer]},
                **{str(status): {"$ref": f"#/components/responses/{status}"} for status in _PROBLEMS},
            },
        }
        if one.body:
            required = any(field.required for field in msgspec.structs.fields(one.body))
            entry["requestBody"] = {"required": required, "content": content[one.body]}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tenure", "version": version("tenure")},
        "servers": [{"url": prefix or "/"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "responses": {
                str(status): {"description": meaning, "content": content[Problem]}
                for status, meaning in _PROBLEMS.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schema(name: str) -> dict[str, Any]:
    return {"type": _TYPES.get(name, "string")}


def _parameter(name: str, meaning: str) -> dict[str, Any]:
    schema = {"type": "array", "items": _schema(name)} if name in _REPEATED else _schema(name)
    return {"name": name, "in": "query", "description": meaning, "schema": schema}
