"""Webhooks arrive at least once and in order, whatever becomes of receivers and nodes."""

import json
import re
from base64 import b64encode

import pytest

from api.notices import channels, delivery
from api.notices.destinations import read_destinations
from ledger.storage.folder import Folder
from tests.api.test_rule_changes import decide, gate
from tests.api.web.visitor import Visitor
from tests.receivers import SECRET, Receiver, eventually, free_port
from tests.releasing import Team, release_sheet
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, Process, Site, ok, refused, sheet_of

CONSOLE = "http://ledger.example.com"


def telling(folder, *destinations):
    file = json.dumps({"destinations": destinations}).encode()
    site = Site(folder, destinations=read_destinations(file), public_url=CONSOLE)
    site.admin.register(MEMO_SHEET)
    return site


def standing(site, name):
    return next(one for one in ok(site.admin.get("/v1/notices"))["items"] if one["name"] == name)


def settled(site, name="hook"):
    eventually(lambda: standing(site, name)["behind"] == 0)


def runs_told(receiver):
    return [notice["data"]["run"] for notice in receiver.first_arrivals()]


@pytest.fixture
def data(tmp_path):
    return Folder(tmp_path / "data")


def test_a_run_is_told_as_it_awaits_review_and_as_its_verdict_changes(folder):
    with Receiver() as receiver, telling(folder, receiver.destination()) as site:
        approver = site.user("approver", name="Private Name")
        run = site.admin.submit(MEMO, CLEAN, target="private-target")
        approved = ok(approver.decide(run, reason="private reason"))
        ok(approver.decide(run, "withdraw", reason="private reason"))
        ok(approver.decide(run, "escalate", reason="private reason"))
        settled(site)
        notices = receiver.notices(5)
    assert [(one["type"], *map(one["data"].get, ("previous_verdict", "verdict", "review"))) for one in notices] == [
        ("run.awaits_review", None, "pending", "awaiting"),
        ("run.verdict_changed", "pending", "honey", "approved"),
        ("run.verdict_changed", "honey", "pending", "awaiting"),
        ("run.awaits_review", "honey", "pending", "awaiting"),
        ("run.awaits_review", "pending", "pending", "escalated"),
    ]
    assert notices[1]["timestamp"] == approved["approvals"][0]["time"]
    assert notices[1]["data"] == {
        "position": approved["position"],
        "sheet": MEMO,
        "version": run["sheet"]["version"],
        "url": f"{CONSOLE}/runs/{run['id']}",
        "run": run["id"],
        "verdict": "honey",
        "previous_verdict": "pending",
        "review": "approved",
    }
    assert len(receiver.first_arrivals()) == 5
    assert "private" not in str(receiver.taken).lower()


def test_a_version_that_awaits_review_is_told_even_if_it_was_accepted_meanwhile(data):
    with Receiver(503) as receiver, telling(data, receiver.destination(sheets="gate")) as site:
        site.admin.register(gate("1.0.0", changes=1))
        site.admin.register(gate("1.0.1", label="A patch", changes=1))
        for slug in ("other", "gate"):
            site.admin.register(gate("1.0.0", changes=1) | {"slug": slug})
            waiting = site.admin.register(gate("1.1.0", 5) | {"slug": slug})
        ok(decide(site.user("approver"), "1.1.0"))
        receiver.status = 200
        settled(site)
    [notice] = receiver.notices(1)
    data = {"position": waiting["position"], "sheet": "gate", "version": "1.1.0"}
    url = f"{CONSOLE}/sheets/gate@1.1.0/review"
    assert notice == {"type": "sheet.awaits_review", "timestamp": waiting["time"], "data": data | {"url": url}}


def test_a_request_for_a_waiver_is_told_for_its_own_sheet_and_without_its_finding(data):
    with Receiver() as receiver, telling(data, receiver.destination(sheets="s", events="waiver.awaits_review")) as site:
        team = Team(site)
        team.admin.register(release_sheet(slug="other"))
        team.waive(team.build("q(a)", sheet="other"))
        waiver = team.waive(run := team.build("q(a)"))
        settled(site)
    [notice] = receiver.notices(1)
    assert notice["type"] == "waiver.awaits_review"
    assert notice["data"] == {
        "position": waiver["history"][0]["position"],
        "sheet": "s",
        "version": "1.0.0",
        "url": f"{CONSOLE}/waivers/{waiver['id']}",
        "run": run["id"],
        "waiver": waiver["id"],
    }


def test_a_long_run_and_a_superseding_one_are_each_told_once(data):
    with Receiver() as receiver, telling(data, receiver.destination()) as site:
        site.admin.register(sheet_of(*({"id": f"r{number}", "expr": "true"} for number in range(600))))
        first = site.admin.submit("s", {"a": 1})
        second = site.admin.submit("s", {"a": 1}, supersedes=first["id"])
        settled(site)
    assert [notice["data"]["run"] for notice in receiver.notices(2)] == [first["id"], second["id"]]


def test_a_destination_is_told_only_of_its_sheets_and_events(data):
    with Receiver() as credit, Receiver() as verdicts:
        both = credit.destination("credit", sheets="credit-*"), verdicts.destination(events="run.verdict_changed")
        with telling(data, *both) as site:
            site.admin.register(MEMO_SHEET | {"slug": "credit-memo"})
            other, own = site.admin.submit(MEMO, CLEAN), site.admin.submit("credit-memo", CLEAN)
            ok(site.user("approver").decide(other))
            settled(site), settled(site, "credit")
    assert (runs_told(credit), runs_told(verdicts)) == ([own["id"]], [other["id"]])


def test_a_new_destination_starts_at_the_head_and_a_known_one_where_it_stopped(folder):
    with Receiver() as receiver:
        with telling(folder) as site:
            site.admin.submit(MEMO, CLEAN)
        with telling(folder, receiver.destination()) as site:
            runs = [site.admin.submit(MEMO, CLEAN)]
            settled(site)
        with telling(folder) as site:
            runs.append(site.admin.submit(MEMO, THIN))
        with telling(folder, receiver.destination()) as site:
            settled(site)
    assert [notice["data"]["run"] for notice in receiver.notices(2)] == [run["id"] for run in runs]


def test_receivers_that_fail_delay_nobody_else_are_reported_and_lose_nothing(data, monkeypatch, caplog):
    monkeypatch.setattr(channels, "ANSWER_SECONDS", 0.5)
    with Receiver() as well, Receiver(503) as down, Receiver() as slow, Receiver() as elsewhere:
        slow.awake.clear()
        with Receiver(307, elsewhere.url) as moved:
            dead = well.destination("dead") | {"webhook": f"http://127.0.0.1:{free_port()}/hook-path"}
            failing = {"down": down, "slow": slow, "moved": moved}
            with telling(data, well.destination(), dead, *(one.destination(n) for n, one in failing.items())) as site:
                runs = [site.admin.submit(MEMO, CLEAN)["id"] for _ in range(3)]
                settled(site)
                assert runs_told(well) == runs
                causes = {"dead": "cannot be reached", "down": "503", "slow": "did not answer", "moved": "redirect"}
                for name, cause in causes.items():
                    assert cause in eventually(lambda name=name: standing(site, name)["fault"])

                metrics = site.admin.get("/metrics").text
                assert 'verdict_notices_up{destination="dead"} 0.0' in metrics
                assert 'verdict_notices_up{destination="hook"} 1.0' in metrics
                assert re.search(r'verdict_notices_behind\{destination="dead"\} [1-9]', metrics)
                assert float(re.search(r'verdict_notices_delay_seconds\{destination="slow"\} (.*)', metrics)[1]) > 0
                listed, page = (
                    site.admin.verdict("notices"),
                    Visitor(site.url, site.admin.token).get("/log"),
                )
                assert (listed.exit_code, "the receiver answered 503" in listed.stdout) == (1, True)
                assert "Failing: the receiver answered 503" in page.text
                assert "hook-path" not in metrics + listed.stdout + page.text + caplog.text

                down.status = moved.status = 200
                slow.awake.set()
                for name, receiver in failing.items():
                    settled(site, name)
                    assert (runs_told(receiver), standing(site, name)["fault"]) == (runs, None)
        assert elsewhere.asked == []
    assert len({headers["webhook-id"] for headers, _ in down.asked}) == 3 < len(down.asked)


def test_what_was_taken_before_a_failure_is_not_sent_again_with_each_try(data):
    with Receiver() as receiver, telling(data, receiver.destination()) as site:
        receiver.awake.clear()
        site.admin.submit(MEMO, CLEAN)
        eventually(lambda: receiver.asked)
        runs = [site.admin.submit(MEMO, CLEAN) for _ in range(3)]
        receiver.room = 2
        receiver.awake.set()
        eventually(lambda: len(receiver.asked) >= 5)
        receiver.room = 100
        settled(site)
    assert [notice["data"]["run"] for notice in receiver.notices(4)[1:]] == [run["id"] for run in runs]


def test_either_secret_verifies_while_one_replaces_the_other(data):
    newer = "whsec_" + b64encode(b"n" * 32).decode()
    with Receiver() as receiver, telling(data, receiver.destination(secret=[SECRET, newer])) as site:
        site.admin.submit(MEMO, CLEAN)
        assert receiver.notices(1) == receiver.notices(1, newer)


def test_many_nodes_send_in_one_order_and_take_over_from_each_other(folder):
    with Receiver() as receiver, telling(folder, receiver.destination()) as last:
        with telling(folder, receiver.destination()) as one, telling(folder, receiver.destination()) as two:
            runs = [node.admin.submit(MEMO, CLEAN)["id"] for _ in range(5) for node in (one, two, last)]
        runs.append(last.admin.submit(MEMO, CLEAN)["id"])
        settled(last)
    assert [notice["data"]["run"] for notice in receiver.notices(16)] == runs


def test_a_killed_server_leaves_its_notices_to_the_next(folder, tmp_path, monkeypatch):
    with Receiver() as receiver:
        file = tmp_path / "notices.json"
        file.write_text(json.dumps({"destinations": [receiver.destination()]}))
        with Process(folder, "--notices", file, "--workers", 2) as killed:
            killed.admin.register(MEMO_SHEET)
            runs = [killed.admin.submit(MEMO, CLEAN)["id"]]
            assert receiver.notices(1)[0]["data"]["url"] == f"{killed.url}/runs/{runs[0]}"
            receiver.status = 500
            runs += [killed.admin.submit(MEMO, CLEAN)["id"] for _ in range(3)]
            eventually(lambda: len(receiver.asked) > 1)
            killed.kill()
        receiver.status = 200
        monkeypatch.setattr(delivery, "TURN_SECONDS", 1)
        with telling(folder, receiver.destination()) as site:
            settled(site)
    assert runs_told(receiver) == runs


def test_only_those_who_oversee_every_sheet_see_the_destinations(lite):
    assert ok(lite.user("auditor").get("/v1/notices")) == {"items": []}
    refused(lite.user("auditor:credit-*").get("/v1/notices"), 403, "every sheet")
