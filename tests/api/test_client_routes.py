"""The client has a typed method for every route. A route that is added without one fails the first test."""

import inspect
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any, get_origin, get_type_hints

from api.client import Client
from api.http.openapi import operations
from api.http.router import api_router
from projections.people.personal_keys import PersonalKeys
from projections.summary import RunFilter
from tests.projections.exports.helpers import csv_rows
from tests.signing import Key
from tests.site import CLEAN, MEMO

UNTYPED = {"download", "log_text"}
"""These take a route of the caller's, so they count for none."""
STAND_INS = {int: 1, bytes: b"x", RunFilter: RunFilter()}


class Sent(Exception):
    """Ends a call at its first request."""


def stand_in(name, annotation):
    if name == "key":
        return Key().line
    if get_origin(annotation) is Callable:
        return str
    return [] if get_origin(annotation) in (list, Sequence) else STAND_INS.get(annotation, "x")


def test_every_route_has_a_method_that_returns_its_type():
    client, returns = Client("http://127.0.0.1", "token"), {}

    def send(method, path, *_, **__):
        returns.setdefault(f"{method} {path}", []).append(hints["return"])
        raise Sent

    client.transport.send = send
    client._mine = lambda: PersonalKeys(
        ledger="", person="", must_sign=False, keys=[], resets=(), next_change=1, previous=0
    )
    for name, method in inspect.getmembers(client, inspect.ismethod):
        if not name.startswith(("_", "check_")) and name not in UNTYPED:
            hints, parameters = get_type_hints(method), inspect.signature(method).parameters.values()
            with suppress(Sent):
                method(**{p.name: stand_in(p.name, hints[p.name]) for p in parameters if p.default is p.empty})
    for route in operations(api_router()):
        pattern = re.sub("{.*?}", "[^/]+", f"{route.method} {route.path}")
        found = [kind for sent, kinds in returns.items() if re.fullmatch(pattern, sent) for kind in kinds]
        assert found and Any not in found, f"{route.method} {route.path}"
        if list(route.gives) == ["application/json"] and not route.path.startswith("/v1/log/"):
            assert route.gives["application/json"] in found, f"{route.method} {route.path}"


def test_files_exports_and_audit_tests_come_through_the_client(lite):
    with lite.admin.typed() as client:
        run = client.submit(MEMO, CLEAN)
        assert client.file(run.id, "document").startswith(b"{")
        client.run_bundle(run.id, bundle := BytesIO())
        assert "manifest.json" in zipfile.ZipFile(bundle).namelist()
        client.run_pdf(run.id, pdf := BytesIO())
        assert pdf.getvalue().startswith(b"%PDF")
        client.export("csv", table := BytesIO(), RunFilter(sheet=MEMO))
        assert [row["id"] for row in csv_rows(table.getvalue())] == [run.id]
        assert [drawn.id for drawn in client.sample("seed", 1).runs] == [run.id]
        assert client.exceptions().counts["never_reviewed"] == 1
        assert client.keys().keys == [client.key()] == [lite.key()]
        assert "index 0\n" in client.proof(1)
        assert "# TYPE" in client.metrics()
