import re
from datetime import timedelta

import httpx
import pytest

from ledger.domain.times import format_time, system_clock
from ledger.storage.folder import Folder
from tests.api.web.visitor import Visitor, words
from tests.site import Site, ok, verdict


def link_for(site, user):
    expires = format_time(system_clock() + timedelta(minutes=5))
    issued = ok(site.admin.post("/v1/tokens", json={"principal": user.id, "link": True, "expires": expires}))
    return f"/sign-in/link?secret={issued['token']}"


def test_signed_out_the_front_page_is_a_form_under_a_strict_policy(lite):
    answer = Visitor(lite.url).get("/")
    assert "Access token" in words(answer)
    policy = answer.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_a_session_works_on_another_node_and_signing_out_ends_it_on_both(site):
    with Site(site.folder) as other:
        here = Visitor(site.url, site.admin.token)
        there = Visitor(other.url, cookies=dict(here.cookies))
        kept = Visitor(site.url, cookies=dict(here.cookies))
        assert there.signed_in
        assert "signed out" in words(there.send_anyway("/sign-out"))
        assert not kept.signed_in


def test_a_link_survives_being_opened_and_works_once_across_nodes(site):
    link = link_for(site, site.user("auditor"))
    with Site(site.folder) as other:
        first, second = Visitor(site.url), Visitor(other.url)
        assert first.get(link).is_success and not first.signed_in
        opened_in_time = second.hidden(link, "/sign-in/link")
        assert first.send_form(link, "/sign-in/link").is_success and first.signed_in
        assert "already used" in words(second.post("/sign-in/link", data=opened_in_time), 401)
        assert "already used" in words(second.get(link), 401)
        assert not second.signed_in


def test_a_link_is_no_token_and_expires(lite):
    link, visitor = link_for(lite, lite.user("auditor")), Visitor(lite.url)
    assert "not known" in words(visitor.send_form("/", "/sign-in", token=link.partition("=")[2]), 401)
    opened_in_time, lite.shift = visitor.hidden(link, "/sign-in/link"), timedelta(minutes=6)
    assert "expired" in words(visitor.post("/sign-in/link", data=opened_in_time), 401)
    assert "expired" in words(visitor.get(link), 401)


def test_a_session_ends_with_its_token_its_principal_or_its_time(site):
    users = [site.user("auditor") for _ in range(3)]
    revoked, disabled, aged = (Visitor(site.url, user.token) for user in users)
    [token] = [token for token in ok(site.admin.get("/v1/tokens"))["items"] if token["principal"] == users[0].id]
    ok(site.admin.delete(f"/v1/tokens/{token['id']}"))
    for state in (True, False):
        ok(site.admin.patch(f"/v1/principals/{users[1].id}", json={"disabled": state}))
    assert (revoked.signed_in, disabled.signed_in, aged.signed_in) == (False, False, True)
    site.shift = timedelta(hours=8, minutes=1)
    assert not aged.signed_in


def test_the_cookie_is_new_at_sign_in_is_stored_hashed_and_opens_nothing_in_the_api(lite):
    visitor = Visitor(lite.url)
    visitor.get("/")
    before = dict(visitor.cookies)
    line = visitor.send_form("/", "/sign-in", token=lite.admin.token).history[0].headers["set-cookie"]
    assert "HttpOnly" in line and "SameSite=Lax" in line and "Secure" not in line
    assert not Visitor(lite.url, cookies=before).signed_in
    [secret] = (cookie.partition(".")[2] for cookie in visitor.cookies.values())
    with lite.ledger.database.session() as session:
        assert secret not in str(session.rows("SELECT * FROM console_sessions"))
    assert visitor.get("/v1/me").status_code == 401


def test_cookies_are_secure_behind_tls(lite, tmp_path):
    forwarded = Visitor(lite.url).get("/", headers={"x-forwarded-proto": "https"})
    with Site(Folder(tmp_path / "tls"), public_url="https://ledger.example") as named:
        for answer in (forwarded, Visitor(named.url).get("/")):
            assert re.fullmatch("__Host-.*; Secure", answer.headers["set-cookie"])


def test_a_form_needs_this_sessions_token_and_this_site(lite):
    mine, theirs, size = Visitor(lite.url, lite.admin.token), Visitor(lite.url, lite.admin.token), lite.size()
    good = mine.hidden("/people", "/people") | {"name": "New"}
    answers = [
        mine.post("/people", data=good | {"csrf": ""}),
        theirs.post("/people", data=good),
        mine.post("/people", data=good, headers={"sec-fetch-site": "cross-site"}),
        Visitor(lite.url).post("/sign-in", data={"token": lite.admin.token}),
    ]
    assert [answer.status_code for answer in answers] == [403] * 4
    assert not any("set-cookie" in answer.headers for answer in answers)
    assert lite.size() == size


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/runs?verdict=honey", "/runs?verdict=honey"), ("//a.example", "/"), ("/\\a.example", "/"), ("https://a.b", "/")],
)
def test_signing_in_leads_back_only_to_this_site(lite, wanted, reached):
    visitor = Visitor(lite.url)
    form = visitor.hidden(str(httpx.URL("/", params={"next": wanted})), "/sign-in") | {"token": lite.admin.token}
    assert visitor.post("/sign-in", data=form, follow_redirects=False).headers["location"] == reached


def test_a_stranger_cannot_send_a_large_form(lite):
    assert "16 KB" in words(Visitor(lite.url).post("/sign-in", data={"token": "x" * 20_000}), 413)


def test_only_the_demo_has_a_role_picker_and_it_needs_the_printed_secret(lite, tmp_path):
    assert Visitor(lite.url).get("/demo?secret=").status_code == 404
    with Site(Folder(tmp_path / "demo"), demo_secret="printed") as demo:
        (demo.folder.path / "auditor.token").write_text(demo.user("auditor").token)
        visitor = Visitor(demo.url, demo.user("submitter").token)
        assert "Continue as" not in visitor.read("/")
        assert visitor.get("/demo?secret=guess").status_code == 403
        assert visitor.send_anyway("/demo", who="admin").status_code == 403
        assert "Continue as" in visitor.read("/demo", secret="printed")
        assert visitor.send_form("/", "/demo", who="../demo/admin").status_code == 404
        assert "Administrator" in visitor.send_form("/", "/demo", who="admin").text


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--oidc-issuer", "http://id.example", "--oidc-client-id", "a"], "--oidc-issuer"),
        (["--oidc-issuer", "https://id.example"], "--oidc-client-id"),
        (["--oidc-client-id", "a"], "--oidc-issuer"),
        (["--public-url", "https://ledger.example/console"], "--public-url"),
    ],
)
def test_serve_refuses_settings_that_cannot_work(tmp_path, flags, named):
    result = verdict("serve", "--data", tmp_path / "data", *flags)
    assert result.exit_code == 2 and named in result.output
