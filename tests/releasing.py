"""A team that releases: a scanner's reports, waivers of their findings, and the gate."""

import json
import subprocess
from hashlib import sha256
from pathlib import Path

from tests.shared import require
from tests.site import ok, sheet_of

TOOLS = Path(__file__).parents[1] / ".tools"
ARTIFACT = b"a build"
DIGEST = f"sha256:{sha256(ARTIFACT).hexdigest()}"
INJECTION = {"id": "sql", "label": "No injection", "tier": "mid", "reported": True, "controls": ["SOC2:CC7.1"]}
SECRET = {"id": "secret", "tier": "high", "reported": True, "controls": ["SOC2:CC7.1", "SOC2:CC6.1"]}


def release_sheet(*rules, **more):
    return sheet_of(*(rules or (INJECTION, SECRET)), tool="scan", **more)


def scan(*results):
    """A finished scan. A result is the flagged code, or that with a path and a rule."""

    def result(line, code, path="app.py", rule="sql"):
        place = {"artifactLocation": {"uri": path}, "region": {"startLine": line, "snippet": {"text": code}}}
        return {"ruleId": rule, "message": {"text": "unsafe"}, "locations": [{"physicalLocation": place}]}

    found = [result(line, *([one] if type(one) is str else one)) for line, one in enumerate(results, 1)]
    return json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "scan"}}, "results": found}]})


class Team:
    """A pipeline, two approvers and a gate, on one site."""

    def __init__(self, site, sheet=None):
        self.site, self.admin = site, site.admin
        site.admin.register(sheet or release_sheet())
        self.ci, self.gatekeeper = site.user("submitter", kind="service"), site.user("gate", kind="service")
        self.ann, self.bob = site.user("approver", "submitter", name="Ann"), site.user("approver", name="Bob")

    def send(self, report, by=None, **fields):
        run = {"sheet": "s", "target": "shop", "reference": DIGEST} | fields
        return ok((by or self.ci).post("/v1/runs", files={"run": json.dumps(run), "file": report}), 201)

    def build(self, *results, **fields):
        return self.send(scan(*results), **fields)

    def ask(self, run, kind="not_an_issue", by=None, **fields):
        finding = (run["findings"] + run["undecided"] + [{"rule": "sql", "subject": ""}])[0]
        request = {"run": run["id"], "rule": finding["rule"], "subject": finding["subject"], "kind": kind}
        return (by or self.ci).post("/v1/waivers", json=request | {"expires": "30d", "reason": "a constant"} | fields)

    def decide(self, waiver, by=None, decision="approve", reason=None):
        body = {"decision": decision, "reason": reason}
        return (by or self.ann).post(f"/v1/waivers/{waiver['id']}/approvals", json=body)

    def revoke(self, waiver, by=None):
        return (by or self.bob).post(f"/v1/waivers/{waiver['id']}/revocation", json={"reason": "it is real"})

    def waive(self, run, kind="not_an_issue", **fields):
        return ok(self.decide(ok(self.ask(run, kind, **fields), 201)), 201)

    def approve(self, run):
        return ok(self.bob.decide(self.bob.report(run), reason="seen"))

    def gate(self, by=None, **query):
        return ok((by or self.gatekeeper).get("/v1/gate", params={"sheet": "s", "reference": DIGEST} | query))

    def closed(self, saying, **query):
        answer = self.gate(**query)
        assert not answer["cleared"] and saying in "\n".join(answer["reasons"]), answer


def tool(name):
    path = TOOLS / name / "bin" / name
    require(path.exists(), f"{name} (in .tools/{name})")
    return path


def cosign_accepts(key, attestation, artifact):
    """With a key of its own and no transparency log, cosign looks nothing up."""
    options = ["--key", key, "--signature", attestation, "--type", "https://slsa.dev/verification_summary/v1"]
    command = [tool("cosign"), "verify-blob-attestation", *options, "--private-infrastructure", artifact]
    done = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(Path(key).parent)})
    return done.returncode == 0 and "Verified OK" in done.stdout + done.stderr
