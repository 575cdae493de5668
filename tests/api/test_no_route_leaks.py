"""No route or page shows one business line anything of another. Routes are found, so new ones are tried too.

An insider has every role but admin, for `credit-*` alone. Whatever is the other line's has "zebra" in it.
A new route fails here if it needs a parameter that `Line.values` lacks: add one, and the data that makes it answer.
"""

import io
import json
import re
import zipfile
from itertools import product
from typing import get_args, get_origin

import msgspec
import pytest

from api.http.call import declared
from api.http.openapi import operations
from api.http.router import api_router
from api.web.console import console_router
from api.web.routing import needs_session
from ledger.domain.scopes import ROLES
from ledger.storage.folder import Folder
from tests.api.web.visitor import Visitor
from tests.signing import Key
from tests.site import Site, ok, sheet_of

ROUTES = {f"{route.method} {route.path}": route for route in operations(api_router())} | {
    f"{route.method} {route.path}": route
    for route in operations(console_router())
    if needs_session(route.handler) or (route.method, route.path) == ("GET", "/")
}
READS = sorted(name for name in ROUTES if name.startswith("GET") or name in ("POST /v1/backtests", "POST /draft"))
OF_EVERY_SHEET = {"GET /metrics", "GET /v1/notices"}
"""What a role for some sheets is refused outright."""
ARTIFACT = "sha256:" + "ab" * 32
FORMATS = ("csv", "xlsx", "jsonl", "oscal", "bundle", "pdf")
KEY = Key().line
FILTERS = ("", "sheet", "target", "reference", "sheet reference", "after", "from", "run", "supersedes", "rule subject")
FILTERS += ("after run", "search")


def sheet(slug, word, version="1.0.0", **approval):
    rules = [
        {"id": f"{word}-amount", "label": f"{word} amount", "tier": "high", "expr": "amount < 10"},
        {"id": f"{word}-scan", "label": f"{word} scan", "reported": True, "controls": [f"SOC2:{word}"]},
    ]
    return sheet_of(*rules, slug=slug, version=version, approval={"allow_relay": True, **approval}) | {"name": word}


class Line:
    """A business line with something of everything. `ids` are those that only it may know."""

    def __init__(self, site, slug, word):
        self.site, self.slug, self.word, self.ids = site, slug, word, []
        site.admin.register(sheet(slug, word, changes=1))
        site.admin.register(sheet(slug, word, "1.1.0"))
        pattern = f"{slug.partition('-')[0]}-*"
        self.submitter = site.user(f"submitter:{pattern}", name=f"{word} pipeline")
        self.approver = site.user(f"approver:{slug}", name=f"{word} approver")
        self.work()

    def work(self):
        word, admin = self.word, self.site.admin
        outcomes = [{"rule": f"{word}-scan", "subject": f"{word}.py", "status": "fail", "detail": word}]
        fields = {"target": word, "reference": word, "labels": {word: word}, "outcomes": outcomes}
        first = self.submitter.submit(self.slug, {"amount": 20, "text": word}, **fields)
        ok(self.approver.decide(first, "reject", reason=word))
        self.run = self.submitter.submit(self.slug, {"amount": 20, "text": word}, supersedes=first["id"], **fields)
        other = self.submitter.submit(self.slug, {"amount": 1}, target="shared", reference="shared")
        ok(self.approver.decide(other, reason=word))
        ok(admin.post(f"/v1/runs/{other['id']}/erasure", json={"reason": word}))
        passed = [{"rule": f"{word}-scan", "status": "pass"}]
        cleared = self.submitter.submit(self.slug, {"amount": 1}, reference=ARTIFACT, outcomes=passed)
        ok(self.approver.decide(cleared, reason=word))
        self.hold = ok(admin.post("/v1/holds", json={"run": self.run["id"], "reason": word}))
        finding = {"run": self.run["id"], "rule": f"{word}-scan", "subject": f"{word}.py"}
        asked = finding | {"kind": "accepted_risk", "expires": "9d", "reason": word}
        self.waiver = ok(self.submitter.post("/v1/waivers", json=asked))
        ok(self.approver.post(f"/v1/waivers/{self.waiver['id']}/approvals", json={"decision": "approve"}))
        self.ids += [first["id"], self.run["id"], other["id"], cleared["id"], self.hold["id"], self.waiver["id"]]

    def values(self, path):
        """By the name of a parameter or a field, something of this line's."""
        run, word = self.run["id"], self.word
        by_path = {"principals": self.approver.id, "people": self.approver.id, "holds": self.hold["id"]}
        by_path["waivers"] = self.waiver["id"]
        return {
            "id": next((value for part, value in by_path.items() if f"/{part}/" in path), run),
            **dict.fromkeys(("run", "after", "supersedes"), run),
            **dict.fromkeys(("target", "reason", "name", "search"), word),
            "reference": ARTIFACT if "/gate" in path else word,
            "seed": "s",
            "key": KEY,
            "sheet": f"{self.slug}@1.1.0" if "{sheet}" in path else self.slug,
            "kind": "accepted_risk",
            "expires": "9d",
            "earlier": "1.0.0",
            "rule": f"{word}-scan",
            "subject": f"{word}.py",
            "outcomes": [{"rule": f"{word}-scan", "status": "fail"}],
            "basis": self.run["basis"],
            "decision": "reject",
            "principal": self.approver.id,
            "token": "t",
            "part": "document",
            "position": self.run["receipt"]["position"],
            "size": 50,
            "since": 5,
            "from": 1 if "/log/" in path else self.slug if "/draft" in path else "2020-01-01",
            "source": json.dumps(sheet(self.slug, word, "9.0.0")),
        }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(Folder(tmp_path_factory.mktemp("leaks"))) as site:
        site.other, site.own = Line(site, "zebra-gate", "zebra"), Line(site, "credit-memo", "credit")
        site.insider = site.user(*(f"{role}:credit-*" for role in ROLES if role != "admin"), name="Insider")
        site.visitor = Visitor(site.url, site.insider.token)
        # Someone who works in both lines must not carry one's pattern into the other's evidence.
        both = {"roles": ["approver:credit-memo", "approver:zebra-gate", "auditor:zebra-*"]}
        ok(site.admin.patch(f"/v1/principals/{site.own.approver.id}", json=both))
        # The size of the log is public. Make it long enough to be told from a count.
        site.other.submitter.submit(
            "zebra-gate", outcomes=[{"rule": "zebra-scan", "subject": str(n), "status": "pass"} for n in range(700)]
        )
        yield site


def fields_of(struct):
    """Each field of a request by its name on the wire, and whether it is required."""
    return {field.encode_name: field.required for field in msgspec.structs.fields(struct)} if struct else {}


def requests_for(name, values):
    """The ways to ask a route about these values: with what it requires, and then with each filter in turn."""
    route, method = ROUTES[name], name.split()[0]
    is_page = not route.path.startswith(("/v1/", "/metrics"))
    known = {} if is_page else fields_of(declared(route.handler, "params"))
    required = [key for key, is_required in known.items() if is_required]
    filters = [keys for keys in map(str.split, FILTERS) if is_page or known.keys() >= set(keys)]
    required += ["since"] * (route.path == "/log/bundle")
    formats = FORMATS if "format" in required or "{format}" in route.path else FORMATS[:1]
    for format, extra in product(formats, filters if name in READS else [[]]):
        given = values | {"format": format}
        options = {"params": {key: given[key] for key in required + extra}}
        if method != "GET" and is_page:
            options["data"] = {key: str(value) for key, value in given.items() if key != "from"}
        elif route.path in ("/v1/sheets", "/v1/backtests"):
            options["content"] = given["source"] if method != "GET" else None
        elif route.path == "/v1/batches":
            options["json"] = [{"run": {"sheet": given["sheet"]}}]
        elif route.path == "/v1/runs" and method != "GET":
            options["json"] = {"sheet": given["sheet"]}
        elif body := fields_of(_struct(declared(route.handler, "data"))):
            options["json"] = {key: given[key] for key, is_required in body.items() if is_required}
        yield is_page, method, route.path.format_map(given), options


def _struct(annotation):
    return get_args(annotation)[0] if get_origin(annotation) else annotation


def answers(site, name, values):
    """The status and all the text of each answer that the insider gets."""
    found = []
    for is_page, method, path, options in requests_for(name, values):
        if "data" in options:
            answer = site.visitor.send_anyway(path, **options["data"])
        else:
            answer = (site.visitor if is_page else site.insider).request(method, path, **options)
        assert answer.status_code < 500, (path, answer.text)
        said = [value for key, value in answer.headers.items() if key.startswith("x-export")]
        found.append((answer.status_code, "\n".join([*said, _text(answer.content)])))
    return found


def _text(data):
    if data.startswith(b"%PDF"):
        return ""  # It is of one run, and is typeset from the report, which is tried in plain text.
    if not data.startswith(b"PK"):
        return data.decode()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "\n".join(archive.read(name).decode(errors="replace") for name in archive.namelist())


def steady(found, site_size):
    """Answers without what moves with the log as a whole or with each request: its size, hashes, times and nonces."""
    moving = "|".join(
        [
            r"(?:[\w+/=-]{43,}[\s\",]*)+",
            r"\w{8}-\w{4}-5\w{3}-\w{4}-\w{12}",  # OSCAL's ids come from the checkpoint. A run's id is of version 7.
            rf"(\b|(?<=\\n))({site_size}|{site_size:,})\b",
            r"(?<!\d)\d\d:\d\d(:[\d.]+)?",
            r'value="[\w-]{16}"',
            r'"size": \d+',
        ]
    )
    return [(status, re.sub(r"#[#\s]*", "#", re.sub(moving, "#", text))) for status, text in found]


@pytest.mark.parametrize("name", READS)
def test_a_read_of_ones_own_line_shows_nothing_of_the_other(site, name):
    found = answers(site, name, site.own.values(name))
    assert (403 if name in OF_EVERY_SHEET else 200) in [status for status, _ in found], found
    for _, text in found:
        assert not [secret for secret in ("zebra", *site.other.ids) if secret in text.lower()], text


@pytest.mark.parametrize("name", sorted(ROUTES))
def test_what_is_the_other_lines_is_answered_as_if_it_did_not_exist(site, name):
    theirs, size = site.other.values(name), site.size()
    # The made-up names are near the real ones, so a hint would give those away.
    swaps = {"zebra": "zebro", **{real: real[:-4] + "0000" for real in (*site.other.ids, site.other.approver.id)}}

    def swapped(text):
        for real, made_up in swaps.items():
            text = text.replace(real, made_up)
        return text

    real = answers(site, name, theirs)
    absent = answers(site, name, json.loads(swapped(json.dumps(theirs))))
    assert steady([(status, swapped(text)) for status, text in real], size) == steady(absent, size)
    assert site.size() == size


def test_the_other_lines_work_changes_no_count_chart_or_list(site):
    def read_everything():
        return {name: steady(answers(site, name, site.own.values(name)), site.size()) for name in READS}

    before = read_everything()
    site.other.work()
    Line(site, "zebra-memo", "zebra")
    for name, found in read_everything().items():
        assert found == before[name], name


@pytest.mark.parametrize("name", READS)
def test_roles_for_every_sheet_do_not_widen_an_auditors_scope(site, name):
    """An author and submitter for all sheets knows of the other line's sheet, and still of none of its runs."""
    insider, site.insider = site.insider, site.user("author", "submitter", "auditor:credit-*")
    visitor, site.visitor = site.visitor, Visitor(site.url, site.insider.token)
    try:
        found = answers(site, name, site.own.values(name) | {"sheet": site.other.values(name)["sheet"]})
    finally:
        site.insider, site.visitor = insider, visitor
    assert not [secret for _, text in found for secret in (*site.other.ids, "zebra.py") if secret in text]
