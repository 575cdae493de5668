import json
import re

import pytest

from tests.projections.evidence.conftest import JUNIT, tell_story
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, folder_flags, ok, verdict
from tests.witnessing import RunningWitness, offer_now, policy_of


@pytest.fixture
def story(lite):
    return tell_story(lite)


def saved(bundle, path):
    path.write_bytes(bundle.zipped())
    return path


def without_granter(text):
    """A bundle names the people who acted on its runs. Of whoever issued their tokens it may have only the id."""
    return re.sub(r'granted by \w+|"issuer_name":(null|"\w+")', "", text)


@pytest.mark.parametrize("command", ["show", "replay"])
def test_a_bundle_shows_and_replays_what_the_server_does(story, tmp_path, command):
    period, key = saved(period_bundle(story), tmp_path / "period.zip"), ("--key", story.key())
    for run in (story.withdrawn, story.thin, story.scanned, story.honey):
        own = saved(run_bundle(story, run), tmp_path / "run.zip")
        for options in ((), ("--json",), ("--at", run["position"]), ("--at", run["time"])):
            online = story.admin.verdict(command, run["id"], *options)
            for offline in (verdict(command, own, *key, *options), verdict(command, period, run["id"], *key, *options)):
                assert (offline.exit_code, offline.stderr) == (0, "")
                assert without_granter(offline.stdout) == without_granter(online.stdout)


def test_a_bundle_is_verified_before_it_is_shown(story, tmp_path):
    bundle = run_bundle(story, story.thin)
    assert "Not checked: whose ledger this is" in verdict("show", saved(bundle, tmp_path / "run.zip")).stderr
    bundle.replace("content.jsonl", b"noi", b"nol")
    bundle.resign(story)
    result = verdict("show", saved(bundle, tmp_path / "run.zip"), "--key", story.key())
    assert (result.exit_code, result.stdout) == (1, "")


def test_only_a_run_that_the_bundle_reports_is_shown(story, tmp_path):
    assert "name one after it" in verdict("show", saved(period_bundle(story), tmp_path / "all.zip")).stderr
    honey = saved(period_bundle(story, verdict="honey"), tmp_path / "honey.zip")
    assert verdict("show", honey).stdout.startswith("HONEY")
    assert "does not report" in verdict("replay", honey, story.thin["id"]).stderr
    assert "No such file" in verdict("show", tmp_path / "missing.zip").stderr


def test_files_in_a_bundle_keep_a_plain_extension(story):
    names = ["Rent roll.PDF", "logs.tar.gz", "none", "odd.p df", "../../up.x/y"]
    files = [("run", ("run.json", json.dumps({"sheet": "s"}))), ("file", ("tests.xml", JUNIT))]
    run = ok(story.submitter.post("/v1/runs", files=files + [("attachment", (name, b"x")) for name in names]))
    bundle = run_bundle(story, run)
    attachments = ["attachment.1.PDF", "attachment.2.tar.gz", "attachment.3", "attachment.4", "attachment.5"]
    assert sorted(name[4:] for name in bundle if name.startswith("run/")) == [*attachments, "file.xml"]
    assert bundle.verify(story).exit_code == 0


@pytest.fixture
def sample(story, tmp_path):
    folder = tmp_path / "sample"
    assert story.admin.verdict("sample", "--sheet", MEMO, "--size", 2, "--seed", "é 1", "-o", folder).exit_code == 0
    return folder


def edit_record(folder, edit):
    record = json.loads((folder / "sample.json").read_bytes())
    edit(record)
    (folder / "sample.json").write_text(json.dumps(record))


def test_a_sample_verifies_and_can_be_drawn_again_from_its_population(story, sample, tmp_path):
    result = verdict("verify", sample, "--key", story.key())
    assert result.exit_code == 0 and "VERIFIED: a sample of 2 from 3 runs" in result.stdout
    assert "2 runs decided again" in result.stdout and "no run in it had a smaller draw" in result.stdout
    assert verdict("verify", sample).exit_code == 3
    population = ("--key", story.key(), "--population", saved(period_bundle(story, sheet=MEMO), tmp_path / "all.zip"))
    result = verdict("verify", sample, *population)
    assert result.exit_code == 0 and "gives the same sample" in result.stdout

    first = json.loads((sample / "sample.json").read_bytes())["runs"][0]["id"]
    (sample / f"run-{first}.zip").unlink()
    edit_record(sample, lambda record: record.update(size=1, runs=record["runs"][1:]))
    caught(verdict("verify", sample, *population), "gives another sample")


@pytest.mark.parametrize(
    ("edit", "saying"),
    [
        (lambda record: record["runs"].pop(), "not as many"),
        (lambda record: record["runs"].reverse(), "order of their draws"),
        (lambda record: record["runs"][0].update(verdict="jelly"), "was not as sample.json says"),
        (lambda record: record["filter"].update(target="other"), "does not choose this run"),
        (lambda record: record.update(position=record["position"] - 1), "not that of its position"),
        (lambda record: record.update(size=1, runs=record["runs"][:1]), "does not list this run"),
    ],
)
def test_a_changed_record_of_a_sample_is_caught(story, sample, edit, saying):
    edit_record(sample, edit)
    caught(verdict("verify", sample, "--key", story.key()), saying)


def test_a_swapped_or_missing_bundle_of_a_sample_is_caught(story, sample, tmp_path):
    first, second = sorted(sample.glob("*.zip"))
    first.write_bytes(second.read_bytes())
    caught(verdict("verify", sample, "--key", story.key()), first.name, "not the bundle of the run")
    first.unlink()
    caught(verdict("verify", sample, "--key", story.key()), first.name, "missing")
    assert "not a finished sample" in verdict("verify", tmp_path, "--key", story.key()).stderr


def test_a_saved_proof_verifies_with_its_entry_and_no_other(story, tmp_path):
    key, position = story.key(), story.size()
    assert verdict("rotate-key", *folder_flags(story.folder)).exit_code == 0
    proof, entry, rotations = (tmp_path / name for name in ("proof", "entry", "rotations"))
    for path, words in ((proof, [position]), (entry, [position]), (rotations, [])):
        # As Notepad would save them.
        path.write_text(story.admin.verdict("log", path.name, *words).stdout, "utf-8-sig", newline="\r\n")
    result = verdict("verify", proof, "--entry", entry, "--key", key, "--rotations", rotations)
    assert result.exit_code == 0 and f"position {position}: ApprovalRecorded in run" in result.stdout
    caught(verdict("verify", proof, "--entry", entry, "--key", key), "add --rotations")
    assert verdict("verify", proof, "--key", key).exit_code == verdict("verify", proof, "--entry", entry).exit_code == 2
    entry.write_bytes(entry.read_bytes().replace(b"withdraw", b"approve"))
    caught(verdict("verify", proof, "--entry", entry, "--key", story.key()), "is not in the tree")
    entry.write_text(story.admin.verdict("log", "entry", 2).stdout)
    caught(verdict("verify", proof, "--entry", entry, "--key", story.key()), "not an inclusion proof for position 2")


def test_a_proof_counts_the_cosignatures_of_its_checkpoint(story, tmp_path):
    proof, entry, policy = (tmp_path / name for name in ("proof", "entry", "policy"))
    for path in (proof, entry):
        path.write_text(story.admin.verdict("log", path.name, story.size()).stdout)
    with RunningWitness(tmp_path / "witness", story.key()) as witness:
        offer_now(story.ledger, witness)
    policy.write_text(policy_of(witness))
    command = ("verify", proof, "--entry", entry, "--key", story.key(), "--witnesses", policy)
    unseen = verdict(*command)
    assert (unseen.exit_code, "by others" in unseen.output) == (3, False)
    proof.write_text(proof.read_text() + (witness.log / "checkpoint").read_text().splitlines()[-1] + "\n")
    assert verdict(*command).exit_code == 0


def test_the_report_is_one_inert_page_with_the_result_and_each_replay(story, sample, tmp_path):
    run, page = story.submitter.submit(MEMO, CLEAN, target="<script>alert(1)</script>"), tmp_path / "audit.html"
    ok(story.approver.decide(run, "reject", reason='<img src="x">\u202e {{ 7 * 7 }}'))
    bundle = period_bundle(story)
    result = bundle.verify(story, "--report", page, "--json")
    text = page.read_text("utf-8")
    assert result.exit_code == 0 and '<h1 class="good">VERIFIED' in text and story.key() in text
    assert len(re.findall("<li>", text)) == sum(len(json.loads(result.stdout)[part]) for part in ("proved", "on_trust"))
    assert text.count("<article") == 5 and "second thoughts" in text and "<dt>math</dt>" in text
    assert "&lt;script&gt;" in text and "\\u202e {{ 7 * 7 }}" in text
    assert not re.search(r"<script|<img|<link|url\(|https?:", text)

    assert verdict("verify", sample, "--report", page).exit_code == 3
    assert "NOT FULLY CHECKED" in page.read_text("utf-8") and page.read_text("utf-8").count("<article") == 2

    bundle.drop("entries.jsonl", run["id"])
    assert bundle.verify(story, "--report", page).exit_code == 1
    assert "FAILED" in page.read_text("utf-8") and "<article" not in page.read_text("utf-8")
    assert bundle.verify(story, "--report", tmp_path / "bundle.zip").exit_code == 2
