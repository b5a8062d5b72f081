"""Procedural Cycles scenes: ground truth for the evaluations that is independent of the training renderer."""
