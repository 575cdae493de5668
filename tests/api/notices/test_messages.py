"""Mail, Slack and Teams, through Apprise, against receivers on loopback."""

import json

import pytest
from apprise.plugins.slack import NotifySlack

from ledger.storage.folder import Folder
from tests.api.notices.test_delivery import CONSOLE, settled, standing, telling
from tests.api.test_rule_changes import gate
from tests.receivers import MailServer, Receiver, eventually
from tests.releasing import Team
from tests.site import CLEAN, MEMO, MEMO_SHEET, ok

LIKE_A_LINK = "www.example.com-_now_"


@pytest.fixture
def data(tmp_path):
    return Folder(tmp_path / "data")


def submit_odd_run(site):
    site.admin.register(MEMO_SHEET | {"slug": LIKE_A_LINK, "name": "<!channel> <at>everyone</at>"})
    return site.admin.submit(LIKE_A_LINK, CLEAN, target="<!channel> [here](http://example.com)")


def check_inert(text, run):
    assert f"{CONSOLE}/runs/{run['id']}" in text
    assert LIKE_A_LINK in text.replace("\u2060", "")
    for active in ("www.example", "-_now", "channel", "everyone", "here", "github"):
        assert active not in text


def test_mail_is_plain_text_with_the_verdict_and_a_link(data):
    with MailServer() as server, telling(data, {"name": "hook", "notify": server.url}) as site:
        run, odd = site.admin.submit(MEMO, CLEAN), submit_odd_run(site)
        ok(site.user("approver").decide(run))
        settled(site)
    awaits, of_odd, changed = server.mails
    assert (awaits["to"], awaits.get_content_type()) == ("approvers@example.com", "text/plain")
    assert changed["subject"].replace("\u2060", "") == f"A run of {MEMO} 1.0.0 went from pending to honey"
    assert changed.get_content().splitlines() == [
        f"Run {run['id']} is honey, and its review is approved.",
        f"{CONSOLE}/runs/{run['id']}",
    ]
    check_inert(of_odd["subject"] + of_odd.get_content(), odd)


def test_mail_tells_of_a_version_that_awaits_review(data):
    with MailServer() as server, telling(data, {"name": "hook", "notify": server.url}) as site:
        site.admin.register(gate("1.0.0", changes=1))
        site.admin.register(gate("1.1.0", 5))
        settled(site)
    [mail] = server.mails
    assert mail["subject"] == "Sheet gate 1.1.0 awaits review"
    assert mail.get_content().split()[-1] == f"{CONSOLE}/sheets/gate@1.1.0/review"


def test_mail_tells_of_a_request_for_a_waiver(data):
    with (
        MailServer() as server,
        telling(data, {"name": "hook", "notify": server.url, "events": "waiver.awaits_review"}) as site,
    ):
        team = Team(site)
        waiver = ok(team.ask(team.build("q(a)")))
        settled(site)
    [mail] = server.mails
    assert mail["subject"] == "A waiver for s 1.0.0 awaits review"
    assert mail.get_content().split()[-1] == f"{CONSOLE}/waivers/{waiver['id']}"


def test_slack_is_sent_nothing_that_it_would_act_on_and_a_redirect_is_a_failure(data, monkeypatch):
    with Receiver() as elsewhere, Receiver(307, elsewhere.url) as slack:
        # Apprise has Slack's addresses built in.
        monkeypatch.setattr(NotifySlack, "webhook_url", slack.url)
        monkeypatch.setattr(NotifySlack, "api_url", slack.url)
        with telling(data, {"name": "hook", "notify": "slack://T000/B000/secret"}) as site:
            run = submit_odd_run(site)
            eventually(lambda: standing(site, "hook")["fault"])
            slack.status = 200
            settled(site)
    assert elsewhere.asked == []
    [(_, body)] = slack.taken
    check_inert(json.dumps(json.loads(body), ensure_ascii=False), run)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_teams_is_sent_a_card(data, tmp_path):
    with Receiver(tls_in=tmp_path) as teams:
        address = f"workflows://127.0.0.1:{teams.server_port}/workflow/signature?verify=no"
        with telling(data, {"name": "hook", "notify": address}) as site:
            run = submit_odd_run(site)
            settled(site)
    [card] = json.loads(teams.taken[0][1])["attachments"]
    assert (card["content"]["type"], "entities" in card["content"]["msteams"]) == ("AdaptiveCard", False)
    check_inert(" ".join(block["text"] for block in card["content"]["body"]), run)
