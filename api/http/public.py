"""What needs no token: the probes, and the descriptions of the API and of sheets."""

import asyncio
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment
from litestar import get
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp

from api.http.endpoint import Endpoint
from api.http.openapi import openapi_document
from api.http.replies import Reply, json_reply
from api.schemas import Health
from api.service.node import Service
from sheets.language.schema import sheet_schema

_POLICY = b"default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


def public_routes(service: Service, endpoints: Sequence[Endpoint]) -> list[HTTPRouteHandler]:
    """The routes."""

    @cache
    def document() -> dict[str, Any]:
        return openapi_document(endpoints)

    @get("/healthz")
    async def healthz() -> ASGIApp:
        return json_reply(Health("ok"))

    @get("/readyz")
    async def readyz() -> ASGIApp:
        await asyncio.to_thread(service.check_ready)
        return json_reply(Health("ready"))

    @get("/openapi.json")
    async def openapi() -> ASGIApp:
        return json_reply(document())

    @get("/sheet.schema.json")
    async def schema_of_sheets() -> ASGIApp:
        return json_reply(sheet_schema())

    @get("/docs")
    async def reference() -> ASGIApp:
        return Reply(_render(document()), "text/html", headers=[(b"content-security-policy", _POLICY)])

    return [healthz, readyz, openapi, schema_of_sheets, reference]


def _render(document: dict[str, Any]) -> bytes:
    operations = [
        operation | {"path": path, "method": method}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    page = Environment(autoescape=True).from_string(files("api.http").joinpath("reference.html").read_text("utf-8"))
    return page.render(operations=operations, schemas=document["components"]["schemas"]).encode()
