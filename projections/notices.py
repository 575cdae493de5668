"""Notices: what people are told of a command. They hold ids, verdicts and a link, and nothing that can be erased."""

from hashlib import sha256
from typing import Literal

import msgspec

from ledger.domain.events import REGISTRY_STREAM, Event, RunSubmitted, SheetRegistered, WaiverRequested, encode_entry
from ledger.domain.run import Review, Run
from ledger.domain.scopes import Scope, covers
from ledger.storage.streams import EventBlock
from ledger.view import View
from projections.report import assessment_of
from projections.scoring import Verdict

NoticeType = Literal["run.awaits_review", "run.verdict_changed", "sheet.awaits_review", "waiver.awaits_review"]
_UNDECIDED: tuple[Review, ...] = ("awaiting", "escalated")


class SheetNews(msgspec.Struct, frozen=True, kw_only=True):
    """A version of a sheet, and its page in the console."""

    position: int
    sheet: str
    version: str
    url: str


class RunNews(SheetNews, frozen=True, kw_only=True):
    """A run as it stood at `position`. A new run has no previous verdict."""

    run: str
    verdict: Verdict
    previous_verdict: Verdict | None
    review: Review


class WaiverNews(SheetNews, frozen=True, kw_only=True):
    """A request for a waiver of one of a run's findings."""

    run: str
    waiver: str


class Notice(msgspec.Struct, frozen=True):
    """The `id` follows from the entry, so it is the same on every attempt and every node, and after a restore new."""

    id: str
    type: NoticeType
    time: str
    news: SheetNews


def notices_of(view: View, block: EventBlock, scope: Scope, console: str) -> list[Notice]:
    """The notices of a block, for some sheets. A command on a run is told of at its last event."""
    if type(first := block.first) is RunSubmitted and not covers(scope, first.sheet):
        return []
    events = block.events
    last = events[-1]
    if type(last) is WaiverRequested:
        return [_of_waiver(last, console)] if covers(scope, last.sheet) else []
    if last.stream == REGISTRY_STREAM:
        registered = [event for event in events if type(event) is SheetRegistered and covers(scope, event.sheet)]
        return [_of_sheet(event, console) for event in registered if _awaits_review(view, event)]
    if last.position < last.end:
        return []
    run = view.at(last.end).run(last.stream)
    if not covers(scope, run.submitted.sheet):
        return []
    before = None if run.submitted.end == last.end else view.at(last.end - 1).run(run.id)
    news = RunNews(
        position=last.end,
        sheet=run.submitted.sheet,
        version=run.submitted.sheet_version,
        url=f"{console}/runs/{run.id}",
        run=run.id,
        verdict=_verdict(run),
        previous_verdict=_verdict(before) if before else None,
        review=run.review,
    )
    types: list[NoticeType] = []
    if news.previous_verdict not in (None, news.verdict):
        types.append("run.verdict_changed")
    if run.review in _UNDECIDED and not run.superseded_by and (before is None or before.review != run.review):
        types.append("run.awaits_review")
    return [_notice(kind, last, news) for kind in types]


def _awaits_review(view: View, event: SheetRegistered) -> bool:
    return view.registry.sheets[event.sheet][event.sheet_version].needs > 0


def _of_sheet(event: SheetRegistered, console: str) -> Notice:
    url = f"{console}/sheets/{event.sheet}@{event.sheet_version}/review"
    news = SheetNews(position=event.position, sheet=event.sheet, version=event.sheet_version, url=url)
    return _notice("sheet.awaits_review", event, news)


def _of_waiver(event: WaiverRequested, console: str) -> Notice:
    news = WaiverNews(
        position=event.position,
        sheet=event.sheet,
        version=event.sheet_version,
        url=f"{console}/waivers/{event.id}",
        run=event.run,
        waiver=event.id,
    )
    return _notice("waiver.awaits_review", event, news)


def _verdict(run: Run) -> Verdict:
    return assessment_of(run).verdict(run.review)


def _notice(kind: NoticeType, event: Event, news: SheetNews) -> Notice:
    return Notice(f"msg_{sha256(kind.encode() + encode_entry(event)).hexdigest()[:32]}", kind, event.time, news)
