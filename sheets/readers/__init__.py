"""Files from other tools: their reports become outcomes, and their Flight Sheets become rules."""
