"""A waiver from request to an open gate, in a browser."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import faults
from tests.browser.desk import saved, sign_in
from tests.releasing import DIGEST, Team

PHONE = {"viewport": {"width": 375, "height": 700}, "color_scheme": "dark"}


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_a_risk_is_accepted_and_the_gate_opens(site, open_page, tmp_path, device):
    team = Team(site)
    run = team.approve(team.build("q(a)"))
    asker, granter = (sign_in(open_page(**device), site.url, user) for user in (team.bob, team.ann))
    asker.goto(f"{site.url}/runs/{run['id']}")
    asker.get_by_role("link", name="Request a waiver").click()
    asker.get_by_label("Accepted risk").check()
    asker.get_by_label("Last day").fill(f"{datetime.now(UTC) + timedelta(days=9):%Y-%m-%d}")
    asker.get_by_label("Reason").fill("Behind the firewall")
    found = faults(asker)
    asker.get_by_role("button", name="Request the waiver").click()
    expect(asker.get_by_text("Requested, 0 of 1 granted")).to_be_visible()

    granter.goto(f"{site.url}/review")
    granter.get_by_role("link", name="1 request for a waiver").click()
    found += faults(granter)
    granter.get_by_role("link", name="No injection").click()
    found += faults(granter)
    granter.get_by_role("button", name="Grant the waiver").click()
    expect(granter.get_by_text("In force, expires soon")).to_be_visible()

    granter.goto(f"{site.url}/gate")
    granter.get_by_label("Sheets").fill("s")
    granter.get_by_label("Reference").fill(DIGEST)
    granter.get_by_role("button", name="Ask").click()
    expect(granter.get_by_role("region", name="Answer")).to_contain_text("Cleared")
    assert b"in-toto" in saved(granter, "Attestation", tmp_path).read_bytes()
    for path in (granter.url.removeprefix(site.url), "/stats", "/controls"):
        granter.goto(site.url + path)
        found += faults(granter)
    assert found == []
