"""Waivers, the gate and the figures in the console."""

import html
import re

from tests.api.web.visitor import Visitor, words
from tests.releasing import DIGEST


def test_a_waiver_is_requested_granted_and_revoked_and_the_gate_follows(team):
    run = team.approve(team.build(("q(a)", "a\u202e&b.py")))
    bob, ann, gate = (Visitor(team.site.url, user.token) for user in (team.bob, team.ann, team.gatekeeper))
    action = f"/runs/{run['id']}/waiver"
    form = html.unescape(re.search(f'href="({action}[^"]*)"', bob.get(f"/runs/{run['id']}").text)[1])
    typed = {"kind": "accepted_risk", "reason": "behind the firewall"}
    again = bob.send_form(form, action, expires="2999-01-01", **typed)
    assert "more than a year" in words(again, 422) and "behind the firewall" in words(again, 422)
    asked = bob.send_form(again, action, expires="10d", **typed)
    page = asked.url.path
    assert "0 of 1 granted" in words(asked) and "Grant the waiver" not in words(asked)
    assert "Not cleared" in gate.read("/gate", sheet="s", reference=DIGEST)
    assert gate.get("/gate/attestation", params={"sheet": "s", "reference": DIGEST}).status_code == 409

    assert "Ann granted it" in words(ann.send_form(page, f"{page}/decision", decision="approve"))
    assert "expires soon" in bob.read("/waivers", expires_by="30d")
    assert "Accepted until" in bob.read(f"/runs/{run['id']}")
    assert "Cleared" in gate.read("/gate", sheet="s", reference=DIGEST)
    assert gate.get("/gate/attestation", params={"sheet": "s", "reference": DIGEST}).json()["signatures"]

    assert "Bob revoked it" in words(bob.send_form(page, f"{page}/revocation", reason="exposed now"))
    assert "which was revoked" in gate.read("/gate", sheet="s", reference=DIGEST)


def test_an_excused_run_says_whose_word_it_rests_on(team):
    waiver = team.waive(team.build("q(a)"))
    page = Visitor(team.site.url, team.bob.token).get(f"/runs/{team.build('q(a)')['id']}")
    assert f'href="/waivers/{waiver["id"]}"' in page.text and "a waiver" in words(page).lower()


def test_the_figures_of_a_period_lead_to_their_runs(team):
    team.build("q(a)", labels={"team": "pay"}, target="flagged-one")
    team.build(target="clean-one")
    bob = Visitor(team.site.url, team.bob.token)
    assert "SOC2:CC7.1 s 2 rules 2 1 1 0 0 0" in bob.read("/controls")
    page = bob.get("/stats", params={"by": "label", "name": "team"})
    assert "pay 1 0 1 0 0 50" in words(page)
    listed = bob.read(html.unescape(re.search(r'href="(/runs\?[^"]*flagged[^"]*)"', page.text)[1]))
    assert "flagged-one" in listed and "clean-one" not in listed + bob.read("/runs", label="team=pay")
