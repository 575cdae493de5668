"""Bundles, exports and audit tests."""

from typing import Annotated, get_args

import msgspec
from litestar import Router, get
from litestar.params import FromPath

from api.http.call import Bearer, Given, slow
from api.http.parameters import FilterQuery, NoQuery, Since
from api.http.replies import JSON, Streamed, download_reply
from api.service import exports as exporting
from api.service.exports import MEDIA_TYPES, RunsFormat
from api.service.queries import Queries
from ledger.domain.access import RUN_READERS
from projections.exports.exceptions import ExceptionsReport
from projections.exports.sampling import MOST_RUNS, SEED_CHARS, Sample

_EXPORTS = {MEDIA_TYPES[name]: dict if name == "oscal" else bytes for name in get_args(RunsFormat)}


class BundleQuery(NoQuery, frozen=True):
    """With `since`, the bundle proves that history was not rewritten since that size."""

    since: Since = None


class ExportQuery(FilterQuery, frozen=True, kw_only=True):
    """Which runs, and in which form."""

    format: RunsFormat
    since: Since = None
    whole_log: Annotated[bool, msgspec.Meta(description="A bundle has every sheet's entries, whatever the filter")] = (
        False
    )


class SampleQuery(FilterQuery, frozen=True, kw_only=True):
    """How many of which runs, and the seed that decides the draw."""

    seed: Annotated[str, msgspec.Meta(min_length=1, max_length=SEED_CHARS)]
    size: Annotated[int, msgspec.Meta(ge=1, le=MOST_RUNS)]


@get("/v1/runs/{id:str}/bundle", guards=[Bearer(*RUN_READERS)], gives={MEDIA_TYPES["bundle"]: bytes})
@slow
def get_run_bundle(queries: Given[Queries], id: FromPath[str], params: Given[BundleQuery]) -> Streamed:
    """The evidence for one run, which `verdict verify` checks offline."""
    return download_reply(exporting.export_run(queries, id, "bundle", params.since))


@get("/v1/runs/{id:str}/pdf", guards=[Bearer(*RUN_READERS)], gives={MEDIA_TYPES["pdf"]: bytes})
@slow
def get_run_pdf(queries: Given[Queries], id: FromPath[str]) -> Streamed:
    """The record of one run, to read and to file."""
    return download_reply(exporting.export_run(queries, id, "pdf"))


@get("/v1/exports/runs", guards=[Bearer(*RUN_READERS)], gives=_EXPORTS)
@slow
def export_runs(queries: Given[Queries], params: Given[ExportQuery]) -> Streamed:
    """Export runs, pinned to one checkpoint."""
    return download_reply(
        exporting.export_runs(
            queries, params.chosen(), params.format, params.at, params.since, whole_log=params.whole_log
        )
    )


@get("/v1/samples", guards=[Bearer(*RUN_READERS)])
@slow
def draw_sample(queries: Given[Queries], params: Given[SampleQuery]) -> Sample:
    """Draw an audit sample. The same seed, filter and `at` give the same runs."""
    return exporting.sample_runs(queries, params.chosen(), params.seed, params.size, params.at)


@get("/v1/exceptions", guards=[Bearer(*RUN_READERS)], gives={JSON: ExceptionsReport})
@slow
def list_exceptions(queries: Given[Queries], params: Given[FilterQuery]) -> Streamed:
    """What an auditor should look at in the chosen runs. The answer is streamed, with one item to a line."""
    report = exporting.export_exceptions(queries, params.chosen(), params.at)
    return Streamed(report.chunks, report.media_type, report.headers)


router = Router(
    "/", route_handlers=[get_run_bundle, get_run_pdf, export_runs, draw_sample, list_exceptions], tags=["evidence"]
)
