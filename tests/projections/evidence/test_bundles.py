"""Honest bundles verify, and damaged ones fail clearly."""

import json
from random import Random

import pytest

from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, THIN, folder_flags, ok, refused, verdict


def test_every_run_and_every_period_verifies(stored_story):
    site = stored_story
    for run in (site.withdrawn, site.thin, site.scanned, site.honey):
        result = run_bundle(site, run).verify(site)
        assert result.exit_code == 0, result.output
        assert "On the operator's word" in result.stdout
    queries = {
        4: {},
        3: {"from": site.thin["time"]},
        2: {"from": site.thin["time"], "to": site.scanned["time"]},
        1: {"verdict": "honey"},
        0: {"from": "2999-01-01"},
    }
    for count, query in queries.items():
        bundle = period_bundle(site, **query)
        assert f"chooses exactly {count} run" in bundle.verify(site).stdout, query
        assert len(bundle["reports.jsonl"].splitlines()) == count
    for count, query in [(2, {"verdict": "honey", "at": site.size() - 1}), (0, {"at": 0})]:
        bundle = period_bundle(site, **query)
        assert (bundle.verify(site).exit_code, len(bundle["reports.jsonl"].splitlines())) == (3, count)


def test_a_bundle_holds_the_live_report_and_no_content_of_other_runs(story):
    bundle = run_bundle(story, story.thin)
    live = story.admin.report(story.thin)
    assert [finding.pop("accepted") for finding in live["findings"]]  # It depends on the day, so no record holds it.
    assert json.loads(bundle["reports.jsonl"]) == live
    assert story.honey["id"].encode() not in b"".join(bundle.values())
    assert b"second thoughts" not in b"".join(period_bundle(story, verdict="honey").values())


def test_without_a_pinned_key_nothing_is_called_verified(story):
    result = run_bundle(story, story.honey).verify(story, key="")
    assert (result.exit_code, "VERIFIED" in result.stdout, "--key" in result.stdout) == (3, False, True)


def test_a_kept_checkpoint_is_checked_or_said_not_to_be(story, tmp_path):
    kept = tmp_path / "kept"
    kept.write_text(story.thin["receipt"]["checkpoint"], newline="\r\n")
    for bundle in (run_bundle(story, story.honey, since=story.thin["position"]), period_bundle(story)):
        result = bundle.verify(story, "--checkpoint", kept)
        assert (result.exit_code, "not rewritten" in result.stdout) == (0, True)
    result = run_bundle(story, story.honey).verify(story, "--checkpoint", kept)
    assert (result.exit_code, f"since={story.thin['position']}" in result.stdout) == (3, True)
    refused(story.admin.get(f"/v1/runs/{story.honey['id']}/bundle?since=999"), 422, "since")


def test_roles_are_judged_as_they_stood_and_supersession_verifies_from_either_side(story):
    new = story.submitter.submit(MEMO, THIN, target="thin", supersedes=story.thin["id"])
    ok(story.admin.patch(f"/v1/principals/{story.approver.id}", json={"roles": [], "disabled": True}))
    bundles = [run_bundle(story, run) for run in (story.honey, story.thin, new)]
    for bundle in [*bundles, period_bundle(story), period_bundle(story, **{"from": new["time"]})]:
        assert bundle.verify(story).exit_code == 0


def test_a_pinned_key_leads_to_the_next_and_old_bundles_still_verify(story):
    pinned, old = story.key(), run_bundle(story, story.honey)
    assert verdict("rotate-key", *folder_flags(story.folder)).exit_code == 0
    new = run_bundle(story, story.submitter.submit(MEMO, CLEAN))
    assert story.key() != pinned
    assert [
        bundle.verify(story, key=key).exit_code for bundle, key in ((old, pinned), (new, pinned), (new, story.key()))
    ] == [0] * 3
    caught(old.verify(story), "not signed by")


@pytest.mark.parametrize(
    "name",
    ["manifest.json", "checkpoint.txt", "entries.jsonl", "gaps.txt", "content.jsonl", "reports.jsonl", "runs.csv"],
)
def test_any_signed_garbage_gets_a_clear_failure(story, name):
    chance = Random(name)
    for _ in range(25):
        bundle = run_bundle(story, story.withdrawn)
        place = chance.randrange(len(bundle[name]) - 2)
        bundle[name] = (
            bundle[name][:place]
            + chance.choice([b"", b"\xff", b"9", b'"', b"\n\n", b"-"]) * 2
            + bundle[name][place + 3 :]
        )
        if name != "manifest.json":
            bundle.resign(story)
        caught(bundle.verify(story), "FAILED")


def test_a_damaged_zip_gets_a_clear_failure(story, tmp_path):
    whole, chance, key = story.admin.get(f"/v1/runs/{story.honey['id']}/bundle").content, Random(1), story.key()
    for data in (b"", b"not a zip", whole[: len(whole) // 2], whole[:-30]):
        (tmp_path / "b.zip").write_bytes(data)
        caught(verdict("verify", tmp_path / "b.zip", "--key", key), "zip")
    codes = set()
    for place in [*range(len(whole) - 700, len(whole)), *chance.sample(range(len(whole)), 100)][::3]:
        (tmp_path / "b.zip").write_bytes(
            whole[:place] + bytes([whole[place] ^ chance.randint(1, 255)]) + whole[place + 1 :]
        )
        codes.add(verdict("verify", tmp_path / "b.zip", "--key", key).exit_code)
    assert codes == {0, 1}, "a changed time stamp or file mode is harmless, and all else must fail"
