"""Image and video files, colour encodings, and operations on pixel arrays."""
