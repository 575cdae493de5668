import re
import subprocess

from tests.site import VERDICT, verdict


def test_the_demo_runs_a_witness_that_has_seen_its_past_and_sees_what_is_new(tmp_path):
    data = tmp_path / "demo"
    with subprocess.Popen([VERDICT, "demo", "--data", data, "--port", "0"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(found[0] for line in demo.stdout if (found := re.search(r"http://[\d.:]+", line)))
            user = {"VERDICT_URL": url, "VERDICT_TOKEN": str(data / "admin.token")}
            assert verdict("submit", "loan-memo", data / "loan-memo" / "clean.json", **user).exit_code == 0
            assert verdict("export", "-o", tmp_path / "all.zip", **user).exit_code == 0
        finally:
            demo.terminate()
    result = verdict(
        "verify", tmp_path / "all.zip", "--key", data / "ledger.key", "--witnesses", data / "witnesses.policy"
    )
    assert (result.exit_code, demo.returncode) == (0, 0), result.output
    assert "seen by a quorum of witnesses within 1 hour" in result.stdout
