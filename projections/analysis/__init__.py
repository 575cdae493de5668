"""Runs side by side: comparison, history, statistics, controls and backtests."""
