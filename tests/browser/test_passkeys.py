"""A passkey is made and signs in Chromium, with a virtual authenticator."""

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import faults
from tests.projections.evidence.forging import run_bundle
from tests.signing import enrol, openssh_accepts
from tests.site import ok, sheet_of

AUTHENTICATOR = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
AUTHENTICATOR |= {"hasUserVerification": True, "isUserVerified": True}


@pytest.fixture
def alice(site, open_page):
    """An approver at the console, whose browser has an authenticator."""
    user = site.user("approver", name="Alice")
    user.page = page = open_page()
    user.devtools = page.context.new_cdp_session(page)
    user.devtools.send("WebAuthn.enable")
    user.authenticator = user.devtools.send("WebAuthn.addVirtualAuthenticator", {"options": AUTHENTICATOR})
    user.console = site.url.replace("127.0.0.1", "localhost")
    sign_in(page, user.console, user.token)
    return user


def sign_in(page, url, token):
    page.goto(url)
    page.locator("[name=token]").fill(token)
    press(page, "Sign in")
    page.get_by_role("link", name="Your keys").click()


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()


def test_a_passkey_is_enrolled_settles_and_approves_and_openssh_accepts_it(site, alice, tmp_path):
    page = alice.page
    site.admin.register(sheet_of({"id": "c", "checklist": True}, approval={"require_signature": True}))
    run = site.admin.submit("s")
    press(page, "Create a passkey", "Sign with a passkey")
    expect(page.get_by_role("status")).to_contain_text("The key is enrolled")
    assert faults(page) == []

    page.goto(f"{alice.console}/runs/{run['id']}/review")
    page.get_by_label("Pass", exact=True).check()
    press(page, "Record the answers", "Sign with a passkey")
    expect(page.get_by_role("status")).to_contain_text("Your answers are recorded")
    page.locator("[name=decision][value=approve]").check()
    page.get_by_label("Reason").fill("Seen it\nmyself")
    press(page, "Sign and record")
    expect(page.locator("#statement")).to_contain_text(f"run {run['id']}")
    assert faults(page) == []
    page.go_back()
    expect(page.get_by_label("Reason")).to_have_value("Seen it\nmyself")
    press(page, "Sign and record", "Sign with a passkey")
    expect(page.get_by_text("Signed with their own key")).to_be_visible()

    assert alice.report(run)["verdict"] == "honey"
    steps = ok(alice.get(f"/v1/runs/{run['id']}/replay"))["steps"]
    assert [openssh_accepts(tmp_path, **step["signed"]) for step in steps[1:]] == [True, True]
    (signers := tmp_path / "signers").write_text(alice.verdict("user", "key", "list", "--signers").stdout)
    result = run_bundle(site, run).verify(site, "--signers", signers)
    assert result.exit_code == 0 and "2 by a key that you pinned" in result.stdout, result.output


def test_a_passkey_is_added_with_an_ssh_keys_signature_and_then_removes_that_key(alice):
    page, old = alice.page, enrol(alice).key
    press(page, "Create a passkey", "Sign with a passkey")
    expect(page.get_by_role("heading", name="With an SSH key")).to_be_visible()
    with page.expect_download() as saved:
        page.get_by_role("link", name="Save the statement").click()
    page.get_by_label("Signature").fill(old(saved.value.path().read_text()))
    press(page, "Record with this signature")
    page.get_by_role("button", name="Remove").first.click()
    press(page, "Sign with a passkey")
    expect(page.get_by_role("status")).to_contain_text("The key is removed")
    [left] = ok(alice.get("/v1/me/keys"))["keys"]
    assert left["passkey"] and left["signed_by"]


def test_a_passkey_that_cannot_be_used_says_why_and_records_nothing(site, alice):
    page, size = alice.page, site.size()
    press(page, "Create a passkey")
    expect(page.locator("#statement")).to_be_visible()
    alice.devtools.send("WebAuthn.setUserVerified", alice.authenticator | {"isUserVerified": False})
    press(page, "Sign with a passkey")
    expect(page.get_by_role("alert")).to_contain_text("nothing was recorded")
    sign_in(page, site.url, alice.token)
    press(page, "Create a passkey")
    expect(page.get_by_role("alert")).to_contain_text("do not work at an IP address")
    assert site.size() == size
