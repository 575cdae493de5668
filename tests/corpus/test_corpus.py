"""What the corpus must show on any Python."""

import json
from hashlib import sha256
from pathlib import Path

from click.testing import CliRunner

from api.cli.main import main
from ledger.tlog.notes import Signer
from sheets.decoding import decode_json, encode_json
from sheets.errors import VerdictError
from sheets.language.parsing import parse_sheet
from sheets.readers.documents.files import choose_reader, read_source
from sheets.readers.reports import Upload, read_reports
from sheets.scoring_versions import scoring_version
from sheets.submission import resolve
from tests.corpus.cases import DOCUMENTS, LATER, SURE, UNSURE
from tests.sheets.test_breaches import CASES as BREACHES
from tests.sheets.test_breaches import flag_of

HERE = Path(__file__).parent
RESULTS = HERE / "version-2.json"
KEY = Signer("example.com/frozen", bytes([1]) * 32)


def result_of(case):
    try:
        sheet = parse_sheet(case.sheet, 2).sheet
        if case.is_document:
            outcomes, gaps = resolve(sheet, decode_json(case.file), today="2026-05-04"), []
        else:
            reading = read_reports([Upload(case.file)], sheet, None, None)
            outcomes = resolve(sheet, None, reading=reading, blocked=reading.blocked is not None)
            gaps = [f"incomplete: {file.gap.cause}" for file in reading.files if file.gap]
    except VerdictError:
        return ["refused"]
    marks = ((o.rule, o.subject, o.status, o.tier, o.missing_input and "missing input") for o in outcomes)
    return [" | ".join(filter(None, mark)) for mark in marks] + gaps


def reading_of(name, data):
    scoring = scoring_version(2)
    value, faults = read_source(choose_reader(data, name, scoring), scoring)
    text = encode_json(value)
    return [text.decode() if len(text) < 500 else sha256(text).hexdigest(), *map(".".join, faults)]


def results():
    decided = {name: result_of(case) for name, case in (SURE | UNSURE | LATER).items()}
    decided |= {
        f"the breaches of {name}": flag_of(rule, value).identities.split("\n")
        for name, (rule, value, *_) in BREACHES.items()
    }
    return decided | {name: reading_of(name, data) for name, data in DOCUMENTS.items()}


def verify(bundle):
    return CliRunner().invoke(main, ["verify", str(bundle), "--key", KEY.verifier])


def test_version_2_gives_its_recorded_results():
    recorded, found = json.loads(RESULTS.read_bytes()), results()
    assert {name: found.get(name) for name in found | recorded if found.get(name) != recorded.get(name)} == {}


def test_version_1_verifies_wherever_its_platform_had_no_say():
    result = verify(HERE / "version-1" / "sure.zip")
    assert result.exit_code == 0, result.output


def test_the_frozen_bundle_verifies_but_for_its_erased_run():
    result = verify(HERE.parent / "ledger" / "format-1" / "period.zip")
    assert (result.exit_code, result.output.count("not re-performed")) == (3, 1), result.output
    assert "1 run not re-performed, because inputs were erased" in result.output


def test_what_version_1_left_to_its_platform_never_reads_as_forged():
    answers = [verify(bundle) for bundle in sorted(HERE.glob("version-1/unsure-*.zip"))]
    assert {answer.exit_code for answer in answers} <= {0, 3}, [answer.output for answer in answers]
    assert all("decided again from the stored inputs" in answer.output for answer in answers)
    for cause in ("Unicode tables", "schema library", "unusual timestamp"):
        assert any(answer.exit_code == 3 and cause in answer.output for answer in answers), cause


def test_a_forged_outcome_beside_such_results_is_still_caught():
    result = verify(HERE / "version-1" / "forged.zip")
    assert (result.exit_code, "deciding again gives" in result.output) == (1, True), result.output
