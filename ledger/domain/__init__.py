"""What may happen: events, the registry and runs that they fold to, and policy. Nothing here needs a database."""
