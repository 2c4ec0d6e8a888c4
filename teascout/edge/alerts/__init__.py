"""Alerts: what is worth one, and how it reaches the configured command."""
