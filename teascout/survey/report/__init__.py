"""The estate report: one HTML file, and its figures for other programs."""
