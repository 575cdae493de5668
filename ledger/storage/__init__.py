"""The two databases, behind one small interface, and the tables of the log."""
