"""Directions, equirectangular maps and pinhole cameras."""
