"""teascout tells a tea estate which leaves are sick, where, with no network."""
