"""The forger here holds the ledger's key, its database and its clock."""

import json
from base64 import b64decode
from datetime import datetime, timedelta
from itertools import combinations

import pytest

from api.service.wiring import start_ledger
from ledger.domain.times import format_time, system_clock
from ledger.storage.folder import Folder
from ledger.tlog.notes import Signer
from projections.evidence.bundle import period_bundle as write
from projections.evidence.sighted import Sightings
from projections.summary import RunFilter
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, Site, User, folder_flags, ok, sheet_of, verdict
from tests.witnessing import Answering, OpenSSLAuthority, offer_now, policy_of

SIGHTINGS = "sightings.jsonl"
each_kind = pytest.mark.parametrize("kind", [{}, {"sheet": MEMO}], ids=["whole log", "one sheet"])


def outcome(result, exit_code):
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout)


def in_days(days):
    return format_time(system_clock() + timedelta(days=days))


def approved_run(watched):
    run = watched.submitter.submit(MEMO, CLEAN)
    watched.offer()
    watched.let_pass(hours=3)
    ok(watched.approver.decide(run))
    watched.offer()
    return run


def backdated_run(watched):
    run = watched.submitter.submit(MEMO, CLEAN)
    watched.offer()
    watched.let_pass(days=60, ledger=False)
    watched.offer()
    ok(watched.approver.decide(run))
    watched.offer()
    return run


def test_bundles_backups_and_the_ledger_say_when_each_command_was_first_seen(stored, tmp_path):
    run, site = approved_run(stored), stored.site
    stored.let_pass(days=2)
    stored.submitter.submit(MEMO, CLEAN)
    stored.offer()
    assert verdict("backup", *folder_flags(site.folder), tmp_path / "copy.db").exit_code == 0
    believing = ("--key", site.key(), "--witnesses", stored.policy, "--json")
    for result in (
        stored.verify(run_bundle(site, run), "--json"),
        stored.verify(period_bundle(site), "--json"),
        stored.verify(period_bundle(site, sheet=MEMO), "--json"),
        site.verify(*believing),
        verdict("verify", tmp_path / "copy.db", *believing),
    ):
        found = outcome(result, 0)
        seen = [one for one in found["seen"] if one["run"] == run["id"]]
        assert [one["type"] for one in seen] == ["RunSubmitted", "ApprovalRecorded"]
        for one in seen:
            assert abs(datetime.fromisoformat(one["seen"]) - datetime.fromisoformat(one["time"])) < timedelta(minutes=1)
        assert "that the clock was right" not in found["on_trust"]


def test_a_backdated_approval_is_named(watched):
    run, site = backdated_run(watched), watched.site
    bundle = run_bundle(site, run)
    assert bundle.verify(site).exit_code == 0
    for result in (
        watched.verify(bundle),
        watched.verify(period_bundle(site)),
        watched.verify(period_bundle(site, sheet=MEMO)),
        site.verify("--witnesses", watched.policy),
    ):
        assert result.exit_code == 3
        assert f"the date of position {site.size()} (ApprovalRecorded in run {run['id']})" in result.stdout
        assert "the date of position" not in result.stdout.partition("ApprovalRecorded")[2]
    assert watched.verify(bundle, "--max-delay", "61d").exit_code == 0


def test_one_witness_that_lies_about_the_time_is_not_enough(watched):
    run = watched.submitter.submit(MEMO, CLEAN)
    watched.witnesses[0].shift = timedelta(days=60)
    watched.offer()
    assert watched.verify(run_bundle(watched.site, run)).exit_code == 3
    watched.policy.write_text(policy_of(*watched.witnesses, count="any"))
    assert watched.verify(run_bundle(watched.site, run)).exit_code == 0


def test_an_entry_that_the_quorum_has_not_cosigned_is_named(watched):
    run = watched.submitter.submit(MEMO, CLEAN)
    assert "RunSubmitted" in watched.verify(run_bundle(watched.site, run)).stdout
    watched.offer()
    ok(watched.approver.decide(run))
    offer_now(watched.site.ledger, watched.witnesses[0])
    [line] = outcome(watched.verify(run_bundle(watched.site, run), "--json"), 3)["unchecked"]
    assert "ApprovalRecorded" in line and "not yet shown to have been seen by a quorum" in line


@pytest.mark.parametrize("story", [approved_run, backdated_run])
def test_leaving_cosignatures_out_never_improves_the_result(watched, story):
    whole = run_bundle(watched.site, story(watched))
    lines, results = whole[SIGHTINGS].splitlines(keepends=True), {}
    assert len(lines) == 4
    for kept in (kept for count in range(5) for kept in combinations(lines, count)):
        whole[SIGHTINGS] = b"".join(kept)
        whole.resign(watched.site)
        result = watched.verify(whole, "--json")
        times = [one["seen"] or "never" for one in json.loads(result.stdout)["seen"]]
        results[frozenset(kept)] = [result.exit_code, *times]
    for fewer, more in combinations(results, 2):
        assert not fewer < more or all(a >= b for a, b in zip(results[fewer], results[more], strict=True))
    assert [found[0] for found in results.values()].count(0) == (story is approved_run)


def test_a_split_view_gets_no_cosignature_and_cannot_borrow_one(watched, tmp_path):
    site, run = watched.site, watched.submitter.submit(MEMO, CLEAN)
    watched.offer()
    other = Folder(tmp_path / "other", key_file=site.folder.key_path)
    assert verdict("backup", *folder_flags(site.folder), tmp_path / "copy.db").exit_code == 0
    assert verdict("restore", "--data", other.path, "--key-file", other.key_path, tmp_path / "copy.db").exit_code == 0
    other.admin_token_path.write_text(site.admin.token)
    ok(watched.approver.decide(run, "reject", reason="no"))
    watched.offer()
    honest = run_bundle(site, run)

    with Site(other) as second:
        ok(User(second.url, watched.approver.token).decide(run))
        assert all("does not extend" in each.fault for each in offer_now(second.ledger, *watched.witnesses))
        forged = run_bundle(second, run)
        assert forged.verify(second).exit_code == 0
        result = watched.verify(forged)
        assert result.exit_code == 3 and "others may be shown another history" in result.stdout
        caught(forged.verify(second, "--checkpoint", watched.witnesses[0].log / "checkpoint"), "forked")

        forged[SIGHTINGS] = honest[SIGHTINGS]
        forged.resign(second)
        caught(watched.verify(forged), "forked")
        roots = [bundle["checkpoint.txt"].split(b"\n")[2] for bundle in (honest, forged)]
        forged[SIGHTINGS] = b"".join(
            line.replace(*roots) for line in honest[SIGHTINGS].splitlines(keepends=True) if roots[0] in line
        )
        forged.resign(second)
        caught(watched.verify(forged), "the cosignature of", "is not of this history")
    assert list((watched.witnesses[0].log / "evidence").glob("fork-*"))
    assert watched.verify(honest).exit_code == 0


@each_kind
def test_a_backdated_period_start_is_caught(watched, monkeypatch, kind):
    site = watched.site
    watched.offer()
    watched.let_pass(days=20, ledger=False)
    hidden = watched.submitter.submit(MEMO, CLEAN)
    watched.submitter.submit(MEMO, CLEAN)
    watched.offer()
    site.shift = timedelta(days=20)
    watched.submitter.submit(MEMO, CLEAN)
    watched.offer()

    result = watched.verify(period_bundle(site, **kind, **{"from": in_days(10)}))
    assert result.exit_code == 3 and f"(RunSubmitted in run {hidden['id']}): it is dated" in result.stdout

    monkeypatch.setattr(Sightings, "seen_before", lambda self, start, position: position)
    forged = period_bundle(site, **kind, **{"from": in_days(10)})
    assert hidden["id"].encode() not in forged["entries.jsonl"] and forged.verify(site).exit_code == 0
    result = watched.verify(forged)
    assert result.exit_code == 3 and "the start of the period: entries up to" in result.stdout
    assert "none was left out" not in result.stdout


@each_kind
def test_witnesses_bound_both_ends_of_an_honest_period(stored, kind):
    site, period = stored.site, {"from": in_days(10), "to": in_days(30), **kind}
    stored.submitter.submit(MEMO, CLEAN)
    before = stored.submitter.submit(MEMO, CLEAN)
    stored.offer()
    stored.let_pass(days=20)
    stored.submitter.submit(MEMO, CLEAN)
    stored.offer()
    stored.let_pass(days=20)
    stale = period_bundle(site, **period)
    assert stale.verify(site).exit_code == 0
    assert "the rest of the period" in outcome(stored.verify(stale, "--json"), 3)["unchecked"][0]
    stored.offer()
    bundle = period_bundle(site, **period)
    found = outcome(stored.verify(bundle, "--json"), 0)
    assert any("before the period began" in line for line in found["proved"])
    assert not any("start of the period" in line for line in found["on_trust"])
    assert before["id"] not in {one["run"] for one in found["seen"]}


def test_a_checkpoint_later_than_the_bundles_own_vouches_for_it(watched):
    watched.submitter.submit(MEMO, CLEAN)
    view = watched.site.ledger.view()
    watched.submitter.submit(MEMO, CLEAN)
    watched.offer()
    path = watched.policy.with_name("busy.zip")
    path.write_bytes(b"".join(write(view, RunFilter())))
    found = outcome(verdict("verify", path, "--key", watched.site.key(), "--witnesses", watched.policy, "--json"), 0)
    assert not any("had seen no entry beyond" in line for line in found["proved"])


def test_entries_from_before_there_were_witnesses(watched):
    site, old = watched.site, watched.submitter.submit(MEMO, CLEAN)
    watched.let_pass(days=100)
    watched.offer()
    assert watched.verify(run_bundle(site, approved_run(watched))).exit_code == 0
    assert watched.verify(run_bundle(site, old)).exit_code == 3
    site.admin.register(sheet_of({"id": "t", "reported": True}))
    watched.offer()
    assert watched.verify(period_bundle(site, sheet="s")).exit_code == 0
    assert site.verify("--witnesses", watched.policy).exit_code == 3
    since = ("--witnesses", watched.policy, "--witnessed-since", in_days(100), "--json")
    assert any("from before witnessing began" in line for line in outcome(site.verify(*since), 0)["on_trust"])
    backdated_run(watched)
    assert site.verify(*since).exit_code == 3


def test_cosignatures_outlive_a_key_rotation(watched):
    site, key, run = watched.site, watched.site.key(), watched.submitter.submit(MEMO, CLEAN)
    watched.offer()
    for _ in range(2):
        assert verdict("rotate-key", *folder_flags(site.folder)).exit_code == 0
    ok(watched.approver.decide(run))
    assert [(each.size, each.fault) for each in watched.offer()] == [(site.size(), "")] * 2
    watched.policy.write_text(f"log {key}\n{watched.policy.read_text()}")
    assert run_bundle(site, run).verify(site, "--witnesses", watched.policy, key="").exit_code == 0


def test_a_policy_for_another_log_or_for_no_witness_passes_nothing(watched):
    bundle = run_bundle(watched.site, approved_run(watched))
    watched.policy.write_text(f"log {Signer('other', bytes(32)).verifier}\n{watched.policy.read_text()}")
    caught(watched.verify(bundle), "none of this ledger's keys")
    watched.policy.write_text("quorum none\n")
    assert watched.verify(bundle).exit_code == 2
    assert bundle.verify(watched.site, "--max-delay", "1h").exit_code == 2


def test_timestamps_date_entries_and_openssl_accepts_those_in_a_bundle(watched, tmp_path):
    site, authority = watched.site, OpenSSLAuthority(tmp_path / "authority")
    run, roots = watched.submitter.submit(MEMO, CLEAN), ("--timestamp-roots", authority.roots)
    with Answering(lambda query: (200, authority.reply(query))) as service:
        assert not offer_now(site.ledger, timestamp_url=service.url)[0].fault
    assert service.content_type == "application/timestamp-query"
    bundle = run_bundle(site, run)
    found = outcome(bundle.verify(site, *roots, "--json"), 0)
    assert found["seen"][0]["seen"] and any("takes witnesses" in line for line in found["on_trust"])
    assert watched.verify(bundle, *roots).exit_code == 3
    result = bundle.verify(site, "--timestamp-roots", OpenSSLAuthority(tmp_path / "other").roots)
    assert result.exit_code == 3 and "1 sighting by others did not count" in result.stdout

    (authority.folder / "text").write_bytes(bundle["checkpoint.txt"].partition(b"\n\n")[0] + b"\n")
    (authority.folder / "reply.tsr").write_bytes(b64decode(json.loads(bundle[SIGHTINGS])["timestamp"]))
    assert b"OK" in authority.openssl("ts", "-verify", "-data", "text", "-in", "reply.tsr", "-CAfile", "root.pem")


def test_a_timestamp_shows_a_backdated_entry(tmp_path):
    folder, authority = Folder(tmp_path / "data"), OpenSSLAuthority(tmp_path / "authority")
    ledger = start_ledger(folder, lambda: system_clock() - timedelta(days=60))
    with Answering(lambda query: (200, authority.reply(query))) as service:
        offer_now(ledger, timestamp_url=service.url)
    ledger.close()
    result = verdict("verify", "--data", folder.path, "--timestamp-roots", authority.roots)
    assert result.exit_code == 3 and "the date of position 1 (LedgerCreated)" in result.stdout
