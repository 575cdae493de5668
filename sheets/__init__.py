"""What a rulebook is and how a rule is decided. Pure: no I/O and no clock."""
