"""The routes under /v1, by feature. A handler takes typed input, calls one method and returns a struct."""
