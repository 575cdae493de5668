"""The API keeps to its own description."""

import re
import subprocess
import sys
from pathlib import Path

from api.http.openapi import operations
from api.http.router import api_router
from tests.site import CLEAN, MEMO, ok, sheet_of

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"


def test_the_reference_page_lists_every_route_and_loads_nothing(lite):
    page = lite.admin.get("/docs")
    assert all(f"{endpoint.method} {endpoint.path}<" in page.text for endpoint in operations(api_router()))
    assert not re.search(r"https?://|<script", page.text)


def test_schemathesis_finds_no_500_and_no_undocumented_answer(site, tmp_path):
    """It runs twice: on ids of its own making, and on real ones so that it gets past the 404s."""
    site.admin.register(sheet_of({"id": "0", "reported": True}, slug="0"))
    run = site.user("submitter").submit(MEMO, CLEAN, target="0")
    ok(site.admin.decide(run))
    known = {"id": run["id"], "sheet": MEMO, "part": "document", "position": "2"}
    real = "[parameters]\n" + "".join(f'"path.{name}" = "{value}"\n' for name, value in known.items())
    for settings in ("", real):
        (tmp_path / "schemathesis.toml").write_text(settings)
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{site.url}/openapi.json",
            "--checks",
            CHECKS,
        ]
        command += ["--header", f"Authorization: Bearer {site.admin.token}", "--phases", "coverage,fuzzing"]
        command += [
            "--max-examples",
            "15",
            "--seed",
            "1",
            "--generation-database",
            "none",
            "--suppress-health-check",
            "all",
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-6_000:]
    assert site.verify().exit_code in (0, 3)
