"""Sidebar panels, preview icons and the viewport overlay."""
