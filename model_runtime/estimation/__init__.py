"""Lighting estimation from a single plate or panorama."""
