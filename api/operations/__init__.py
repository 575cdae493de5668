"""The operator's long jobs: backups, and the demo."""
