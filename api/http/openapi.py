"""The OpenAPI document, made from the endpoints and the structs that they decode and encode."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from api.http.endpoint import Endpoint
from api.http.replies import PROBLEM
from api.schemas import Health, Problem

_REFERENCE = "#/components/schemas/{name}"
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry with the same key and body gets the first result, and appends nothing",
    "schema": {"type": "string", "pattern": "^[ -~]{1,255}$"},
}
_PROBES = {"/healthz": "The process is alive.", "/readyz": "The node can take writes."}


def openapi_document(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    """OpenAPI 3.1."""
    shapes = list(dict.fromkeys(t for e in endpoints for t in (Problem, Health, *e.takes.values(), *e.gives.values())))
    found, components = msgspec.json.schema_components(shapes, ref_template=_REFERENCE)
    schemas = dict(zip(shapes, found, strict=True)) | {bytes: {"type": "string"}}

    def described(status: int, types: dict[str, Any]) -> dict[str, Any]:
        content = {media_type: {"schema": schemas[shape]} for media_type, shape in types.items()}
        return {"description": HTTPStatus(status).phrase, "content": content}

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        refusals = [400, 401, 403, 404, 409, 413, 422, 503]
        operation = {
            "operationId": endpoint.handler.__name__,
            "tags": [endpoint.handler.__module__.rpartition(".")[2]],
            "summary": endpoint.handler.__name__.replace("_", " ").capitalize(),
            "description": f"{endpoint.handler.__doc__} Roles: {', '.join(endpoint.roles) or 'any'}.",
            "parameters": _parameters(endpoint),
            "responses": {str(status): described(status, endpoint.gives) for status in endpoint.statuses}
            | {str(status): described(status, {PROBLEM: Problem}) for status in refusals},
        }
        if endpoint.takes:
            operation["requestBody"] = {"required": True, "content": described(200, endpoint.takes)["content"]}
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    for path, description in _PROBES.items():
        responses = {"200": described(200, {"application/json": Health}), "503": described(503, {PROBLEM: Problem})}
        probe = {"operationId": path[1:], "tags": ["probes"], "summary": path[1:], "description": description}
        paths[path] = {"get": probe | {"security": [], "parameters": [], "responses": responses}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Verdict Ledger", "version": version("verdict-ledger")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _parameters(endpoint: Endpoint) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", endpoint.path)
    ]
    [query] = msgspec.json.schema_components([endpoint.query])[1].values()
    for name, schema in query["properties"].items():
        # A parameter is left out rather than null.
        plain = next(option for option in schema.get("anyOf", [schema]) if option.get("type") != "null")
        parameters.append({"name": name, "in": "query", "required": name in query["required"], "schema": plain})
    return parameters + [_KEY] * endpoint.is_write
