"""One request to the console, as a page sees it: its query, form, cookies and the person behind it."""

import hmac
import re
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from api.http.replies import Reply
from api.http.requests import Headers, parse_form, parse_query, whole_number
from api.schemas import Problem
from api.service.node import Node
from api.service.queries import Queries
from api.service.sessions import check_unbroken, find_session
from api.settings import Settings
from ledger.commands.drafts import File
from ledger.domain.access import Caller
from ledger.errors import Forbidden, Unauthenticated
from sheets.errors import Invalid, Unreadable


class Visit:
    """A request. Blank query parameters are dropped, because a browser sends every field of a filter form."""

    def __init__(self, node: Node, settings: Settings, scope: Any) -> None:
        self.node, self.settings = node, settings
        self.path: str = scope["path"]
        self.headers: Headers = scope["state"]["sent"]
        self.origin = settings.public_url or f"{scope['scheme']}://{self.headers.get(b'host', b'').decode('latin-1')}"
        self.secure = scope["scheme"] == "https" or self.origin.startswith("https:")
        self.query: dict[str, str] = {}
        self.form: dict[str, str] = {}
        self.files: dict[str, list[File]] = {}
        self.posted = self.path if scope["method"] == "POST" else None
        self.problem: Problem | None = None
        """Why the form was refused, when its page is shown again."""
        self.caller: Caller | None = None
        self.queries: Queries | None = None
        self.set_cookies: list[tuple[bytes, bytes]] = []
        sent = b";".join(value for name, value in scope["headers"] if name == b"cookie").decode("latin-1")
        self._cookies = dict(pair.strip().partition("=")[::2] for pair in sent.split(";"))

    def read_query(self, query: bytes) -> None:
        """Take in the query string."""
        self.query = {name: value for name, value in parse_query(query, dict[str, str]).items() if value}

    def read_form(self, body: bytes, personal: bool) -> None:
        """Take in a posted form. It must be from a page in this browser and, if `personal`, shown to this person."""
        parts = parse_form(self.headers, body)
        try:
            if parts is None:
                fields = parse_qsl(body.decode(), errors="strict", max_num_fields=1_000)
            else:
                fields = [(name, part.data.decode()) for name, part in parts if not part.name]
        except ValueError:
            raise Unreadable("the form is not UTF-8, or has too many fields") from None
        form = {name: value.replace("\r\n", "\n") for name, value in fields if value}
        if self.headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            raise Forbidden("this form came from another site, and nothing was recorded")
        shown_to = form.get("csrf", "").rpartition(".")[0]
        if not self._browser or not same(form.get("csrf", ""), self._csrf_for(shown_to)):
            raise Forbidden("this form is out of date, and nothing was recorded; reload the page and send it again")
        if personal and self.caller and shown_to != self.caller.id:
            raise Forbidden("this form was opened by someone other than who is signed in now; reload the page")
        self.form = form
        for name, part in parts or ():
            if part.name:
                self.files.setdefault(name, []).append(part)

    def identify(self) -> None:
        """Find out who is signed in, if anyone. This blocks."""
        if self.session and (found := find_session(self.node.ledger, self.session)):
            with suppress(Unauthenticated):
                queries = self.node.queries(found[0])
                check_unbroken(queries.principal, *found)
                self.caller, self.queries = found[0], queries

    def field(self, name: str) -> str:
        """A field of the form that must be filled in."""
        if not self.form.get(name, "").strip():
            raise Invalid("is required", name)
        return self.form[name]

    def lines(self, name: str) -> list[str]:
        """The lines of a field, but for blank ones."""
        return [line for line in self.form.get(name, "").split("\n") if line.strip()]

    def file(self, name: str) -> File | None:
        """An uploaded file, if one was chosen."""
        return next(iter(self.files.get(name, ())), None)

    def number(self, name: str, default: int) -> int:
        """A whole number in the query."""
        return whole_number(self.query[name], name) if name in self.query else default

    def link(self, path: str | None = None, /, **changes: object) -> str:
        """This page's address, or another's, with this query changed. None takes a parameter out."""
        return url(path or self.path, **{**self.query, **changes})

    def derive(self, purpose: str, seed: str) -> str:
        """A value that any node can work out from a seed, and nobody else can."""
        return hmac.new(self.node.ledger.keyring.secret(f"console {purpose}"), seed.encode(), "sha256").hexdigest()

    def csrf(self) -> str:
        """The token for one person's forms in this browser. It outlasts a session, and so do the forms."""
        if not self._browser and not self.posted:
            self.set_session("")
        return self._csrf_for(self.caller.id if self.caller else "")

    @property
    def session(self) -> str:
        """The secret of the session, if there is one. In the cookie it follows the browser's own name."""
        return self.cookie("session").partition(".")[2]

    def set_session(self, secret: str) -> None:
        """Put a session in the cookie, or with no secret take it out."""
        self.set_cookie("session", f"{self._browser or secrets.token_urlsafe(32)}.{secret}")

    def onward(self, address: str | None = None) -> str:
        """Where to go after signing in: this address, or else the one that last asked this browser to sign in."""
        opened = self.cookie("opened")
        if opened:
            self.set_cookie("opened", "")
        return local(address or opened)

    def cookie(self, name: str) -> str:
        """A cookie's value, or nothing."""
        return unquote(self._cookies.get(self._cookie_name(name), ""))

    def set_cookie(self, name: str, value: str, seconds: int | None = None) -> None:
        """Set a cookie, or with no value clear it. Without `seconds` it ends with the browser."""
        name, value = self._cookie_name(name), quote(value, safe="")
        self._cookies[name] = value
        age = "; Max-Age=0" if not value else f"; Max-Age={seconds}" if seconds else ""
        line = f"{name}={value}; Path=/; HttpOnly; SameSite=Lax{'; Secure' * self.secure}{age}"
        self.set_cookies.append((b"set-cookie", line.encode()))

    def redirect(self, to: str, notice: str = "") -> Reply:
        """Send the browser on, with a sentence for the next page to show."""
        if notice:
            self.leave_notice(notice)
        # A script cannot see where a redirect leads without fetching that page, which would use up the notice.
        status = 204 if b"verdict-script" in self.headers else 303
        return Reply(b"", "text/plain", status, [(b"location", to.encode())])

    def leave_notice(self, notice: str) -> None:
        """Leave a sentence for the next page that is drawn."""
        self.set_cookie("notice", notice, 60)

    def take_notice(self) -> str:
        """The sentence that the last form left, once."""
        if notice := self.cookie("notice"):
            self.set_cookie("notice", "")
        return notice

    @property
    def _browser(self) -> str:
        return self.cookie("session").partition(".")[0]

    def _csrf_for(self, person: str) -> str:
        return f"{person}.{self.derive('csrf', f'{self._browser}.{person}')}"

    def _cookie_name(self, name: str) -> str:
        # Browsers share cookies between the ports of a host, so each ledger has names of its own.
        return f"{'__Host-' * self.secure}verdict-{self.derive('cookie', '')[:6]}-{name}"


def url(path: str, /, **query: object) -> str:
    """An address on this site. Parameters that are None are left out."""
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return quote(path, safe="/@") + (f"?{given}" if given else "")


def local(address: str | None) -> str:
    """The address if it is on this site, or else the front page."""
    return address if address and re.fullmatch(r"/(?!/)[!-\[\]-~]{0,2000}", address) else "/"


def same(given: str, expected: str) -> bool:
    """Compare secrets in constant time."""
    return hmac.compare_digest(given.encode(), expected.encode())
