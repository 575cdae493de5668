"""Where a ledger is kept: the two databases behind one small interface, the log's tables, and the data folder."""
