"""What a reviewer has before them: the inbox, cautions and changes of rules."""
