"""Who gets in through oidc-provider-mock, which is Authlib's OpenID provider, on loopback."""

import html
import re
from datetime import timedelta

import pytest
from oidc_provider_mock import User, run_server_in_thread

from api.settings import OpenID
from api.web import openid
from ledger.storage.folder import Folder
from tests.api.test_exports_audit import exceptions
from tests.api.web.visitor import Visitor, words
from tests.projections.evidence.forging import period_bundle, run_bundle
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, ok, refused, verdict
from tests.site import User as ApiUser

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:authlib")

ACCOUNTS = {
    "kim": {"email": "Kim@Example.com", "email_verified": True, "name": "Administrator"},
    "lee": {"email": "lee@example.com", "email_verified": True},
    "unverified": {"email": "boss@example.com", "email_verified": False},
    "silent": {"email": "boss@example.com"},
    "elsewhere": {"email": "kim@example.org", "email_verified": True},
    "lookalike": {"email": "kim@notexample.com", "email_verified": True},
    "twice": {"email": "kim@example.org@example.com", "email_verified": True},
}


@pytest.fixture(scope="module")
def issuer():
    people = [User(sub=subject, claims=claims) for subject, claims in ACCOUNTS.items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        with run_server_in_thread(require_nonce=True, user_claims=people) as server:
            yield f"http://localhost:{server.server_port}"


@pytest.fixture
def site(issuer, tmp_path, request):
    client = OpenID(issuer, "ledger", "shared", getattr(request, "param", ()))
    with Site(Folder(tmp_path / "data"), openid=client) as running:
        running.admin.register(MEMO_SHEET)
        running.kim = running.user("approver", name="Kim")
        yield running


def sign_in(site, subject, start="/sign-in/oidc", visitor=None):
    """The visitor, and the page that it ends on."""
    visitor = visitor or Visitor(site.url)
    return visitor, visitor.post(visitor.get(start).url, data={"sub": subject})


def invitation(site):
    return site.admin.verdict("user", "invite", "Kim").stdout.strip()


def way_on(page):
    return html.unescape(re.search(r'href="(/sign-in/oidc\?[^"]*)"', page.text)[1])


def follow(site, link, subject):
    visitor = Visitor(site.url)
    return sign_in(site, subject, way_on(visitor.get(link)), visitor)


def test_by_default_a_stranger_is_turned_away_and_nothing_is_recorded(site):
    size = site.size()
    visitor, page = sign_in(site, "kim")
    assert "ask an admin for an invitation" in words(page, 401)
    assert (visitor.signed_in, site.size()) == (False, size)


def test_an_invitation_binds_the_account_that_follows_it_once(site):
    link, other = invitation(site), invitation(site)
    size = site.size()
    assert "will act as Kim" in words(Visitor(site.url).get(link))
    late = Visitor(site.url)
    begun = way_on(late.get(link))
    assert site.size() == size

    assert "Your account is linked" in words(follow(site, link, "kim")[1])
    for spent in (link, other):
        assert "already used" in words(Visitor(site.url).get(spent), 401)
    assert "already used" in words(sign_in(site, "lee", begun, late)[1], 401)
    assert site.size() == size + 1

    run = site.user("submitter").submit(MEMO, CLEAN)
    visitor, _ = sign_in(site, "kim")
    words(visitor.send_form(f"/runs/{run['id']}/review", f"/runs/{run['id']}/decision", decision="approve"))
    step = ok(site.admin.get(f"/v1/runs/{run['id']}/replay"))["steps"][-1]
    assert (step["credential"]["kind"], step["credential"]["issuer_name"]) == ("account", "Administrator")
    assert site.admin.report(run)["approvals"][0]["person"] == site.kim.id
    checked = site.verify(), run_bundle(site, run).verify(site), period_bundle(site, sheet=MEMO).verify(site)
    assert [result.exit_code for result in checked] == [0, 0, 0]


def test_an_invitation_is_no_token_and_no_sign_in_link(site):
    secret = invitation(site).partition("secret=")[2]
    refused(ApiUser(site.url, secret).get("/v1/me"), 401)
    visitor = Visitor(site.url)
    words(visitor.get(f"/sign-in/link?secret={secret}"), 401)
    words(visitor.post("/sign-in/link", data=visitor.hidden("/", "/sign-in") | {"secret": secret}), 401)
    link = site.admin.verdict("token", "link", "Kim").stdout.strip().replace("/link", "/invitation")
    words(visitor.get(link), 401)


def test_an_invitation_cannot_be_started_from_another_browser(site):
    begun = way_on(Visitor(site.url).get(invitation(site)))
    assert "open the invitation again" in words(Visitor(site.url).get(begun), 403)


@pytest.mark.parametrize("ending", ["expired", "revoked", "disabled"])
def test_an_invitation_that_has_ended_binds_nothing(site, ending):
    visitor = Visitor(site.url)
    begun = way_on(visitor.get(invitation(site)))
    if ending == "expired":
        site.shift = timedelta(days=4)
    elif ending == "revoked":
        ok(site.admin.delete(f"/v1/tokens/{ok(site.admin.get('/v1/tokens'))['items'][-1]['id']}"))
    else:
        ok(site.admin.patch(f"/v1/principals/{site.kim.id}", json={"disabled": True}))
    size = site.size()
    assert ending in words(sign_in(site, "kim", begun, visitor)[1], 401)
    assert site.size() == size


def test_an_account_is_one_person_and_a_person_has_one_account(site, issuer):
    lee = site.user(account={"issuer": issuer, "subject": "lee"})
    assert f"already signs in as {lee.id}" in words(follow(site, link := invitation(site), "lee")[1], 409)
    assert follow(site, link, "kim")[0].signed_in
    assert "unlink it first" in site.admin.verdict("user", "invite", "Kim").stderr
    assert "for a person" in site.admin.verdict("user", "invite", site.user(kind="service").id).stderr


def test_unlinking_ends_the_sessions_and_revives_no_invitation(site):
    link, spare = invitation(site), invitation(site)
    visitor, _ = follow(site, link, "kim")
    assert "account linked" in site.admin.verdict("user", "list").stdout
    assert "account linked" not in site.admin.verdict("user", "set", "Kim", "--unlink").stdout
    assert not visitor.signed_in
    words(sign_in(site, "kim")[1], 401)
    words(Visitor(site.url).get(spare), 401)
    assert follow(site, invitation(site), "lee")[0].signed_in
    assert (visitor.signed_in, site.verify().exit_code) == (False, 0)


def test_an_admin_invites_and_unlinks_in_the_console_and_an_account_on_loan_is_an_exception(site):
    admin, home = Visitor(site.url, site.admin.token), f"/people/{site.kim.id}"
    link = re.search(r"http\S+", words(admin.send_form(home, f"{home}/tokens", invitation="yes")))[0]
    visitor, _ = follow(site, link, "lee")
    run = site.user("submitter").submit(MEMO, CLEAN)
    words(visitor.send_form(f"/runs/{run['id']}/review", f"/runs/{run['id']}/decision", decision="approve"))
    assert [item["kind"] for item in exceptions(site.admin)] == ["granted_both_sides"]
    assert "The account is unlinked" in words(admin.send_form(home, f"{home}/unlinking"))
    assert [item["kind"] for item in exceptions(site.admin)] == ["borrowed_token"]


@pytest.mark.parametrize("site", [("example.com",)], indirect=True)
def test_a_named_domain_enrols_its_verified_addresses_and_no_others(site):
    size = site.size()
    for subject in ("unverified", "silent", "elsewhere", "lookalike", "twice"):
        words(sign_in(site, subject)[1], 401)
    assert site.size() == size
    for _ in range(2):
        assert "You have no role yet" in words(sign_in(site, "kim")[1])
    newcomer = ok(site.admin.get("/v1/principals"))["items"][-1]
    assert (newcomer["name"], newcomer["roles"], site.size()) == ("Kim@Example.com", [], size + 1)


@pytest.mark.parametrize("site", [("example.com",)], indirect=True)
def test_an_address_that_the_id_token_leaves_out_is_asked_for(site, monkeypatch):
    check = openid.check_id_token
    monkeypatch.setattr(openid, "check_id_token", lambda *given: {"sub": check(*given)["sub"]})
    assert "Welcome, lee@example.com" in words(sign_in(site, "lee")[1])


@pytest.mark.parametrize(
    ("mark", "verified"),
    [
        ({"xms_edov": True}, True),
        ({"xms_edov": False}, False),
        ({"email_verified": "true"}, True),
        ({"email_verified": "false"}, False),
    ],
)
def test_each_providers_mark_of_a_verified_address(mark, verified):
    vouched = openid.Vouched({"sub": "s", "email": "kim@example.com", **mark}, "", "")
    assert openid.verified_address(vouched) == ("kim@example.com" if verified else None)


def test_a_domain_that_is_a_pattern_is_refused(tmp_path):
    flags = (
        "--oidc-issuer",
        "http://localhost:9",
        "--oidc-client-id",
        "ledger",
        "--oidc-enrol-domains",
        "a.com, *.b.com",
    )
    done = verdict("serve", "--data", tmp_path / "data", *flags)
    assert (done.exit_code, "'*.b.com' is not a whole domain" in done.stderr) == (2, True)
