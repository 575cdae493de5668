"""`make bench`, or `make bench PARTS="compare sqlite"`. Run it on an otherwise idle machine."""

import os
import platform
import sys
from contextlib import nullcontext

from tests.benchmarks import (
    costly,
    features,
    growth,
    interfaces,
    people,
    released,
    reports,
    rows,
    scopes,
    side_by_side,
    signatures,
    waivers,
    witnesses,
)
from tests.postgres import Postgres

PARTS = {
    "compare": side_by_side.compare,
    "released": released.measure,
    "growth": growth.measure,
    "features": features.measure,
    "interfaces": interfaces.measure,
    "costly": costly.measure,
    "reports": reports.measure,
    "people": people.measure,
    "scopes": scopes.measure,
    "rows": rows.measure,
    "signatures": signatures.measure,
    "waivers": waivers.measure,
    "witnesses": witnesses.measure,
}
ON_REQUEST = {"compare-quickly": side_by_side.compare_quickly}
DATABASES = {"sqlite": "SQLite", "postgres": "PostgreSQL"}


def main(chosen):
    parts = PARTS | ON_REQUEST
    if unknown := set(chosen) - parts.keys() - DATABASES.keys():
        sys.exit(f"unknown: {' '.join(unknown)}; choose from {' '.join([*parts, *DATABASES])}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for part in [part for part in parts if part in chosen] or PARTS:
        for database in [database for database in DATABASES if database in chosen] or DATABASES:
            with (
                Postgres("shared_buffers=1GB", "max_wal_size=4GB")
                if database == "postgres"
                else nullcontext() as server
            ):
                parts[part](DATABASES[database], server and server.url)


if __name__ == "__main__":
    main(sys.argv[1:])
