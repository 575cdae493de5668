"""The OpenAPI document, made from the handlers and the structs that they decode and encode."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from litestar import Router
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute

from api.http.call import Bearer, declared
from api.http.parameters import NoQuery
from api.http.replies import JSON, PROBLEM
from api.schemas import Health, Problem
from ledger.domain.events import Role

_BINARY = {"format": "binary", "contentMediaType": "application/octet-stream"}
Upload = Annotated[str, msgspec.Meta(extra_json_schema=_BINARY)]
"""A part of a multipart body that holds a file's bytes as they are. `bytes` would be described as base64."""

_REFERENCE = "#/components/schemas/{name}"
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry with the same key and body gets the first result, and appends nothing",
    "schema": {"type": "string", "pattern": "^[ -~]{1,255}$"},
}
_PROBES = {"/healthz": "The process is alive.", "/readyz": "The node can take writes."}


@dataclass(frozen=True)
class Operation:
    """What a handler declares: by its signature, its `Bearer` guard, and the options `takes` and `gives`."""

    method: str
    path: str
    handler: HTTPRouteHandler

    @property
    def roles(self) -> tuple[Role, ...]:
        """Any one of these is needed. With none named, any principal may call."""
        return next(guard.roles for guard in self.handler.guards or () if isinstance(guard, Bearer))

    @property
    def description(self) -> str:
        return " ".join((self.handler.fn.__doc__ or "").split())

    @property
    def takes(self) -> dict[str, Any]:
        """The type of the body, by media type."""
        data = declared(self.handler, "data")
        return dict(self.handler.opt.get("takes", {JSON: data} if data else {}))

    @property
    def gives(self) -> dict[str, Any]:
        """The type of the answer, by media type."""
        return self.handler.opt.get("gives") or {JSON: self.handler.parsed_fn_signature.return_type.annotation}

    @property
    def statuses(self) -> list[int]:
        return [self.handler.status_code, *([200] if self.handler.opt.get("may_append_nothing") else [])]


def operations(router: Router) -> list[Operation]:
    """Every route of a router, always in the same order."""
    return [
        Operation(method, route.path_format, handler)
        for route in router.routes
        if isinstance(route, HTTPRoute)
        for method, handler in sorted({m: one for one in route.route_handlers for m in one.http_methods}.items())
        if method != "OPTIONS"
    ]


def openapi_document(routes: Sequence[Operation]) -> dict[str, Any]:
    """OpenAPI 3.1."""
    shapes = list(dict.fromkeys(t for e in routes for t in (Problem, Health, *e.takes.values(), *e.gives.values())))
    found, components = msgspec.json.schema_components(shapes, ref_template=_REFERENCE)
    schemas = dict(zip(shapes, found, strict=True)) | {bytes: {"type": "string", "format": "binary"}}
    for component in components.values():
        for field in component.get("properties", {}).values():
            _move_default(field)

    def described(status: int, types: dict[str, Any]) -> dict[str, Any]:
        content = {media_type: {"schema": schemas[shape]} for media_type, shape in types.items()}
        return {"description": HTTPStatus(status).phrase, "content": content}

    paths: dict[str, dict[str, Any]] = {}
    for operation in routes:
        refusals = [400, 401, 403, 404, 409, 413, 422, 503]
        entry = {
            "operationId": operation.handler.handler_name,
            "tags": operation.handler.resolve_tags(),
            "summary": operation.handler.handler_name.replace("_", " ").capitalize(),
            "description": f"{operation.description} Roles: {', '.join(operation.roles) or 'any'}.",
            "parameters": _parameters(operation),
            "responses": {str(status): described(status, operation.gives) for status in operation.statuses}
            | {str(status): described(status, {PROBLEM: Problem}) for status in refusals},
        }
        if operation.takes:
            entry["requestBody"] = {"required": True, "content": described(200, operation.takes)["content"]}
        paths.setdefault(operation.path, {})[operation.method.lower()] = entry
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


def _move_default(field: dict[str, Any]) -> None:
    """Generators take a field with a `default` to be always there, so they demand it of callers. Say it in words."""
    if default := field.pop("default", None):
        field["description"] = f"{field.get('description', '')} If left out, it is {json.dumps(default)}.".strip()


def _parameters(operation: Operation) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", operation.path)
    ]
    [query] = msgspec.json.schema_components([declared(operation.handler, "params") or NoQuery])[1].values()
    for name, schema in query["properties"].items():
        # A parameter is left out rather than null.
        plain = next(option for option in schema.get("anyOf", [schema]) if option.get("type") != "null")
        parameters.append({"name": name, "in": "query", "required": name in query["required"], "schema": plain})
    return parameters + [_KEY] * bool(declared(operation.handler, "commands"))
