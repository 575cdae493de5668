"""The routes under /v1, by feature. Each takes typed input, calls one application method and returns a struct."""
