"""The log, and what an estate learns from it."""
