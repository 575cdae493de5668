"""Outsiders who watch the log: the witness, the monitor, and the server's offers to witnesses and authorities."""
