"""A random history of honest acts in two business lines. What the ledger refuses is left out of it."""

import json
import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta
from itertools import count

from api.client import Client
from ledger.commands import mending, operator
from ledger.commands.drafts import File
from ledger.commands.requests import (
    Account,
    HoldRequest,
    PrincipalChange,
    PrincipalRequest,
    TokenRequest,
    WaiverRequest,
)
from ledger.domain.times import format_time, system_clock
from ledger.errors import Conflict, Forbidden, NotFound, Unauthenticated
from sheets.errors import Invalid
from sheets.outcomes import Reported
from tests.releasing import INJECTION, scan
from tests.signing import Key
from tests.site import sheet_of

LINES = ("credit", "turbine")
GRANTS = [f"{role}:{line}-*" for role in ("approver", "submitter", "author") for line in LINES]
FLAGGED = ("jelly", "propolis")
REFUSALS = (Conflict, Forbidden, Invalid, NotFound, Unauthenticated)
WEIGHTS = {
    "submit": 9,
    "supersede": 3,
    "add_report": 3,
    "record": 4,
    "decide": 9,
    "relay": 2,
    "request_waiver": 6,
    "decide_waiver": 8,
    "revoke_waiver": 1,
    "register": 3,
    "review": 4,
    "retire": 1,
    "add_person": 1,
    "change_person": 2,
    "replace_token": 1,
    "enrol_key": 1,
    "reset_keys": 1,
    "hold": 1,
    "release_hold": 2,
    "erase_run": 1,
    "erase_name": 2,
    "rotate_key": 1,
    "wait": 2,
    "misdate": 0.5,
}


class Person:
    def __init__(self, created):
        self.id, self.token, self.token_id, self.key = created.id, created.token, None, None


class History:
    """Every text is a word of its own that names its line, so that one can tell where it must not turn up."""

    def __init__(self, site, seed):
        self.random, self.numbers = random.Random(seed), count(1)
        self.done, self.words, self.erased = Counter(), defaultdict(list), []
        self.runs, self.waivers, self.holds, self.times = [], [], [], []
        self.move_to(site)
        self.runs += [run.id for run in self.admin.runs().items]
        self.people = []
        self.admins = [Person(self.admin.create_principal(PrincipalRequest("Admin", roles=["admin"]))) for _ in "ab"]
        for roles in GRANTS, GRANTS, GRANTS, ["approver", "submitter", "author"]:
            self.add_person(roles)
        self.services = [
            Person(self.admin.create_principal(PrincipalRequest("CI", "service", roles, owner)))
            for roles, owner in ((["submitter"], self.people[0].id), (["submitter", "relay"], None))
        ]
        self.add_person(["approver", "submitter"])
        for line in LINES:
            for kind in "memo", "scan":
                self.register(f"{line}-{kind}", self.admin)

    def move_to(self, site):
        self.site, self.admin = site, site.admin.typed()
        self._clients = {}

    def close(self):
        for client in self.admin, *self._clients.values():
            client.transport.close()

    def play(self, acts, kinds=tuple(WEIGHTS)):
        for act in self.random.choices(kinds, [WEIGHTS[kind] for kind in kinds], k=acts):
            self.times.append(self.now())
            with suppress(*REFUSALS, _Nothing):
                getattr(self, act)()
                self.done[act] += 1

    def now(self):
        return format_time(system_clock() + self.site.shift)

    def submit(self, slug=None, **fields):
        slug = slug or self._slug()
        words = [self._word(slug) for _ in range(3)]
        fields = {"target": self._pick([slug, slug, None]), "reference": self._pick("ab")} | fields
        fields["authors"] = [person.id for person in self.people if self.random.random() < 0.1]
        if slug.endswith("scan"):
            fields["report"] = self._report()
        else:
            fields["document"] = {"fee": self._pick([1, 99]), "note": words[0]}
            fields["outcomes"] = [Reported(rule="sql", subject="a", status=self._status(), detail=words[1])]
        sender = self._client(self._pick(self.people + self.services * 2))
        run = sender.submit(slug, attachments=[File("note.txt", words[2].encode())], **fields)
        self.runs.append(run.id)
        self.words[run.id] += words

    def supersede(self):
        run, slug = self._run()
        self.submit(slug, supersedes=run.id, target=run.target, reference=run.reference)

    def add_report(self):
        self._client(self._pick(self.people + self.services)).add_reports(self._run()[0].id, [self._report()])

    def record(self):
        (run, slug), person = self._run(), self._pick(self.people)
        places = [(finding.rule, finding.subject) for finding in (*run.findings, *run.undecided)]
        rule, subject = self._pick([*places, ("sql", "b")])
        outcome = Reported(rule=rule, subject=subject, status=self._status())
        self._client(person).record_outcomes(run.id, [outcome], self._word(slug, run.id), sign=person.key)

    def decide(self):
        (run, slug), person = self._run(), self._pick(self.people)
        decision = self._pick(["approve"] * 4 + ["reject", "escalate", "withdraw"])
        reason = self._word(slug, run.id)
        self._client(person).decide(run.id, decision, run.basis, reason, sign=person.key, cautions=run.cautions)

    def relay(self):
        run, slug = self._run()
        person, reason = self._pick(self.people), self._word(slug, run.id)
        self._client(self.services[1]).decide(run.id, "approve", run.basis, reason, person.id)

    def request_waiver(self):
        run, slug = self._run(self._pick([run.id for run in self.admin.runs().items if run.verdict in FLAGGED]))
        finding, kind = self._pick(run.findings), self._pick(["accepted_risk", "not_an_issue"])
        terms = {"kind": kind, "expires": self._pick(["2d", "90d"]), "reason": self._word(slug, run.id)}
        request = WaiverRequest(run=run.id, rule=finding.rule, subject=finding.subject, **terms)
        self.waivers.append((self._client(self._pick(self.people + self.services)).request_waiver(request).id, slug))

    def decide_waiver(self):
        (waiver, slug), person = self._pick(self.waivers[-3:]), self._pick(self.people)
        decision = self._pick(["approve"] * 7 + ["reject"])
        self._client(person).decide_waiver(waiver, decision, self._word(slug), sign=person.key)

    def revoke_waiver(self):
        waiver, slug = self._pick(self.waivers)
        self._client(self._pick(self.people)).revoke_waiver(waiver, self._word(slug))

    def register(self, slug=None, author=None):
        slug = slug or self._slug()
        rules = [INJECTION]
        if slug.endswith("memo"):
            rules += [{"id": "fee", "expr": f"fee <= {self._pick([10, 20])}"}]
        approval = {"quorum": self._pick([1, 1, 1, 2]), "changes": self._pick([0, 1, 1]), "allow_relay": True}
        version = f"1.{next(self.numbers)}.0"
        sheet = sheet_of(*rules, slug=slug, version=version, approval=approval)
        if slug.endswith("scan"):
            sheet["tool"] = "scan"
        (author or self._client(self._pick(self.people))).register_sheet(json.dumps(sheet).encode())

    def review(self):
        name = self._pick(self._versions("awaiting", "rejected"))
        person, decision = self._pick(self.people), self._pick(["accept"] * 3 + ["reject"])
        basis, reason = self.admin.sheet_review(name).basis, self._word(name, person.id)
        self._client(person).review_sheet(name, decision, basis, reason, sign=person.key)

    def retire(self):
        still_open = self._versions("open")
        slugs = Counter(name.partition("@")[0] for name in still_open)
        self.admin.retire_sheet(self._pick([name for name in still_open if slugs[name.partition("@")[0]] > 1]))

    def add_person(self, roles=None):
        name, alias = self._word("name"), self._word("alias")
        request = PrincipalRequest(name, roles=roles or self.random.sample(GRANTS, 4), aliases=[alias])
        self.people.append(person := Person(self._an_admin().create_principal(request)))
        self.words[person.id] += [name, alias]

    def change_person(self):
        person = self._pick(self.people[1:])
        changes = [
            PrincipalChange(roles=self.random.sample([*GRANTS, "approver", "gate"], 6)),
            PrincipalChange(aliases=[self._word("alias", person.id)]),
            PrincipalChange(disabled=self.random.random() < 0.3),
            PrincipalChange(account=Account("https://id.example", self._word("account"))),
            PrincipalChange(unlink=True),
        ]
        self._an_admin().change_principal(person.id, self._pick(changes))

    def replace_token(self):
        person = self._pick(self.people + self.admins + self.services)
        issued, old = self._an_admin().issue_token(TokenRequest(person.id)), person.token_id
        person.token, person.token_id = issued.token, issued.id
        if old:
            self.admin.revoke_token(old)

    def enrol_key(self):
        person, key = self._pick(self.people), Key()
        self._client(person).add_key(key.line, key, person.key)
        person.key, old = key, person.key
        if old:
            self._client(person).remove_key(old.line, key)

    def reset_keys(self):
        person = self._pick([person for person in self.people if person.key])
        self._an_admin().reset_keys(person.id, self._word("reset"))
        person.key = None

    def hold(self):
        run, slug = self._run()
        on_person = HoldRequest(self._word("hold"), principal=self._pick(self.people).id)
        request = self._pick([HoldRequest(self._word(slug, run.id), run=run.id), on_person])
        self.holds.append(self._an_admin().place_hold(request).id)

    def release_hold(self):
        self.admin.release_hold(self._pick(self.holds), self._word("release"))

    def erase_run(self):
        run, slug = self._run()
        self._an_admin().erase_run(run.id, self._word(slug))
        self.erased += self.words.pop(run.id, [])

    def erase_name(self):
        person = self._pick(self.people + self.admins + self.services)
        self._an_admin().erase_principal(person.id, self._word("erasure"))
        self.erased += self.words.pop(person.id, [])

    def rotate_key(self):
        ledger = self.site.ledger
        ledger.execute(operator.rotate_key(ledger.keyring, ledger.keyring.spare(ledger.view().registry.keys)))

    def misdate(self):
        self.site.shift += timedelta(days=5)
        self.play(4, ["submit", "decide", "request_waiver", "decide_waiver", "replace_token"])
        self.site.shift -= timedelta(days=5)
        mending.correct_clock(self.site.ledger, "A wrong clock")

    def wait(self):
        self.site.shift += timedelta(days=1)

    def _client(self, person):
        if person.token not in self._clients:
            self._clients[person.token] = Client(self.site.url, person.token)
        return self._clients[person.token]

    def _an_admin(self):
        return self._client(self._pick(self.admins))

    def _pick(self, choices):
        if not choices:
            raise _Nothing
        return self.random.choice(choices)

    def _run(self, run_id=None):
        run = self.admin.run(run_id or self._pick(self._pick([self.runs, self.runs[-4:]])))
        return run, run.sheet.slug

    def _slug(self):
        return f"{self._pick(LINES)}-{self._pick(['memo', 'scan'])}"

    def _versions(self, *standings):
        return [f"{one.slug}@{one.version}" for one in self.admin.sheets().items if one.standing in standings]

    def _word(self, about, erased_with=None):
        word = f"{about}-word-{next(self.numbers)}-x"
        self.words[erased_with].append(word)
        return word

    def _status(self):
        return self._pick(["pass", "fail", "fail"])

    def _report(self):
        return File("scan.sarif", scan(*self._pick([[], ["a"], ["a"], ["a", "b"]])).encode())


class _Nothing(Exception):
    """There is nothing yet to do this to."""
