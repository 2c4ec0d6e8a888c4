"""Teaching a bundle more from a few examples, with numpy alone, and checking the result."""
