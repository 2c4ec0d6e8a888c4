"""Trained networks and forests, turned into a bundle."""
