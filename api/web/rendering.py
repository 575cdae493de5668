"""Turning a page into HTML. Every value is escaped, and no template marks one as safe."""

import re
import secrets
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from api.http.replies import Reply
from api.service.queries import Queries
from api.web.labels import Labels
from api.web.visit import Visit, url
from ledger.domain import access
from ledger.domain.scopes import Roles
from ledger.tlog.notes import to_base64
from projections import wording

_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Page:
    """A template, and what it shows."""

    def __init__(self, template: str, /, **context: Any) -> None:
        self.template, self.context = template, context


def render(page: Page, visit: Visit) -> Reply:
    """The answer for a page. Its status is that of the visit's problem, if it has one."""
    queries = visit.queries
    html = _TEMPLATES.get_template(f"{page.template}.html").render(
        page.context,
        visit=visit,
        labels=Labels(visit),
        page_name=page.template,
        me=queries and queries.principal,
        registry=queries and queries.view.registry,
        has=lambda *roles, sheet=None: _has(queries, roles, sheet),
        notice=visit.take_notice(),
        once=secrets.token_urlsafe(12),
    )
    return Reply(html.encode(), "text/html", visit.problem.status if visit.problem else 200)


def _has(queries: Queries | None, roles: Roles, sheet: str | None) -> bool:
    """Whether the visitor has one of these roles for a sheet or, where none is named, for any."""
    return bool(queries and (queries.principal.on(sheet) if sheet else queries.principal).scope(*roles))


@cache
def assets() -> dict[str, bytes]:
    """The files that pages load, by name."""
    return {file.name: file.read_bytes() for file in files("api.web").joinpath("static").iterdir()}


@cache
def _asset_url(name: str) -> str:
    return url(f"/static/{name}", v=sha256(assets()[name]).hexdigest()[:10])


def _visible(value: object) -> object:
    """Control and direction characters are spelt out, so that text cannot hide or reorder what is being signed."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", value)
    return "" if value is None else value


def _day(time: str) -> str:
    return f"{datetime.fromisoformat(time):%d %b %Y}".lstrip("0")


_TEMPLATES = Environment(
    loader=PackageLoader("api.web"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(url=url, asset=_asset_url, words=wording, access=access, plural=wording.plural)
_TEMPLATES.filters.update(
    figure=wording.figure,
    day=_day,
    moment=lambda time: f"{_day(time)}, {time[11:16]} UTC",
    number=lambda count: f"{count:,}",
    base64=to_base64,
    sentence=lambda text: text[:1].upper() + text[1:],
    spaced=lambda name: name.replace("_", " "),
)
