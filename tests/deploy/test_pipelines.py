"""The example pipelines: linted, and their commands run with real pytest, ruff, bandit and cosign."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from ruamel.yaml import YAML

from tests.releasing import cosign_accepts, tool
from tests.site import verdict

EXAMPLE = Path(__file__).parents[2] / "deploy" / "release"
INJECTION = """

def find(database, name):
    return database.execute(f"SELECT * FROM orders WHERE name = '{name}'")
"""


def github_jobs():
    """Each job's variables and script, but for what installs the tools."""
    for name, job in YAML(typ="safe").load(EXAMPLE / "github.yml")["jobs"].items():
        steps = [step for step in job["steps"] if "run" in step and step["name"] != "Install"]
        yield name, [(step.get("env", {}), step["run"]) for step in steps]


def gitlab_jobs():
    pipeline = YAML(typ="safe").load(EXAMPLE / "gitlab-ci.yml")
    for name in pipeline["stages"]:
        yield name, [(pipeline[name]["variables"], "\n".join(pipeline[name]["script"]))]


class Pipeline:
    """Runs one example's jobs in a checkout, each in a shell, as its service would."""

    def __init__(self, site, folder, jobs):
        self.site, self.jobs, self.folder = site, dict(jobs), shutil.copytree(EXAMPLE, folder / "checkout")
        self.ci, self.approver = site.user("submitter", kind="service"), site.user("approver")
        self.secrets = {"VERDICT_SUBMITTER": self.ci.token, "VERDICT_GATE": site.user("gate:release").token}
        assert site.admin.verdict("sheet", "add", self.folder / "sheet.yaml").exit_code == 0

    @property
    def digest(self):
        return re.findall(r"sha256:\w+", "".join(path.read_text() for path in self.folder.glob("*.env")))[-1]

    def run(self, job):
        environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "VERDICT_URL": self.site.url,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "GITHUB_OUTPUT": "output.env",
            "GITHUB_STEP_SUMMARY": f"{job}.md",
            **dict.fromkeys(("GITHUB_REPOSITORY", "CI_PROJECT_PATH"), "acme/shop"),
        }
        for variables, script in self.jobs[job]:
            given = {name: self.secrets.get(re.findall(r"\w+", value)[-1]) for name, value in variables.items()}
            given |= {"DIGEST": self.digest} if list(self.folder.glob("*.env")) else {}
            command = ["bash", "-eo", "pipefail", "-c", script.replace("--wait 3600", "--wait 0")]
            done = subprocess.run(command, cwd=self.folder, env=environment | given, capture_output=True, text=True)
            assert done.returncode in (0, 1) and "Error" not in done.stderr, done.stdout + done.stderr
        return done.returncode

    def build(self):
        """The exit code of the second job, and the run."""
        assert self.run("test") == 0
        code = self.run("scan")
        [run] = json.loads(self.approver.verdict("runs", "--limit", 1, "--json").stdout)["items"]
        return code, self.approver.report(run)


def test_the_examples_are_valid_for_their_services():
    subprocess.run([tool("actionlint"), EXAMPLE / "github.yml"], check=True)
    schema = ["--builtin-schema", "vendor.gitlab-ci"]
    subprocess.run([sys.executable, "-m", "check_jsonschema", *schema, EXAMPLE / "gitlab-ci.yml"], check=True)


def test_a_release_from_two_jobs_with_a_waived_false_positive_to_an_attestation_and_a_bundle(lite, tmp_path):
    pipeline = Pipeline(lite, tmp_path, github_jobs())
    folder, approver, source = pipeline.folder, pipeline.approver, pipeline.folder / "shop" / "orders.py"
    code, run = pipeline.build()
    [finding] = run["findings"]
    assert (code, finding["subject"], len(run["files"])) == (1, "B608: shop/orders.py", 3)
    assert "B608" in (folder / "scan.md").read_text()

    options = ["--kind", "not_an_issue", "--expires", "30d", "--reason", "the table's name is a constant", "--json"]
    asked = pipeline.ci.verdict("waiver", "request", run["id"], finding["rule"], finding["subject"], *options)
    assert "in force" in approver.verdict("waiver", "grant", json.loads(asked.stdout)["id"]).stdout

    source.write_text(sound := f"# Every line has moved.\n{source.read_text()}")
    code, run = pipeline.build()
    assert (code, pipeline.run("gate")) == (0, 1)
    assert approver.verdict("approve", run["id"], "--reason", "one waived false positive").stdout.startswith("HONEY")
    assert pipeline.run("gate") == 0
    (key := tmp_path / "ledger.pem").write_text(approver.verdict("log", "key", "--pem").stdout)
    attestation = shutil.copy(folder / "shop.intoto.json", tmp_path)
    assert cosign_accepts(key, attestation, folder / "shop.tgz")
    bundle = tmp_path / "run.zip"
    assert approver.verdict("export", "--run", run["id"], "-o", bundle).exit_code == 0

    source.write_text(sound + INJECTION)
    code, run = pipeline.build()
    assert (code, run["verdict"], run["findings"][0]["occurrences"], pipeline.run("gate")) == (1, "propolis", 2, 1)
    assert not cosign_accepts(key, attestation, folder / "shop.tgz")

    source.write_text(sound)
    assert pipeline.build()[0] == 0
    lite.shift = timedelta(days=31)
    assert pipeline.build()[1]["verdict"] == "propolis"
    verified = verdict("verify", bundle, "--key", lite.key(), VERDICT_URL=None)
    assert (verified.exit_code, "1 use of a waiver" in verified.stdout) == (0, True)


def test_the_gitlab_pipeline_releases_a_clean_build_and_not_before_its_scan(lite, tmp_path):
    pipeline = Pipeline(lite, tmp_path, gitlab_jobs())
    source = pipeline.folder / "shop" / "orders.py"
    source.write_text(source.read_text().replace('f"SELECT count(*) FROM {TABLE}"', '"SELECT count(*) FROM orders"'))
    assert (pipeline.run("test"), pipeline.run("gate"), pipeline.run("scan")) == (0, 1, 0)
    assert "2 undecided rules" in (pipeline.folder / "gate.md").read_text()
    [run] = json.loads(pipeline.approver.verdict("runs", "--json").stdout)["items"]
    assert pipeline.approver.verdict("approve", run["id"]).exit_code == 0
    assert pipeline.run("gate") == 0 and (pipeline.folder / "shop.intoto.json").exists()
