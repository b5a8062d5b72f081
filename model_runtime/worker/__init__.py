"""The worker process, which keeps decoders and inference out of Blender's process. It imports no NumPy."""
