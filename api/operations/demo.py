"""The demo: a ledger with five months of made-up runs under the library's sheets, and a principal for each role."""

import shlex
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any

from msgspec.structs import replace

from api.operations.demo_witness import POLICY, witness_the_past
from api.service.wiring import start_ledger
from ledger.application import Ledger
from ledger.commands import people, retention, reviews, runs, sheets, waivers
from ledger.commands.drafts import File, read_submission
from ledger.commands.requests import (
    DecisionRequest,
    HoldRequest,
    OutcomesRequest,
    PrincipalRequest,
    WaiverDecisionRequest,
    WaiverRequest,
)
from ledger.domain.access import Caller, authenticate
from ledger.domain.events import Decision, PrincipalKind, WaiverRequested
from ledger.domain.run import Run
from ledger.domain.scopes import covers
from ledger.domain.times import system_clock
from ledger.storage.files import write_private
from ledger.storage.folder import Folder
from ledger.write.transaction import Command
from projections.index.precedents import look_up_precedents
from projections.report import assessment_of
from sheets import library
from sheets.decoding import decode_json, encode_json
from sheets.errors import Invalid
from sheets.outcomes import Reported

LINES = {"credit": ("loan-*", "borrowing-*", "invoice"), "engineering": ("release-*", "site-*")}
"""Two business lines, with the sheets of each. Their approvers and auditors see nothing of the other's."""
PRINCIPALS: dict[str, tuple[str, PrincipalKind, list[str]]] = {
    "author": ("Demo policy author", "human", ["author"]),
    "submitter": ("Demo analyst", "human", ["submitter"]),
    "approver": ("Demo approver", "human", ["approver"]),
    "second-approver": ("Demo second approver", "human", ["approver"]),
    "auditor": ("Demo auditor", "human", ["auditor"]),
    "pipeline": ("Demo pipeline", "service", ["submitter"]),
    **{
        f"{line}-{role}": (f"Demo {line} {role}", "human", [f"{role}:{pattern}" for pattern in patterns])
        for line, patterns in LINES.items()
        for role in ("approver", "auditor")
    },
}
"""By the name of the file that holds the token, without `.token`."""

_MARKER = "demo.txt"
_DAYS = 150


def prepare_demo(folder: Folder) -> None:
    """Fill a new folder. A folder that holds any other ledger is refused, since the demo hands out its tokens."""
    marker = folder.path / _MARKER
    if marker.exists():
        return
    if folder.path.exists() and any(folder.path.iterdir()):
        raise Invalid(
            f"{folder.path} is not empty and is not a finished demo; remove it, or name another folder", "data"
        )
    story = _Story(system_clock() - timedelta(days=_DAYS + 1))
    with closing(start_ledger(folder, lambda: story.now)) as ledger:
        story.tell(ledger, folder)
        witness_the_past(ledger, folder)
        (folder.path / "ledger.key").write_text(ledger.registry.keys[-1] + "\n")
    for name in library.names():
        (folder.path / name).mkdir()
        for filename, data in library.files(name).items():
            (folder.path / name / filename).write_bytes(data)
    marker.write_text("This folder is a demo. Everything in it is made up; remove it to start again.\n")


def what_to_try(folder: Folder, url: str, secret: str, command: str) -> str:
    """The first steps, ready to paste."""
    data = shlex.quote(str(folder.path))
    return f"""
The demo ledger is at {url}, and its API is described at {url}/docs.

Open this link to sign in to the console and try each role, in the whole company or in one business line:

  {url}/demo?secret={secret}

Or, in another terminal, take a memo from submission to honey, then prove it offline:

  export VERDICT_URL={url}
  {command} submit loan-memo {data}/loan-memo/clean.json --token {data}/submitter.token
  {command} approve RUN --token {data}/approver.token
  export VERDICT_TOKEN={data}/auditor.token
  {command} replay RUN
  {command} export --run RUN --format bundle --output run.zip
  {command} verify run.zip --key {data}/ledger.key --witnesses {data}/{POLICY}

RUN is the id that `submit` prints. Ctrl-C stops the server."""


class _Story:
    def __init__(self, start: datetime) -> None:
        self.now = start
        self.random = Random(1)
        self.who: dict[str, Caller] = {}

    def tell(self, ledger: Ledger, folder: Folder) -> None:
        self.ledger = ledger
        admin = authenticate(ledger.registry, folder.admin_token_path.read_text().strip(), ledger.now())
        for key, (name, kind, roles) in PRINCIPALS.items():
            secret = people.new_secret()
            ledger.execute(people.create_principal(ledger.registry, admin, PrincipalRequest(name, kind, roles), secret))
            write_private(folder.path / f"{key}.token", secret + "\n")
            self.who[key] = authenticate(ledger.registry, secret, ledger.now())
        for name in library.names():
            ledger.execute(sheets.register_sheet(self.who["author"], library.files(name)["sheet.yaml"]))

        start, invoices = self.now, []
        for day in range(1, _DAYS):
            self.now = start + timedelta(days=day)
            self.reviewing = day < _DAYS - 8
            if day == _DAYS // 2:
                stricter = (
                    library.files("loan-memo")["sheet.yaml"].replace(b"1.0.0", b"1.1.0").replace(b"0.80", b"0.78")
                )
                ledger.execute(sheets.register_sheet(self.who["author"], stricter))
            if self.now.weekday() < 5:
                self.memo(f"deal-{100 + day}")
            if day % 3 == 0:
                sample = self.random.choice(["clean", "clean", "clean", "overbilled", "small-slip"])
                invoices.append(
                    self.sample("invoice", f"{sample}.json", f"supplier-{day % 4 + 1}", f"INV-{2000 + day}")
                )
            if day % 5 == 0:
                self.sample(
                    "release-gate", self.random.choice(["clean.xml"] * 3 + ["failing.xml"]), "checkout", f"v1.{day}"
                )
            if day % 10 == 0:
                self.site(day)
            if day % 29 == 0:
                self.sample(
                    "compliance-checklist", "overdue.json" if day == 58 else "clean.json", "billing-database", None
                )
        self.waivers()
        ledger.execute(retention.place_hold(admin, HoldRequest("A dispute with the supplier", run=invoices[2].id)))

    def memo(self, target: str) -> None:
        noi, loan = self.random.randrange(800, 1_100) * 1_000, self.random.randrange(80, 99) * 100_000
        slip = self.random.random() < 0.15
        run = self.submit("submitter", "loan-memo", document=_memo(noi, loan, slip), target=target)
        if slip:
            run = self.submit(
                "submitter", "loan-memo", document=_memo(noi, loan, False), target=target, supersedes=run.id
            )
        self.review(run)

    def sample(self, sheet: str, filename: str, target: str, reference: str | None) -> Run:
        data = library.files(sheet)[filename]
        if filename.endswith(".xml"):
            run = self.submit("pipeline", sheet, File(filename, data), target=target, reference=reference)
        else:
            run = self.submit("submitter", sheet, document=decode_json(data), target=target, reference=reference)
        self.review(run)
        return run

    def waivers(self) -> None:
        """A service that ships with a known failure, and a request about its skipped test that nobody has answered."""
        report = File("failing.xml", library.files("release-gate")["failing.xml"])
        run = self.submit("pipeline", "release-gate", report, target="billing", reference="v2.0")
        (rule, subject), pipeline = assessment_of(run).flags[0], self.who["pipeline"]
        asked = WaiverRequest(
            run=run.id, rule=rule, subject=subject, kind="accepted_risk", expires="21d", reason="A fix is planned."
        )
        granted = self.ledger.execute(waivers.request_waiver(pipeline, asked)).event
        assert isinstance(granted, WaiverRequested)
        decision = WaiverDecisionRequest("approve", "No customer is affected.")
        self.ledger.execute(waivers.decide_waiver(self.who["engineering-approver"], granted.id, decision))
        rule, subject = assessment_of(run).undecided[0]
        asked = replace(
            asked, rule=rule, subject=subject, kind="not_an_issue", expires="180d", reason="It runs nightly."
        )
        self.ledger.execute(waivers.request_waiver(pipeline, asked))

    def site(self, day: int) -> None:
        """A site that is mended bit by bit, and that gains a route halfway."""
        filename = "capped.json" if day == 30 else "gaps.json" if day == 60 else "clean.json"
        report = decode_json(library.files("site-readiness")[filename])
        routes = [found for found in report["evaluations"] if found["subject"]["kind"] == "routeGroup"]
        if day >= 100:
            report["evaluations"] += [
                found | {"subject": {"kind": "routeGroup", "route": "/new"}}
                for found in routes
                if found["subject"]["route"] == "/"
            ]
        if filename == "clean.json":
            for found in [found for found in routes if found["status"] == "pass"][2:][: (_DAYS - day) // 25]:
                found["status"], found["subChecks"] = (
                    "fail",
                    [check | {"status": "fail"} for check in found["subChecks"]],
                )
        self.review(
            self.submit("pipeline", "site-readiness", File("geo.json", encode_json(report)), target="example.com")
        )

    def submit(self, who: str, sheet: str, report: File | None = None, **fields: Any) -> Run:
        submission = read_submission(encode_json({"sheet": sheet, **fields}), [report] if report else [])
        return self.do(runs.submit(self.ledger.registry, self.who[who], submission))

    def review(self, run: Run) -> None:
        if not self.reviewing or self.random.random() < 0.04:
            return
        lines = (line for line, patterns in LINES.items() if covers(",".join(patterns), run.sheet.slug))
        first = next((f"{line}-approver" for line in lines), "approver")
        if waiting := [Reported(rule.id, status="pass") for rule in run.open_checklist()]:
            run = self.do(reviews.record_outcomes(self.who[first], run.id, OutcomesRequest(waiting)))
        best, chance = assessment_of(run).if_approved, self.random.random()
        if best == "propolis":
            self.decide(first, run, "reject" if chance < 0.8 else "escalate", "A high flag stands.")
        elif best == "jelly":
            self.decide(first, run, "approve" if chance < 0.5 else "escalate", "The flags are minor, and on record.")
        elif best == "honey":
            for approver in (first, "second-approver")[: run.sheet.approval.quorum]:
                self.decide(approver, run, "approve", "Checked against the source documents.")
            if chance < 0.04:
                self.decide(first, run, "withdraw", "A source document turned out to be a draft.")

    def decide(self, who: str, run: Run, decision: Decision, reason: str) -> None:
        self.do(
            reviews.record_decision(
                self.who[who], run.id, DecisionRequest(decision, run.basis, reason), look_up_precedents
            )
        )

    def do(self, command: Command) -> Run:
        self.now += timedelta(seconds=self.random.randrange(300, 3_600))
        run = self.ledger.execute(command).run
        assert run is not None
        return run


def _memo(noi: int, loan: int, slip: bool) -> dict[str, Any]:
    memo: dict[str, Any] = decode_json(library.files("loan-memo")["clean.json"])
    deal = memo["deal"] = memo["deal"] | {"noi": noi, "loan": loan}
    ltv = Decimal(loan) / deal["value"] * (Decimal("0.93") if slip else 1)
    memo["calculations"] = [
        {"name": "DSCR", "result": round(Decimal(noi) / deal["debt_service"], 3), "units": "ratio"},
        {"name": "LTV", "result": round(ltv, 3), "units": "ratio"},
    ]
    memo["claims"][0]["claim"] = f"Net operating income is ${noi:,} a year"
    return memo
