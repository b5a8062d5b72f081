"""Labelled training frames from a Numba path tracer that runs on the CPU and on CUDA GPUs."""
