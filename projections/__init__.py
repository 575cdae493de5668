"""What the events mean: verdicts, scores, comparison, replay, the run index, exports and verification."""
