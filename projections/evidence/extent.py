"""What a sound bundle proves of its own completeness, and what it does not."""

from projections.evidence.format import Manifest
from projections.evidence.outcome import AuditCounts, Verification
from projections.wording import moment, plural


def state_run(result: Verification) -> None:
    """A run's bundle has only the entries that its maker chose."""
    result.on_trust += [
        "that none of this run's events was left out, which the key has signed for",
        "the roles, credentials and sheet versions of the time: a run bundle may leave a change to them out",
    ]


def state_period(result: Verification, manifest: Manifest, counts: AuditCounts, first: int, last_time: str) -> None:
    """A period's bundle has every entry from position `first` on. The last of them has `last_time`."""
    end, since = manifest.filter and manifest.filter.end, f"after position {manifest.at:,}"
    gaps = []
    if counts.later:
        gaps.append(
            f"{plural(counts.later, 'more run')} that the filter chooses came {since}, and the reports omit them"
        )
    if counts.changed:
        gaps.append(f"{plural(counts.changed, 'run')} that the filter chooses changed {since}, which no report shows")
    if end and last_time < end:
        if manifest.time and manifest.time >= end:
            result.on_trust.append(f"that nothing was recorded from {moment(last_time)} to the end of the period")
        else:
            gaps.append(
                f"the rest of the period: it runs to {moment(end)}, and the log here ends at {moment(last_time)}"
            )
    result.unchecked += gaps
    if not (gaps or counts.unfolded):
        result.proved.append(f"the filter chooses exactly {plural(manifest.runs, 'run')}: none was left out")
    if counts.unselected:
        runs = plural(counts.unselected, "unselected run")
        result.on_trust.append(f"the recorded outcomes of {runs}, which were not decided again")
    if first > 1:
        result.on_trust += [
            f"the start of the period: that no entry before position {first:,} is dated within it",
            "that no change to people or sheets from just before the period was left out",
        ]
