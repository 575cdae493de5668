"""What needs no token: the probes, and the descriptions of the API and of sheets."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment
from litestar import Router, get

from api.http.call import Call, quick, slow
from api.http.openapi import openapi_document, operations
from api.http.replies import Reply, json_reply
from api.http.router import api_router
from api.schemas import Health
from sheets.language.schema import sheet_schema

_POLICY = b"default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


@get("/healthz")
async def healthz() -> Health:
    """The process is alive."""
    return Health("ok")


@get("/readyz")
async def readyz(request: Call) -> Health:
    """The node can take writes."""
    await request.node.lanes.probes.run(request.node.check_ready)
    return Health("ready")


@get("/openapi.json")
@slow
def openapi() -> Reply:
    """The API, for tools."""
    return json_reply(_document())


@get("/sheet.schema.json")
@quick
def schema_of_sheets() -> Reply:
    """The sheet format, for editors."""
    return json_reply(sheet_schema())


@get("/docs")
@slow
def reference() -> Reply:
    """The API, for people."""
    return Reply(_render(_document()), "text/html", headers=[(b"content-security-policy", _POLICY)])


@cache
def _document() -> dict[str, Any]:
    return openapi_document(operations(api_router()))


def _render(document: dict[str, Any]) -> bytes:
    listed = [
        operation | {"path": path, "method": method}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    page = Environment(autoescape=True).from_string(files("api.http").joinpath("reference.html").read_text("utf-8"))
    return page.render(operations=listed, schemas=document["components"]["schemas"]).encode()


router = Router("/", route_handlers=[healthz, readyz, openapi, schema_of_sheets, reference])
