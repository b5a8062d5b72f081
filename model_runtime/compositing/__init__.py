"""What the panel reads and computes from a plate, as picklable functions that the worker process runs."""
