"""What tests of forms have in common: one ledger with a sheet for each purpose, and short ways to use a page."""

import json
from itertools import count

from playwright.sync_api import expect

from tests.site import ok, sheet_of

SHEETS = [
    sheet_of({"id": "Positive", "tier": "high", "expr": "n > 0"}, slug="document"),
    sheet_of({"id": "Visited", "checklist": True}, {"id": "Insured", "checklist": True}, slug="checklist"),
    sheet_of({"id": "r", "reported": True}, slug="reported"),
    sheet_of({"id": "r", "reported": True}, {"id": "Positive", "tier": "high", "expr": "n > 0"}, slug="both"),
]
_numbers = count(1)


def unique(word):
    """A name that no other test on the shared ledger uses."""
    return f"{word}-{next(_numbers)}"


def upload(name, content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def runs_of(site, target):
    return ok(site.admin.get("/v1/runs", params={"target": target}))["items"]


def sign_in(page, url, user):
    page.goto(url)
    page.get_by_label("Access token").fill(user.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return page


def saved(page, name, folder):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name)).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_refusal(page, text):
    expect(page.get_by_role("alert").first).to_contain_text(text)


def expect_notice(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)
