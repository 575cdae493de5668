"""Records go to the rules that claim them, and those of one rule and subject become one outcome."""

from collections.abc import Iterable
from functools import cache

from sheets import limits
from sheets.errors import Invalid, TooLarge, quoted
from sheets.model import Rule, Sheet, gravest
from sheets.outcomes import BADNESS, Flagged, Reported, Status, SubcheckStatus, badness
from sheets.readers.claims import Claims
from sheets.readers.identity import occurrences, within_run
from sheets.readers.records import DETAIL_CHARS, Record, brief, check_records, identifier, tool_key
from sheets.watching import charge

_LISTED_IDS = 20
_DETAILS = 10
_DERIVED: dict[SubcheckStatus, Status] = {
    "not_applicable": "not_applicable",
    "pass": "pass",
    "not_run": "not_evaluated",
    "fail": "fail",
}


class Merger:
    """Gathers the records of the reports that were sent together."""

    def __init__(self, sheet: Sheet) -> None:
        self.mentioned: dict[str, set[str]] = {}
        """The tools' subjects under each rule."""
        self.has_failure = False
        self._sheet = sheet
        self._pairs: dict[tuple[str, str], list[Record]] = {}
        self._reports = self._records = 0
        self._named_tools = {tool_key(rule.tool, sheet.scoring) for rule in sheet.rules if rule.tool}
        self._claims = cache(lambda tools: Claims(sheet, tools))
        # One long name may be shared by every record.
        self._name = cache(identifier)

    def add(self, records: Iterable[Record], tools: frozenset[str]) -> None:
        """Take one report's records, or refuse it for the ids that no rule claims."""
        self._reports += 1
        claims_of = cache(lambda tool: self._claims_for(tools if tool is None else [tool]))
        unclaimed: dict[str, None] = {}
        for record in records:
            self._records += 1
            check_records(self._records)
            charge(20)
            claims, tool_id = claims_of(record.tool), self._name(record.rule)
            if rule := claims.rule_for(tool_id):
                self._place(record, tool_id, rule, claims)
            elif not record.unselected:
                unclaimed[tool_id] = None
            check_outcomes(len(self._pairs) + len(unclaimed))
        if unclaimed:
            names = ", ".join(map(quoted, list(unclaimed)[:_LISTED_IDS]))
            more = f" and {len(unclaimed) - _LISTED_IDS:,} more" if len(unclaimed) > _LISTED_IDS else ""
            known_as = " or ".join(map(quoted, sorted(filter(None, tools))[:_LISTED_IDS]))
            hint = f" (this report's tool is {known_as})" if self._named_tools else ""
            cause = f"no reported rule of sheet {self._sheet.slug} claims {names}{more}"
            raise Invalid(f"{cause}; add a rule or a match pattern{hint}")

    def outcomes(self) -> dict[tuple[str, str], Reported]:
        """One for each pair that has records."""
        return {pair: self._merge(self._sheet.by_id[pair[0]], pair[1], found) for pair, found in self._pairs.items()}

    def _claims_for(self, tools: Iterable[str]) -> Claims:
        return self._claims(frozenset(tool_key(tool, self._sheet.scoring) for tool in tools) & self._named_tools)

    def _place(self, record: Record, tool_id: str, rule: Rule, claims: Claims) -> None:
        if record.unselected and claims.is_named(tool_id):
            record.status = "not_evaluated"
        elif record.unselected and not rule.optional and not claims.is_left_over(tool_id, rule):
            return
        if record.tier and not claims.is_left_over(tool_id, rule):
            record.tier = None
        self.has_failure |= record.status in ("fail", "error")
        record.report, subject = self._reports, self._name(record.subject)
        self.mentioned.setdefault(rule.id, set()).update((subject, *record.also))
        if rule.scope == "run" and record.status == "fail":
            record.identity = within_run(tool_id, subject, record)
        if rule.id != tool_id:
            subject = identifier(f"{tool_id}: {subject}") if subject else tool_id
        if rule.scope == "run" and subject:
            record.detail = f"{subject[:DETAIL_CHARS]}: {record.detail[:DETAIL_CHARS] or record.status}"
            subject = ""
        self._pairs.setdefault((rule.id, subject), []).append(record)

    def _merge(self, rule: Rule, subject: str, records: list[Record]) -> Reported:
        """The worst status stands, and the details of all but the passes are kept, worst first."""
        if len(records) > 1:
            records = sorted(records, key=badness, reverse=True)
        worst = records[0]
        status, subchecks = _with_subchecks(rule, worst.status, records) if rule.subchecks else (worst.status, None)
        if status == "pass":
            return Reported(rule.id, subject, status, worst.evidence, subchecks)
        blocker = worst.evidence in [record.evidence for record in records if record.blocker]
        said = rule.id, subject, status, worst.evidence, subchecks, blocker, _detail(records)
        if status != "fail" or not self._sheet.scoring.weighs_results:
            return Reported(*said)
        tier = gravest(rule.tier, *[record.tier for record in records if record.status == "fail"])
        return Flagged(*said, tier=tier, identities=occurrences(records))


def check_outcomes(count: int) -> None:
    """Refuse reports that make too many outcomes."""
    if count > limits.OUTCOMES:
        raise TooLarge(f"the report makes more than the limit of {limits.OUTCOMES:,} outcomes in a run")


def _detail(records: list[Record]) -> str | None:
    if len(records) == 1 and records[0].status != "pass":
        return brief(records[0].detail) or None
    details = list(dict.fromkeys(record.detail for record in records if record.detail and record.status != "pass"))
    more = [f"and {len(details) - _DETAILS:,} more"] if len(details) > _DETAILS else []
    return "; ".join([*map(brief, details[:_DETAILS]), *more]) or None


def _with_subchecks(
    rule: Rule, status: Status, records: list[Record]
) -> tuple[Status, dict[str, SubcheckStatus] | None]:
    """The declared sub-checks, where they account for the status. A pass that leaves one out is incomplete."""
    given = [record.subchecks for record in records if record.subchecks]
    if not given:
        return status, None
    subchecks: dict[str, SubcheckStatus] = {}
    for subcheck in rule.subchecks:
        results: list[SubcheckStatus] = [each.get(subcheck.id, "not_run") for each in given]
        subchecks[subcheck.id] = max(results, key=BADNESS.__getitem__)
    derived = _DERIVED[max(subchecks.values(), key=BADNESS.__getitem__)]
    if status == "pass" and derived == "not_evaluated":
        return derived, subchecks
    return status, subchecks if status in (derived, "error") else None
