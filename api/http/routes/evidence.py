"""Bundles, exports and audit tests."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, get_args

import msgspec

from api.http.endpoint import Call, Endpoint, NoQuery, reads
from api.http.queries import FilterQuery, Since
from api.http.replies import JSON, Streamed, download_reply
from api.service import exports as exporting
from api.service.exports import MEDIA_TYPES, RunsFormat
from api.service.queries import Reader
from ledger.domain.access import RUN_READERS
from projections.exceptions import ExceptionsReport
from projections.sampling import MOST_RUNS, SEED_CHARS, Sample


class BundleQuery(NoQuery, frozen=True):
    """With `since`, the bundle proves that history was not rewritten since that size."""

    since: Since = None


class ExportQuery(FilterQuery, frozen=True, kw_only=True):
    """Which runs, and in which form."""

    format: RunsFormat
    since: Since = None


class SampleQuery(FilterQuery, frozen=True, kw_only=True):
    """How many of which runs, and the seed that decides the draw."""

    seed: Annotated[str, msgspec.Meta(min_length=1, max_length=SEED_CHARS)]
    size: Annotated[int, msgspec.Meta(ge=1, le=MOST_RUNS)]


def _shaped(media_type: str, shape: type) -> Callable[[Endpoint], Endpoint]:
    """Describe a streamed answer as the JSON that it adds up to."""
    return lambda endpoint: replace(endpoint, gives=endpoint.gives | {media_type: shape})


@reads("/v1/runs/{id}/bundle", *RUN_READERS, query=BundleQuery, gives=(MEDIA_TYPES["bundle"],))
def get_run_bundle(reader: Reader, call: Call) -> Streamed:
    """The evidence for one run, which `verdict verify` checks offline."""
    return download_reply(exporting.export_run(reader, call.path["id"], "bundle", call.query.since))


@reads("/v1/runs/{id}/pdf", *RUN_READERS, gives=(MEDIA_TYPES["pdf"],))
def get_run_pdf(reader: Reader, call: Call) -> Streamed:
    """The record of one run, to read and to file."""
    return download_reply(exporting.export_run(reader, call.path["id"], "pdf"))


@_shaped(MEDIA_TYPES["oscal"], dict)
@reads("/v1/exports/runs", *RUN_READERS, query=ExportQuery, gives=tuple(MEDIA_TYPES[f] for f in get_args(RunsFormat)))
def export_runs(reader: Reader, call: Call) -> Streamed:
    """Export runs, pinned to one checkpoint."""
    query = call.query
    return download_reply(exporting.export_runs(reader, query.chosen(), query.format, query.at, query.since))


@reads("/v1/samples", *RUN_READERS, query=SampleQuery)
def draw_sample(reader: Reader, call: Call) -> Sample:
    """Draw an audit sample. The same seed, filter and `at` give the same runs."""
    return exporting.sample_runs(reader, call.query.chosen(), call.query.seed, call.query.size, call.query.at)


@_shaped(JSON, ExceptionsReport)
@reads("/v1/exceptions", *RUN_READERS, query=FilterQuery, gives=(JSON,))
def list_exceptions(reader: Reader, call: Call) -> Streamed:
    """What an auditor should look at in the chosen runs. The answer is streamed, with one item to a line."""
    report = exporting.export_exceptions(reader, call.query.chosen(), call.query.at)
    return Streamed(report.chunks, report.media_type, report.headers)
