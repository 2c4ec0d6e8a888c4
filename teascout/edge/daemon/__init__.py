"""The daemon behind `teascout run`."""
