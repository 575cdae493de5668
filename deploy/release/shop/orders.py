"""Orders. Bandit takes the first query for an injection, though only a constant goes into it."""

TABLE = "orders"


def count(database):
    return database.execute(f"SELECT count(*) FROM {TABLE}").fetchone()[0]
