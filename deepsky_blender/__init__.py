"""The Blender add-on: properties, scene builders, operators, panels and headless commands."""
