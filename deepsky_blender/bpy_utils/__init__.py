"""Helpers for Blender's API that do not depend on the add-on's properties."""
