import sqlite3

from shop import orders


def test_an_empty_table_has_no_orders():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE orders (id)")
    assert orders.count(database) == 0
