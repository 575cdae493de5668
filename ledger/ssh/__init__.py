"""People's own keys and signatures, in OpenSSH's formats. Nothing here knows of a ledger."""
