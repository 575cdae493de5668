"""What happened: events, commands, the Merkle log and its storage."""
