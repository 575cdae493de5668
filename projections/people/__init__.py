"""What the log shows of people: the roles, credentials and keys that they held."""
