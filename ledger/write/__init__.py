"""The write path: the queue, the writer, its transaction and the rollback guard."""
