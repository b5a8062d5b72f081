"""The commands that run Blender without a window."""
