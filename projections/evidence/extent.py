"""What a sound bundle proves of its own completeness, and what it does not."""

from projections.evidence.format import Manifest
from projections.evidence.outcome import AuditCounts, Verification
from projections.evidence.outsiders import Timeline
from projections.evidence.reach import Reach
from projections.wording import moment, plural

_CAUTIONS = "that approvals record each caution that earlier runs gave, such as a rejection"


def state_run(result: Verification) -> None:
    """A run's bundle has only the entries that its maker chose."""
    result.on_trust += [
        "that none of this run's events was left out, which the key has signed for",
        "the roles, credentials, sheet versions and waivers of the time: a run bundle may leave a change to them out",
        _CAUTIONS,
    ]


def state_period(
    result: Verification,
    manifest: Manifest,
    counts: AuditCounts,
    reach: Reach,
    last_time: str,
    timeline: Timeline | None,
) -> None:
    """A period's bundle has all of the log, or all of some sheets, as far as `reach` says. It ends at `last_time`."""
    start, end = (manifest.filter.start, manifest.filter.end) if manifest.filter else (None, None)
    since = f"after position {manifest.at:,}"
    first, gaps = reach.first, list(reach.unchecked)
    if counts.later:
        gaps.append(
            f"{plural(counts.later, 'more run')} that the filter chooses came {since}, and the reports omit them"
        )
    if counts.changed:
        gaps.append(f"{plural(counts.changed, 'run')} that the filter chooses changed {since}, which no report shows")
    if timeline and timeline.outsiders.policy:
        gaps += _witnessed_end(result, timeline, end)
    elif end and last_time < end:
        if manifest.time and manifest.time >= end:
            result.on_trust.append(f"that nothing was recorded from {moment(last_time)} to the end of the period")
        else:
            gaps.append(
                f"the rest of the period: it runs to {moment(end)}, and the log here ends at {moment(last_time)}"
            )
    if first > 1 and timeline:
        gaps += _witnessed_start(result, timeline, first - 1, start)
    result.unchecked += gaps
    if not (gaps or counts.unfolded):
        result.proved.append(
            f"the filter chooses exactly {plural(manifest.runs, 'run')}: none was left out{reach.bound}"
        )
    result.proved += reach.proved
    result.on_trust += reach.on_trust
    if counts.unselected:
        runs = plural(counts.unselected, "unselected run")
        result.on_trust.append(f"the recorded outcomes of {runs}, which were not decided again")
    if first > 1 and not timeline:
        result.on_trust.append(f"the start of the period: that no entry before position {first:,} is dated within it")
    if first > 1:
        result.on_trust.append(_CAUTIONS)
    if first > 1 and manifest.kind == "period":
        result.on_trust.append("that no change to people, sheets or waivers from just before the period was left out")


def _witnessed_start(result: Verification, timeline: Timeline, left_out: int, start: str | None) -> list[str]:
    """What is left out must have existed before the period began, whatever its dates say."""
    who, seen = timeline.outsiders.who, timeline.seen(left_out)
    if seen and start and seen < start:
        result.proved.append(
            f"the log up to position {left_out:,} was seen by {who} at {moment(seen)}, before the period began"
        )
        return []
    return [
        f"the start of the period: entries up to position {left_out:,} are left out, and are not shown to have been "
        f"seen by {who} before it began; ask for the bundle without --from"
    ]


def _witnessed_end(result: Verification, timeline: Timeline, end: str | None) -> list[str]:
    """The witnesses must have seen no longer log when the period had ended."""
    who, until = timeline.outsiders.who, timeline.whole_until
    if until:
        result.proved.append(f"at {moment(until)}, {who} had seen no entry beyond this bundle's checkpoint")
    if end is None or (until and until >= end):
        return []
    return [f"the rest of the period: it runs to {moment(end)}, and {who} is not shown to have cosigned this log since"]
