"""Documents as the values that rules read. What a released reader makes of a file never changes."""
