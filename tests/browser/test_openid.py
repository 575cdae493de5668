"""Signing in through oidc-provider-mock, which is Authlib's OpenID provider, on loopback."""

import re
from base64 import urlsafe_b64encode
from hashlib import sha256

import flask
import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from tests.browser.accessibility import faults
from tests.browser.desk import sign_in
from tests.site import Process, ok

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:authlib")


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    verified = {"email": "same@example.com", "email_verified": True}
    people = [User(sub="first", claims=verified), User(sub="second", claims=verified), User(sub="guest")]
    with run_server_in_thread(require_nonce=True, user_claims=people) as server:
        server.url, server.seen = f"http://localhost:{server.server_port}", {}
        server.app.before_request(lambda: server.seen.update(flask.request.values))
        yield server


@pytest.fixture
def served(provider, folder):
    flags = ("--oidc-issuer", provider.url, "--oidc-client-id", "ledger", "--oidc-client-secret", "shared")
    with Process(folder, *flags, "--oidc-enrol-domains", "Example.com") as running:
        yield running


def answer_provider(page, url, button):
    # The provider's own page names a stylesheet on the internet.
    page.route(re.compile("^https:"), lambda route: route.fulfill(content_type="text/css", body=""))
    page.route("**/favicon.ico", lambda route: route.fulfill(body=""))
    page.goto(url)
    page.get_by_role("link", name="Sign in with your organisation").click()
    page.get_by_role("button", name=button, exact=True).first.click()
    return page


def test_a_newcomer_gets_no_role_and_is_known_again_by_issuer_and_subject(served, provider, open_page):
    page = answer_provider(open_page(), served.url, "first")
    expect(page.get_by_text("You have no role yet. Ask an admin")).to_be_visible()
    challenge = urlsafe_b64encode(sha256(provider.seen["code_verifier"].encode()).digest()).rstrip(b"=").decode()
    assert (provider.seen["code_challenge"], provider.seen["code_challenge_method"]) == (challenge, "S256")

    _, person = ok(served.admin.get("/v1/principals"))["items"]
    assert (person["name"], person["roles"]) == ("same@example.com", [])
    ok(served.admin.patch(f"/v1/principals/{person['id']}", json={"roles": ["auditor"]}))
    again = answer_provider(open_page(), f"{served.url}/runs?verdict=honey", "first")
    expect(again.get_by_role("combobox", name="Verdict")).to_have_value("honey")

    namesake = answer_provider(open_page(), served.url, "second")
    expect(namesake.get_by_text("You have no role yet. Ask an admin")).to_be_visible()
    assert len(ok(served.admin.get("/v1/principals"))["items"]) == 3

    ok(served.admin.patch(f"/v1/principals/{person['id']}", json={"disabled": True}))
    expect(answer_provider(again, served.url, "first").get_by_role("alert")).to_contain_text("disabled")


def test_a_guest_gets_in_only_once_invited(served, open_page):
    expect(answer_provider(open_page(), served.url, "guest").get_by_role("alert")).to_contain_text("invitation")
    served.user("auditor", name="Guest")
    (page := open_page()).goto(f"{served.url}/runs?verdict=honey")
    answer_provider(page, served.admin.verdict("user", "invite", "Guest").stdout.strip(), "guest")
    page.wait_for_url("**/runs?verdict=honey")
    expect(page.get_by_role("status")).to_contain_text("Your account is linked")
    expect(answer_provider(open_page(), served.url, "guest").get_by_role("banner")).to_contain_text("Guest")


def test_a_refusal_by_the_provider_signs_nobody_in(served, open_page):
    page = answer_provider(open_page(), served.url, "Deny")
    expect(page.get_by_role("alert")).to_contain_text("did not sign you in")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert len(ok(served.admin.get("/v1/principals"))["items"]) == 1


def test_an_account_linked_with_a_closing_slash_signs_in_and_another_issuer_is_refused(served, provider, open_page):
    guest = served.user("auditor", name="Guest")
    page = sign_in(open_page(viewport={"width": 375, "height": 800}), f"{served.url}/people/{guest.id}", served.admin)
    assert faults(page) == []
    page.get_by_text("Link an OpenID account").click()
    page.get_by_label("Subject").fill("guest")
    for issuer, answer in (
        (f"{provider.url}/other", "no account of it can sign in"),
        (f"{provider.url}/", "is linked"),
    ):
        page.get_by_label("Issuer").fill(issuer)
        page.get_by_role("button", name="Link the account").click()
        expect(page.get_by_role("main")).to_contain_text(answer)
    expect(answer_provider(open_page(), served.url, "guest").get_by_role("banner")).to_contain_text("Guest")
