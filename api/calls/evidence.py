"""Files, exports and audit tests."""

from io import BytesIO
from typing import IO, Literal

from api.calls.connection import ALL_RUNS, At, Connection, filter_query, path
from api.schemas import Destinations
from api.transport import Query
from projections.exports.exceptions import ExceptionsReport
from projections.exports.sampling import Sample
from projections.people.access_review import AccessChanges, AccessReview
from projections.summary import RunFilter


class EvidenceCalls(Connection):
    """What may be large is written to a file that the caller has opened."""

    def file(self, run_id: str, part: str) -> bytes:
        """A run's document, tool's report or attachment. The report's `files` names the parts."""
        self.download(path("runs", run_id, "files", part), {}, into := BytesIO())
        return into.getvalue()

    def run_bundle(self, run_id: str, into: IO[bytes], since: int | None = None) -> None:
        """The evidence for one run. With `since`, it proves growth from a kept checkpoint of that size."""
        self.download(path("runs", run_id, "bundle"), {"since": since}, into)

    def run_pdf(self, run_id: str, into: IO[bytes]) -> None:
        """The record of one run."""
        self.download(path("runs", run_id, "pdf"), {}, into)

    def export(
        self,
        format: Literal["csv", "xlsx", "jsonl", "oscal", "bundle"],
        into: IO[bytes],
        chosen: RunFilter = ALL_RUNS,
        *,
        at: At = None,
        since: int | None = None,
        whole_log: bool = False,
    ) -> None:
        """The chosen runs, pinned to one checkpoint. With `whole_log`, a bundle has every sheet's entries."""
        query = filter_query(chosen, format=format, at=at, since=since, whole_log="true" if whole_log else None)
        self.download("/v1/exports/runs", query, into)

    def sample(self, seed: str, size: int, chosen: RunFilter = ALL_RUNS, at: At = None) -> Sample:
        """An audit sample. The same seed, size, filter and `at` give the same runs."""
        return self.transport.get(Sample, "/v1/samples", filter_query(chosen, at=at, seed=seed, size=size))

    def exceptions(self, chosen: RunFilter = ALL_RUNS, at: At = None) -> ExceptionsReport:
        """What an auditor should look at in the chosen runs."""
        return self.transport.get(ExceptionsReport, "/v1/exceptions", filter_query(chosen, at=at))

    def access(self, at: At = None) -> AccessReview:
        """Who held which role over what, and each credential with when it last wrote."""
        return self.transport.get(AccessReview, "/v1/access", {"at": at})

    def access_changes(self, start: str | None = None, end: str | None = None) -> AccessChanges:
        """The changes to roles and credentials between two dates or times."""
        return self.transport.get(AccessChanges, "/v1/access/changes", {"from": start, "to": end})

    def export_access(
        self,
        format: Literal["csv", "xlsx"],
        into: IO[bytes],
        *,
        at: At = None,
        start: str | None = None,
        end: str | None = None,
    ) -> None:
        """The access review or, with `start` or `end`, the changes."""
        self.download("/v1/exports/access", {"format": format, "at": at, "from": start, "to": end}, into)

    def destinations(self) -> Destinations:
        """How far each destination of notices has come."""
        return self.transport.get(Destinations, "/v1/notices")

    def metrics(self) -> str:
        """The server's metrics, in Prometheus's text format."""
        return self.transport.send("GET", "/metrics").text

    def download(self, route: str, query: Query, into: IO[bytes]) -> None:
        """Write a bundle, an export or a stored file to a file. One that was cut short raises."""
        with self.transport.stream(route, query) as response:
            into.writelines(response.iter_bytes())
