"""The console's main pages, for the benchmark to time."""

import httpx

from tests.api.web.visitor import Visitor


def paths(run_id: str, previous_id: str) -> dict[str, str]:
    """Page name to path. Whoever opens them all needs the roles auditor and approver."""
    return {
        "overview": "/",
        "runs": "/runs",
        "runs, filtered": "/runs?verdict=propolis&review=awaiting",
        "review inbox": "/review",
        "run": f"/runs/{run_id}",
        "run, last findings": f"/runs/{run_id}?findings=999999",
        "document": f"/runs/{run_id}/document",
        "timeline": f"/runs/{run_id}/timeline",
        "review": f"/runs/{run_id}/review",
        "compare": f"/compare?before={previous_id}&after={run_id}",
        "trend": f"/runs/{run_id}/trend",
        "sheets": "/sheets",
        "log": "/log",
        "events": "/log/events",
        "people": "/people",
    }


def sign_in(url: str, token: str) -> httpx.Client:
    """A client with a session."""
    return Visitor(url, token)
