"""Putting what the release wrote back into a folder and a database."""

import gzip
import json
import re
from pathlib import Path

import psycopg

from tests.ledger.test_frozen import KEYS

HERE = Path(__file__).parent


def stored(name):
    return gzip.decompress((HERE / f"{name}.gz").read_bytes())


def give_keys(folder, name):
    """Make the data folder of the ledger that was written on that database, and return what it should show."""
    expected = json.loads(stored(f"{name}.json"))
    folder.path.mkdir()
    folder.key_path.write_text(KEYS[0].private_text() + "\n")
    folder.admin_token_path.write_text(expected["tokens"]["admin"])
    folder.guard_path.write_text(expected["checkpoint"])
    return expected


def thaw(folder, name="sqlite"):
    if folder.database_url is None:
        expected = give_keys(folder, name)
        folder.sqlite_path.write_bytes(stored(f"{name}.data"))
        return expected
    with psycopg.connect(folder.database_url) as connection:
        [(schema,)] = connection.execute("SELECT current_schema()")
        dump = re.sub(r"(?m)^\\.*", "", stored("postgres.data").decode())  # Those lines are for psql.
        connection.execute(dump.replace("public.", f"{schema}."))
    return give_keys(folder, "postgres")
