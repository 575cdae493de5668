"""The list of the API's routes."""

from litestar import Router

from api.http import observing
from api.http.call import dependencies
from api.http.routes import (
    access,
    batches,
    evidence,
    keys,
    log,
    people,
    releases,
    reports,
    retention,
    runs,
    sheets,
    telling,
    waivers,
)


def api_router() -> Router:
    """Every route that needs a token."""
    features = [
        runs.router,
        reports.router,
        telling.router,
        batches.router,
        waivers.router,
        releases.router,
        sheets.router,
        evidence.router,
        log.router,
        people.router,
        keys.router,
        access.router,
        retention.router,
        observing.router,
    ]
    return Router("/", route_handlers=features, dependencies=dependencies())
