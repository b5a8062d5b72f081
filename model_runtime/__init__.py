"""Plates in, light out. Imports neither bpy nor torch."""
