"""A program small enough to read, for a pipeline to release."""
