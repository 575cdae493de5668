"""The verbs. Each function does its slow work at once and returns a `Command` for the writer to finish."""
