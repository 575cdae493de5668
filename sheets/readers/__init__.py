"""Tools' reports, read as outcomes."""
