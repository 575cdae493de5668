"""The web console: server-rendered pages over the same reads and writes as the API."""
