"""Procedural meshes, materials and scene layouts, packed as the arrays that the path tracer reads."""
