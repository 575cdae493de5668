"""Sending one notice: as a signed webhook (the Standard Webhooks specification), or to people through Apprise."""

import hmac
import re
import time
from base64 import b64encode
from contextlib import suppress
from itertools import islice
from typing import Protocol

import httpx
import msgspec

from api.notices.destinations import Destination
from ledger.errors import Unavailable
from projections.notices import Notice, RunNews, WaiverNews
from sheets.errors import Invalid

ANSWER_SECONDS = 15
_CHUNKS_READ = 4


class Undelivered(Unavailable):
    """The receiver did not take a notice. The message says why, with no address in it."""


class Channel(Protocol):
    """A way to one destination."""

    def send(self, notice: Notice) -> None:
        """Return once the receiver has taken the notice, or raise `Undelivered`."""

    def close(self) -> None:
        """Drop any connection."""


def open_channel(destination: Destination) -> Channel:
    """Check a destination's address and secret. Nothing is sent."""
    return _Webhook(destination) if destination.webhook is not None else _Message(destination)


class _Webhook:
    def __init__(self, destination: Destination) -> None:
        self._url, self._keys = httpx.URL(), destination.signing_keys()
        with suppress(httpx.InvalidURL):
            self._url = httpx.URL(destination.webhook or "")
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise Invalid("webhook must be an http or https URL", destination.name)
        self._client = httpx.Client(timeout=ANSWER_SECONDS, headers={"content-type": "application/json"})

    def send(self, notice: Notice) -> None:
        body = msgspec.json.encode({"type": notice.type, "timestamp": notice.time, "data": notice.news})
        sent = str(int(time.time()))
        signed = f"{notice.id}.{sent}.".encode() + body
        signatures = (f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in self._keys)
        headers = {"webhook-id": notice.id, "webhook-timestamp": sent, "webhook-signature": " ".join(signatures)}
        try:
            posting = self._client.stream("POST", self._url, content=body, headers=headers)
            with posting as answer, suppress(httpx.HTTPError):
                # Only the status counts. Reading a short body to its end lets the connection be used again.
                list(islice(answer.iter_raw(), _CHUNKS_READ))
        except httpx.TimeoutException:
            raise Undelivered(f"the receiver did not answer in {ANSWER_SECONDS} seconds") from None
        except httpx.HTTPError as error:
            raise Undelivered(f"the receiver cannot be reached ({type(error).__name__})") from None
        if not answer.is_success:
            moved = ", and a redirect is never followed" if answer.is_redirect else ""
            raise Undelivered(f"the receiver answered {answer.status_code}{moved}")

    def close(self) -> None:
        self._client.close()


class _Message:
    def __init__(self, destination: Destination) -> None:
        # Apprise loads some hundred services, which only a server that uses one should wait for.
        from apprise import Apprise, AppriseAsset

        # Without these, messages would show pictures from Apprise's own site.
        plain = AppriseAsset(image_url_mask="", image_url_logo="", app_url="")
        plain.app_id = plain.app_desc = "Verdict Ledger"
        plain.http_redirects = plain.async_mode = False
        self._apprise = Apprise(asset=plain)
        if not self._apprise.add(destination.notify or "") or len(self._apprise) != 1:
            raise Invalid("notify must be one URL that Apprise knows, like mailtos://… or slack://…", destination.name)
        # Given plain text, a service that takes only Markdown, as Teams does, would get a link that does not open.
        self._format = "markdown" if self._apprise[0].notify_format == "markdown" else "text"

    def send(self, notice: Notice) -> None:
        title, text = _wording(notice)
        link = f"\n[Open it in the console]({notice.news.url})" if self._format == "markdown" else notice.news.url
        if not self._apprise.notify(f"{text}\n{link}", title, body_format=self._format):
            raise Undelivered("the service cannot be reached, or refused the message")

    def close(self) -> None:
        pass


def _wording(notice: Notice) -> tuple[str, str]:
    """The title and the text of a notice for people."""
    news = notice.news
    # The slug is the only text that a user chose. Word joiners keep it from being shown as a link, or in italics.
    slug = re.sub(r"[._]", "\u2060\\g<0>\u2060", news.sheet)
    sheet = f"{slug} {news.version}"
    if isinstance(news, WaiverNews):
        return f"A waiver for {sheet} awaits review", f"It is for a finding of run {news.run}."
    if not isinstance(news, RunNews):
        return f"Sheet {sheet} awaits review", "It takes no runs until approvers accept it."
    standing = f"Run {news.run} is {news.verdict}, and its review is {news.review}."
    if notice.type == "run.awaits_review":
        return f"A run of {sheet} awaits review", standing
    return f"A run of {sheet} went from {news.previous_verdict} to {news.verdict}", standing
