"""Accepted file types and edit ranges. The panel imports this at start-up, so it must not import NumPy."""

import math

STILL_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif", ".avif", ".exr", ".hdr", ".dpx")
OUTPUT_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".exr", ".hdr", ".dpx")
EDIT_LIMITS = {
    "sun_azimuth": (-1e6, 1e6),
    "sun_elevation": (0.0, math.pi / 2),
    "sun_intensity": (0.0, 4.0),
    "sun_reveal": (0.0, 1.0),
    "exposure": (-10.0, 10.0),
    "warmth": (-1.0, 1.0),
    "softness": (0.0, 1.0),
}
