"""Bundles and exports."""

from typing import Literal

from api.http.endpoint import Call, NoQuery, reads
from api.http.queries import FilterQuery, Since
from api.http.replies import Streamed, attachment
from api.reading import Reader
from ledger.access import RUN_READERS

ZIP = "application/zip"


class BundleQuery(NoQuery, frozen=True):
    """With `since`, the bundle proves that history was not rewritten since that size."""

    since: Since = None


class ExportQuery(FilterQuery, frozen=True, kw_only=True):
    """Which runs, and in which form."""

    format: Literal["bundle"]
    since: Since = None


@reads("/v1/runs/{id}/bundle", *RUN_READERS, query=BundleQuery, gives=(ZIP,))
def get_run_bundle(reader: Reader, call: Call) -> Streamed:
    """The evidence for one run, which `verdict verify` checks offline."""
    return Streamed(reader.run_bundle(call.path["id"], call.query.since), ZIP, attachment(f"run-{call.path['id']}.zip"))


@reads("/v1/exports/runs", *RUN_READERS, query=ExportQuery, gives=(ZIP,))
def export_runs(reader: Reader, call: Call) -> Streamed:
    """Export runs, pinned to one checkpoint."""
    chunks = reader.period_bundle(call.query.chosen(), call.query.since, call.query.at)
    return Streamed(chunks, ZIP, attachment("runs.zip"))
