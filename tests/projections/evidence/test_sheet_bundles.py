"""A bundle for some sheets is complete, and holds nothing of any other."""

import json

import pytest

from ledger.domain import numbering
from ledger.write import transaction
from tests.ledger.released.thawing import thaw
from tests.projections.evidence.forging import Bundle, caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, Site, ok, refused, sheet_of

FINE = {"amount": 1}


def sheet(slug, version="1.0.0"):
    return sheet_of({"id": f"{slug}-rule", "expr": "amount < 10"}, slug=slug, version=version)


def tell(site):
    """Two lines take turns for four rounds. An approver works in both, and decides each memo a round later."""
    site.approver = site.user("approver:credit-*", "approver:zebra-gate", name="Ann")
    site.runs, site.starts = [], []
    for slug in ("credit-memo", "zebra-gate", "credit-card"):
        site.admin.register(sheet(slug))
    for turn in range(4):
        site.starts.append(site.ledger.now())
        for slug in ("zebra-gate", "credit-card", "credit-memo"):
            run = site.admin.submit(slug, FINE, target=f"{slug}-{turn}", labels=[slug])
            ok(site.admin.post("/v1/holds", json={"run": run["id"], "reason": slug}))
        if site.runs:
            ok(site.approver.decide(site.runs[-1]))
        site.runs.append(run)
    ok(site.approver.decide(site.admin.submit("zebra-gate", FINE)), 201)
    return site


@pytest.fixture
def lines(lite):
    return tell(lite)


def verified(result, *saying, code=0):
    assert result.exit_code == code, result.output
    assert all(words in " ".join(result.stdout.split()) for words in saying), result.stdout


def without(bundle, site, text, runs):
    """What a forger with the key makes of a bundle, to leave out the entries with this text."""
    gone = {json.loads(line)["position"] for line in bundle["entries.jsonl"].splitlines() if text.encode() in line}
    for name in ("entries.jsonl", "content.jsonl"):
        bundle[name] = b"".join(
            line for line in bundle[name].splitlines(True) if json.loads(line)["position"] not in gone
        )
    for name in ("reports.jsonl", "runs.csv"):
        bundle[name] = b"".join(line for line in bundle[name].splitlines(True) if text.encode() not in line)
    bundle.cover_gaps(site)
    bundle.resign(site, runs=runs)
    return bundle


def test_naming_a_sheet_gives_all_of_it_and_nothing_of_another(site):
    bundle = period_bundle(tell(site), sheet="credit-memo")
    assert not [name for name, data in bundle.items() if b"zebra" in data or b"credit-card" in data]
    verified(bundle.verify(site), "exactly 4 runs: none was left out", "last number stated for it (credit-memo, 12)")
    verified(site.verify(), "numbered without holes")


def test_an_auditor_of_some_sheets_gets_just_those(lines, tmp_path):
    auditor, path = lines.user("auditor:credit-*", "approver"), tmp_path / "runs.zip"
    assert auditor.verdict("export", "--output", path).exit_code == 0
    verified(auditor.verdict("verify", path, "--key", lines.key()), "exactly 8 runs", "no other sheet matches credit-*")
    assert b"zebra" not in b"".join(Bundle(auditor.get("/v1/exports/runs?format=bundle")).values())
    refused(auditor.get("/v1/exports/runs?format=bundle&sheet=zebra-gate"), 404)
    refused(auditor.get("/v1/exports/runs?format=bundle&whole_log=true"), 403, "auditor for every sheet")
    verified(period_bundle(lines, sheet="credit-memo,zebra-*").verify(lines), "exactly 9 runs", "2 sheets and no other")


def test_a_run_bundle_and_a_sample_name_no_other_sheet(lines, tmp_path):
    assert b"zebra" not in b"".join(run_bundle(lines, lines.runs[0]).values())
    drawn = lines.user("auditor:credit-*").verdict("sample", "--size", 9, "--seed", "s", "--output", tmp_path / "s")
    assert drawn.exit_code == 0 and len(list((tmp_path / "s").glob("*.zip"))) == 8
    verified(lines.admin.verdict("verify", tmp_path / "s", "--key", lines.key()))


@pytest.mark.parametrize(("first", "last", "runs"), [(0, 1, 1), (1, 2, 1), (2, None, 2), (3, None, 1)])
def test_any_period_verifies(lines, first, last, runs):
    period = {"from": lines.starts[first]} | ({} if last is None else {"to": lines.starts[last]})
    verified(period_bundle(lines, sheet="credit-memo@1.0.0", **period).verify(lines), f"exactly {runs} run")


def test_a_late_period_needs_no_more_of_the_sheet_than_the_submission_before_it(lines):
    bundle = period_bundle(lines, sheet="credit-memo", **{"from": lines.starts[3]})
    assert f'"stream":"{lines.runs[0]["id"]}"'.encode() not in bundle["entries.jsonl"]
    verified(bundle.verify(lines), "without holes from before the period on", "the start of the period")


def test_the_whole_log_can_still_be_asked_for(lines):
    bundle = period_bundle(lines, sheet="credit-memo", whole_log="true")
    assert b"zebra" in bundle["entries.jsonl"]
    verified(bundle.verify(lines), "exactly 4 runs", "numbered without holes")


@pytest.mark.parametrize("turn", range(4))
def test_a_run_that_is_left_out_is_caught(lines, turn):
    bundle = without(period_bundle(lines, sheet="credit-memo"), lines, lines.runs[turn]["id"], runs=3)
    caught(bundle.verify(lines), "sheet credit-memo", "is missing")


def test_the_first_run_of_a_period_cannot_be_left_out_with_all_before_it(lines):
    bundle = period_bundle(lines, sheet="credit-memo", **{"from": lines.starts[1]})
    for run in lines.runs[:2]:
        without(bundle, lines, run["id"], runs=2)
    caught(bundle.verify(lines), "sheet credit-memo", "is missing")


def test_a_retirement_that_is_left_out_is_caught(lines):
    ok(lines.admin.post("/v1/sheets/credit-memo@1.0.0/retirement"))
    bundle = without(period_bundle(lines, sheet="credit-memo"), lines, "SheetRetired", runs=4)
    caught(bundle.verify(lines), "number 13 is missing, at the end")


def test_a_bundle_that_holds_or_hides_another_sheet_is_caught(lines):
    bundle = period_bundle(lines, sheet="credit-*", target="none")
    bundle.resign(lines, filter={"within": "credit-m*", "target": "none"})
    caught(bundle.verify(lines), "are not the same")
    bundle = period_bundle(lines, sheet="nothing-*")
    bundle.resign(lines, filter={"sheet": "credit-memo"})
    caught(bundle.verify(lines), "sheet credit-memo is left out")


@pytest.mark.parametrize(("step", "fault"), [(-1, "repeated or out of order"), (1, "is missing"), (None, "no number")])
def test_the_whole_log_shows_a_number_that_was_repeated_skipped_or_withheld(lines, monkeypatch, step, fault):
    def crooked(registry, given, taken, drafts, run_sheet):
        if step is None:
            return drafts
        return numbering.numbered(registry, given | {run_sheet: given[run_sheet] + step}, taken, drafts, run_sheet)

    with monkeypatch.context() as patch:
        patch.setattr(transaction, "numbered", crooked)
        lines.admin.submit("credit-memo", FINE)
    lines.admin.submit("credit-memo", FINE)
    for result in (lines.verify(), period_bundle(lines).verify(lines)):
        caught(result, "credit-memo", fault)


def test_a_refused_command_takes_no_number_and_another_node_goes_on_counting(site):
    site.admin.register(sheet("credit-memo"))
    with Site(site.folder) as other:
        for node in (site, other, site, other):
            old = node.admin.submit("credit-memo", FINE, target="t")
            refused(node.admin.decide(old), 403)
            node.admin.submit("credit-memo", FINE, target="t", supersedes=old["id"])
    entries = map(json.loads, period_bundle(site, sheet="credit-memo")["entries.jsonl"].splitlines())
    assert [entry["serial"] for entry in entries if "serial" in entry] == list(range(1, 14))


def test_a_range_from_before_the_upgrade_is_incomplete_and_no_leak(folder):
    thaw(folder)
    with Site(folder) as site:
        site.admin.register(sheet("zebra-gate"))
        site.admin.submit("zebra-gate", FINE)
        start = site.ledger.now()
        site.admin.submit(MEMO, CLEAN)
        old = period_bundle(site, sheet=MEMO)
        assert b"zebra" not in b"".join(old.values())
        result = old.verify(site)
        verified(result, "from before the upgrade", code=3)
        assert "none was left out" not in result.stdout
        verified(period_bundle(site, sheet=MEMO, **{"from": start}).verify(site), "exactly 1 run")
        verified(period_bundle(site, sheet="zebra-gate").verify(site), "exactly 1 run")


def test_an_old_sheet_cannot_pass_for_one_that_began_after_the_upgrade(folder):
    thaw(folder)
    with Site(folder) as site:
        site.admin.register(sheet(MEMO, "9.0.0"))
        bundle = period_bundle(site, sheet=MEMO)
        for line in bundle["entries.jsonl"].splitlines():
            entry = json.loads(line)
            if entry["stream"] != "ledger":
                without(bundle, site, entry["stream"], runs=0)
            elif "sheet" in entry and "serial" not in entry:
                without(bundle, site, f'"position":{entry["position"]},', runs=0)
        caught(bundle.verify(site), "command number 1 is missing")
