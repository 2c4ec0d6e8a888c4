"""Types, formats and array maths that every other layer shares."""
